//! Carrying a plan out with the user's settings.

mod check;
mod fallback;
mod interrupt;
mod progress;

use std::num::NonZeroUsize;

use clap::ValueEnum;
use hstore_builder::build::{self, Arguments, Jobserver, Logs, Stop, Supplies, Workshop};
use hstore_builder::plan::{Action, Plan};
use hstore_builder::schedule::slurm::{self, Slurm};
use hstore_builder::schedule::{self, Scheduler};
use hstore_diagnostic::{Error, Result, bail, diagnostic};
use hstore_store::{Entry, Lease};

pub(crate) use self::interrupt::stoppable;
use self::progress::Progress;
use crate::arguments::{BuildFlags, Executor};
use crate::context::Context;
use crate::failure::{self, Exit};

/// A login node has many CPUs, and many users.
const MOST_DEFAULT_JOBS: usize = 16;

impl Context {
    /// Substitutes and builds what `plan` lacks, and returns the entries of its roots. They are
    /// safe from collection until the command ends.
    pub(crate) fn realise(&self, plan: &Plan, flags: &BuildFlags) -> Result<Vec<Entry>> {
        self.make(plan, &self.hold(plan)?, flags)?;
        Ok(schedule::roots(plan, &self.lease()?)?)
    }

    /// Keeps all of `plan` from collection, and returns the positions that are still to be made.
    pub(crate) fn hold(&self, plan: &Plan) -> Result<Vec<usize>> {
        if plan
            .steps
            .iter()
            .any(|step| matches!(step.action, Action::Build(_)))
        {
            build::require_plain_root(&self.store()?)?;
        }
        Ok(schedule::hold(plan, &self.lease()?)?)
    }

    /// What the recipe of the node at `position` would tell its build system.
    pub(crate) fn build_arguments(&self, plan: &Plan, position: usize) -> Result<Arguments> {
        let supplies = Supplies {
            recipes: &*self.recipes()?,
            host: &*self.host()?,
        };
        Ok(build::arguments(
            plan,
            position,
            &self.store()?,
            &*self.sandbox()?,
            supplies,
        )?)
    }

    /// Where build logs are kept.
    pub(crate) fn logs(&self) -> Logs {
        Logs(self.home().join("logs"))
    }

    /// Makes the nodes at `missing`. With none, it opens nothing.
    pub(crate) fn make(&self, plan: &Plan, missing: &[usize], flags: &BuildFlags) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        let builds = missing
            .iter()
            .filter(|&&position| matches!(plan.steps[position].action, Action::Build(_)));
        let builds: Vec<String> = builds
            .map(|&position| plan.graph[position].node.to_string())
            .collect();
        if flags.no_build && !builds.is_empty() {
            bail!(
                "neither the store nor a cache has {}",
                builds.join(", "),
                hint = "leave out `--no-build`"
            );
        }
        let progress = Progress::new(&self.ui, plan, missing.len());
        let lease = self.lease()?;
        stoppable(&self.ui, |stop| {
            let realise = |executor: &dyn schedule::Executor| {
                self.with_scheduler(executor, stop, flags, &progress, |scheduler| {
                    scheduler
                        .realise(plan, missing)
                        .map_err(|error| self.show_each_failure(error))
                })
            };
            match self.executor(flags)? {
                _ if builds.is_empty() => realise(&schedule::NoBuilds),
                Executor::Local => {
                    self.with_workshop(&lease, stop, flags, |workshop| realise(workshop))
                }
                Executor::Slurm => realise(&Slurm::new(self.slurm_options(flags)?, &lease, stop)),
            }
        })
    }

    fn with_scheduler<T>(
        &self,
        executor: &dyn schedule::Executor,
        stop: &Stop,
        flags: &BuildFlags,
        progress: &Progress<'_>,
        work: impl FnOnce(&Scheduler<'_>) -> Result<T>,
    ) -> Result<T> {
        work(&Scheduler {
            lease: &self.lease()?,
            sources: &*self.sources()?,
            caches: &*self.caches()?,
            supplies: Supplies {
                recipes: &*self.recipes()?,
                host: &*self.host()?,
            },
            executor,
            stop,
            keep_going: flags.keep_going,
            report: &|position, event| progress.node(position, event),
            report_source: &|event| progress.source(event),
            report_cache: &|event| progress.cache(event),
        })
    }

    fn with_workshop<T>(
        &self,
        lease: &Lease,
        stop: &Stop,
        flags: &BuildFlags,
        work: impl FnOnce(&Workshop<'_>) -> Result<T>,
    ) -> Result<T> {
        self.announce_sandbox()?;
        let jobs = self
            .jobs(flags)
            .unwrap_or_else(|| processors().min(MOST_DEFAULT_JOBS));
        work(&Workshop {
            lease,
            sandbox: &*self.sandbox()?,
            jobserver: Jobserver::new(jobs)?,
            stop,
            options: self.build_options(flags),
        })
    }

    fn jobs(&self, flags: &BuildFlags) -> Option<usize> {
        flags
            .jobs
            .map(|jobs| jobs.get().into())
            .or_else(|| self.settings.count("jobs"))
    }

    pub(crate) fn executor(&self, flags: &BuildFlags) -> Result<Executor> {
        match (flags.executor, self.settings.text("executor")) {
            (Some(executor), _) => Ok(executor),
            (None, None) => Ok(Executor::Local),
            (None, Some(name)) => Executor::from_str(&name, true).map_err(|_| {
                diagnostic!(
                    "the `executor` setting is `{name}`",
                    hint = "it may be `local` or `slurm`"
                )
                .into()
            }),
        }
    }

    fn build_options(&self, flags: &BuildFlags) -> build::Options {
        build::Options {
            directory: self
                .settings
                .path("build_dir")
                .unwrap_or_else(|| self.home().join("build")),
            logs: self.logs(),
            keep_failed: flags.keep_failed,
        }
    }

    fn slurm_options(&self, flags: &BuildFlags) -> Result<slurm::Options> {
        let mut settings: slurm::Settings = self.settings.section("slurm")?;
        settings.cpus = flags.jobs.map(Into::into).or(settings.cpus);
        let mut sandbox = self.sandbox_options()?;
        let tier = self.sandbox()?.tier();
        if !tier.is_isolated() {
            sandbox.tier = Some(tier);
        }
        Ok(slurm::Options {
            settings,
            home: self.home().to_owned(),
            hstore: std::env::current_exe()?,
            build: self.build_options(flags),
            sandbox,
        })
    }

    /// Each failed build has hints of its own, so each is an error of its own.
    fn show_each_failure(&self, error: schedule::Error) -> Error {
        let schedule::Error::Failed { failures, left } = error else {
            return error.into();
        };
        for mut report in failures {
            report.keep_added(self.added_dependencies(report.package()));
            failure::print(&self.ui, &report.into());
        }
        match left {
            0 => {}
            1 => self.ui.note("1 other package was not built"),
            _ => self
                .ui
                .note(format_args!("{left} other packages were not built")),
        }
        Exit(1).into()
    }

    /// The items of `packages.NAME.dependencies`, as TOML.
    fn added_dependencies(&self, package: &str) -> Vec<String> {
        let packages = self.settings.value("packages");
        let added = packages
            .as_ref()
            .and_then(|all| all.get(package)?.get("dependencies")?.as_array());
        added
            .into_iter()
            .flatten()
            .map(ToString::to_string)
            .collect()
    }
}

/// The CPUs that this process may use.
pub(crate) fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
