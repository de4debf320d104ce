//! What a cluster's node runs.

use std::path::PathBuf;

use hstore_builder::build::{CancelToken, Failure, Jobserver, LocalExecutor};
use hstore_builder::sandbox::Sandbox;
use hstore_builder::schedule::Progress;
use hstore_builder::schedule::slurm::{JobDir, JobSpec};
use hstore_config::{processors, variable};
use hstore_diagnostic::Result;

use crate::{Session, realise::stoppable};

/// Runs the job in `directory`, tells its submitter how it ended, and returns whether it succeeded.
pub fn run(session: &Session, directory: PathBuf) -> Result<bool> {
    let job_dir = JobDir::at(directory);
    let spec = job_dir.spec()?;
    let outcome = stoppable(session, |stop| {
        Ok(build(spec, &job_dir, session, stop)
            .unwrap_or_else(|error| Err(Failure::outside(&error.flatten()))))
    })?;
    let succeeded = outcome.is_ok();
    job_dir.report_outcome(outcome)?;
    Ok(succeeded)
}

/// It takes no lock: the submitter holds that, and a retry must not wait for a lost node.
fn build(
    spec: JobSpec,
    job_dir: &JobDir,
    session: &Session,
    stop: &CancelToken,
) -> Result<Result<(), Failure>> {
    let slurm = |name| variable(name)?.into_string().ok();
    job_dir.report(Progress::Started(slurm("SLURMD_NODENAME")));
    let lease = session.lease()?;
    if lease.hold(&spec.job.id())?.is_some() {
        return Ok(Ok(()));
    }
    if let Some(restriction) = spec.restriction {
        lease.restrict(spec.job.id().hash(), restriction);
    }
    spec.await_dependencies(&lease, stop)?;
    let cpus = slurm("SLURM_CPUS_ON_NODE").and_then(|cpus| cpus.parse().ok());
    let executor = LocalExecutor {
        lease: &lease,
        sandbox: &Sandbox::detect(&spec.sandbox)?,
        jobserver: Jobserver::new(cpus.unwrap_or_else(processors))?,
        stop,
        options: spec.build,
    };
    Ok(executor
        .build(
            &spec.job,
            &|phase| job_dir.report(Progress::Phase(phase)),
            &|warning| job_dir.report(Progress::Warning(warning)),
        )
        .map(drop))
}
