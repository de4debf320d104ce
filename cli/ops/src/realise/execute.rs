//! Carries one plan out with the user's settings.

use hstore_builder::build::{self, CancelToken, JobContext, Jobserver, LocalExecutor};
use hstore_builder::plan::{Action, PinnedPlan, Step};
use hstore_builder::sandbox::Sandbox;
use hstore_builder::schedule::slurm::{self, Slurm};
use hstore_builder::schedule::{self, Scheduler};
use hstore_config::Executor;
use hstore_diagnostic::{Error, Result, bail};
use hstore_store::{Entry, Lease, cache::Keys};

use super::{BuildOptions, interrupt::stoppable, missing, output, spliced};
use crate::forecast::{self, Forecast};
use crate::{Session, WorkEvent, cache::Autopush, permissions};

/// Substitutes and builds what `plan` lacks, and returns the entries of its roots.
pub(super) fn execute(
    session: &Session,
    plan: &PinnedPlan,
    options: &BuildOptions,
) -> Result<Vec<Entry>> {
    let is_build = |step: &Step| matches!(step.action, Action::Build(_));
    if plan.steps.iter().any(is_build) {
        build::require_plain_root(&session.store()?)?;
    }
    let lease = session.lease()?;
    let missing = schedule::hold(plan, &lease)?;
    permissions::enforce(session, plan)?;
    if !missing.is_empty() {
        let made = make(session, plan, &missing, options);
        session.report_repaired_copies();
        made?;
        // Another command may have been first with an entry, under other settings.
        permissions::enforce(session, plan)?;
    }
    let roots = schedule::roots(plan, &lease)?;
    if plan
        .steps
        .iter()
        .any(|step| matches!(step.action, Action::Splice))
    {
        spliced::warn_of_remnants(session, &plan.graph, &roots)?;
    }
    Ok(roots)
}

fn make(
    session: &Session,
    plan: &PinnedPlan,
    missing: &[usize],
    options: &BuildOptions,
) -> Result<()> {
    let builds = missing
        .iter()
        .filter(|&&position| matches!(plan.steps[position].action, Action::Build(_)));
    let builds: Vec<String> = builds
        .map(|&position| plan.graph[position].node.to_string())
        .collect();
    if options.no_build && !builds.is_empty() {
        bail!(
            "neither the store nor a cache has {}",
            builds.join(", "),
            hint = "leave out `--no-build`"
        );
    }
    refuse_network_when_offline(session, plan, missing)?;
    Keys::in_home(session.home()).require_signing(&session.store()?)?;
    permissions::prepare(session, plan, missing)?;
    let is_spliced = |&position: &usize| matches!(plan.steps[position].action, Action::Splice);
    let autopush = Autopush::open(
        session,
        !builds.is_empty() || missing.iter().any(is_spliced),
    )?;
    let executor = options
        .executor
        .map_or_else(|| session.config.executor(), Ok)?;
    let report = session
        .reporter
        .start_work(plan, Forecast::of(session, plan), missing.len());
    let report = forecast::timing(session, plan, report);
    let lease = session.lease()?;
    stoppable(session, |stop| {
        let run = |executor: &dyn schedule::Executor| {
            output::follow(session, plan, &report, |report| {
                autopush.beside(plan, stop, report, |report| {
                    with_scheduler(session, executor, stop, options, report, |scheduler| {
                        scheduler
                            .realise(plan, missing)
                            .map_err(|error| with_added_dependencies(session, error))
                    })
                })
            })
        };
        if builds.is_empty() {
            return run(&schedule::NoBuilds);
        }
        match executor {
            Executor::Local => run(&local_executor(
                session,
                &lease,
                &*session.sandbox()?,
                stop,
                options,
            )?),
            Executor::Slurm => run(&Slurm::new(slurm_options(session, options)?, &lease, stop)),
        }
    })
}

