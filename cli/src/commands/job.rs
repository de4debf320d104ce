//! `hstore job`: what a cluster's node runs.

use std::path::PathBuf;

use hstore_builder::build::{Failure, Jobserver, Stop, Workshop};
use hstore_builder::sandbox::Sandbox;
use hstore_builder::schedule::Progress;
use hstore_builder::schedule::slurm::{Docket, Order};
use hstore_diagnostic::Result;

use crate::building::{processors, stoppable};
use crate::context::Context;
use crate::failure::Exit;
use crate::settings::variable;

#[derive(clap::Args)]
pub(crate) struct Job {
    /// The folder that holds the order
    docket: PathBuf,
}

impl Job {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let docket = Docket::at(self.docket);
        let order = docket.order()?;
        let outcome = stoppable(&context.ui, |stop| {
            Ok(build(order, &docket, context, stop)
                .unwrap_or_else(|error| Err(Failure::outside(&error.flatten()))))
        })?;
        let failed = outcome.is_err();
        docket.conclude(outcome)?;
        if failed { Err(Exit(1).into()) } else { Ok(()) }
    }
}

/// It takes no lock: the submitter holds that, and a retry must not wait for a lost node.
fn build(
    order: Order,
    docket: &Docket,
    context: &Context,
    stop: &Stop,
) -> Result<Result<(), Failure>> {
    let slurm = |name| variable(name)?.into_string().ok();
    docket.report(Progress::Started(slurm("SLURMD_NODENAME")));
    let lease = context.lease()?;
    if lease.hold(&order.job.id())?.is_some() {
        return Ok(Ok(()));
    }
    order.await_dependencies(&lease, stop)?;
    let cpus = slurm("SLURM_CPUS_ON_NODE").and_then(|cpus| cpus.parse().ok());
    let workshop = Workshop {
        lease: &lease,
        sandbox: &Sandbox::detect(&order.sandbox)?,
        jobserver: Jobserver::new(cpus.unwrap_or_else(processors))?,
        stop,
        options: order.build,
    };
    Ok(workshop
        .build(&order.job, &|phase| docket.report(Progress::Phase(phase)))
        .map(drop))
}