pub(super) fn refuse_network_when_offline(
    session: &Session,
    plan: &PinnedPlan,
    positions: &[usize],
) -> Result<()> {
    for &position in positions.iter().filter(|_| session.config.offline) {
        if matches!(&plan.steps[position].action, Action::Build(inputs) if inputs.has_network) {
            let name = &plan.graph[position].node.name;
            bail!(
                "the build of {name} would have the network, and hstore is offline",
                hint =
                    "leave out `--offline`, or run `hstore config unset packages.{name}.network`"
            );
        }
    }
    Ok(())
}

pub(super) fn with_scheduler<T>(
    session: &Session,
    executor: &dyn schedule::Executor,
    stop: &CancelToken,
    options: &BuildOptions,
    report: &(dyn Fn(WorkEvent) + Sync),
    work: impl FnOnce(&Scheduler<'_>) -> Result<T>,
) -> Result<T> {
    let report_source = &|event| report(WorkEvent::Source(event));
    session.with_vendor(stop, report_source, |vendor| {
        work(&Scheduler {
            lease: vendor.lease,
            sources: vendor.sources,
            caches: &*session.caches()?,
            foreign: build::ForeignBuilds {
                catalog: &*session.spack()?,
                confine: &*session.confine()?,
            },
            job_context: JobContext {
                recipes: &*session.recipes()?,
                host: &*session.host()?,
            },
            executor,
            stop,
            keep_going: options.keep_going,
            report: &|position, event| report(WorkEvent::Node(position, event)),
            report_source,
            report_cache: &|event| report(WorkEvent::Cache(event)),
            vendor,
        })
    })
}

pub(crate) fn local_executor<'a>(
    session: &Session,
    lease: &'a Lease,
    sandbox: &'a Sandbox,
    stop: &'a CancelToken,
    options: &BuildOptions,
) -> Result<LocalExecutor<'a>> {
    session.announce_sandbox()?;
    let jobs = options
        .jobs
        .map_or_else(|| session.config.jobs(), |jobs| jobs.get().into());
    tracing::info!(
        "building in the `{}` sandbox, with {jobs} jobs",
        sandbox.tier()
    );
    Ok(LocalExecutor {
        lease,
        sandbox,
        jobserver: Jobserver::new(jobs)?,
        stop,
        options: build_options(session, options)?,
    })
}

fn build_options(session: &Session, options: &BuildOptions) -> Result<build::Options> {
    Ok(build::Options {
        directory: session.build_directory()?,
        logs: session.logs(),
        license_dir: session.config.license_dir.clone(),
        keep_failed: options.keep_failed,
        keep_latest: true,
        ca_file: session.config.ca_file.clone(),
    })
}

fn slurm_options(session: &Session, options: &BuildOptions) -> Result<slurm::Options> {
    let mut settings: slurm::Settings = session.config.settings.section("slurm")?;
    settings.cpus = options.jobs.map(Into::into).or(settings.cpus);
    let mut sandbox = session.sandbox_options()?;
    let tier = session.sandbox()?.tier();
    if !tier.is_isolated() {
        sandbox.tier = Some(tier);
    }
    // The installed binary may be replaced while jobs wait in the queue.
    let hstore = session.lease()?.workspace()?.join("hstore");
    hstore_builder::sandbox::keep_own_program(&hstore)?;
    Ok(slurm::Options {
        settings,
        home: session.home().to_owned(),
        hstore,
        build: build::Options {
            // A node's own disk is out of the user's reach.
            keep_latest: session.build_directory()?.starts_with(session.home()),
            ..build_options(session, options)?
        },
        sandbox,
    })
}

/// Gives each failed build the items of `packages.NAME.dependencies`, which its hint must repeat.
fn with_added_dependencies(session: &Session, mut error: schedule::Error) -> Error {
    if let schedule::Error::Failed { failures, .. } = &mut error {
        // `--add-missing` may have changed the settings since this command read them.
        let current = session.reloaded();
        for report in failures {
            report.keep_added(missing::setting(
                current.as_ref().unwrap_or(session),
                report.package(),
            ));
        }
    }
    error.into()
}
