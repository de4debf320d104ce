//! `hstore sync`

use std::path::PathBuf;

use anyhow::{Result, bail};
use hstore_builder::{
    plan::Plan,
    sync::{Course, Layout, Realised},
};
use hstore_project::lock::Lock;

use crate::arguments::{BuildFlags, SolveFlags};
use crate::context::Context;
use crate::project::links;
use crate::project::session::Session;
use crate::ui::count;

#[derive(clap::Args)]
pub(crate) struct Sync {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest]
    file: Option<PathBuf>,
    /// Refuse to install anything but what the lock holds, and never write it
    #[arg(long, conflicts_with = "fresh")]
    locked: bool,
    #[command(flatten)]
    solving: SolveFlags,
    #[command(flatten)]
    building: BuildFlags,
}

impl Sync {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let project = context.read_project(self.file.as_deref())?;
        let mut session = Session::open(context, &project, &self.solving)?;
        let store = session.context.store()?;
        let profile = context.project_profile(&project.file)?;
        let layout = Layout::new(&project, &profile, |_| false);
        links::check(&layout.links(), &profile, Some(&project.file))?;

        let plan = match (session.staleness(), session.found.clone()) {
            (Some(reason), _) if self.locked => {
                bail!("{reason}\nhint: run `hstore lock`, or leave out `--locked`")
            }
            (None, Some(lock)) if !self.solving.fresh => self.follow(&mut session, lock)?,
            _ => self.lock_and_realise(&mut session)?,
        };

        let (draft, trees) = layout.draft("sync", &Realised::new(&store, plan.graph)?)?;
        let switch = profile.commit(&draft)?;
        links::make(&layout.links())?;
        let roots = count(project.roots().count(), "root", "roots");
        let verb = if switch.is_idle() {
            "Unchanged"
        } else {
            "Synced"
        };
        context.ui.status(
            verb,
            format_args!(
                "{roots} in generation {} of {}",
                switch.to.number(),
                profile.name()
            ),
        );
        for (tree, files) in layout.trees.iter().zip(trees) {
            for entrance in files.entrances {
                context.ui.status(
                    "Modules",
                    format_args!("for {} are in {}", tree.system, entrance.display()),
                );
            }
        }
        context.ui.line(profile.path().display())
    }

    fn follow(&self, session: &mut Session<'_>, mut lock: Lock) -> Result<Plan> {
        let course = session.resolver.follow(&mut lock);
        session.print_notes();
        let plan = match course? {
            Course::Locked(plan) => plan,
            Course::Adapted(plan, differences) => {
                let (file, differences) = (session.path.display(), session.listed(&differences));
                if self.locked {
                    bail!(
                        "{file} cannot be followed here:{differences}\nhint: add a cache that has its builds, or leave out `--locked`"
                    );
                }
                session.context.ui.warn(format_args!(
                    "{file} cannot be followed exactly here:{differences}"
                ));
                // A centre's lock is often another user's file.
                match session.write(&lock) {
                    Ok(()) => session
                        .context
                        .ui
                        .status("Recorded", format_args!("this machine's graph in {file}")),
                    Err(error) => session.context.ui.warn(format_args!(
                        "this machine's graph is not recorded: {error}"
                    )),
                }
                plan
            }
        };
        session.context.realise(&plan, &self.building)?;
        Ok(plan)
    }

    /// Until the new lock is written, it can still give way to a source that cannot be had.
    fn lock_and_realise(&self, session: &mut Session<'_>) -> Result<Plan> {
        let mut previous = None;
        loop {
            let (error, lock) = match session.lock() {
                Err(error) => (error, None),
                Ok((lock, plan)) => {
                    session.context.announce(&plan, previous.as_ref());
                    let Err(error) = session.context.realise(&plan, &self.building) else {
                        return session.save(lock).map(|()| plan);
                    };
                    previous = Some(plan);
                    (error, Some(lock))
                }
            };
            if !session.context.steer_around(
                &error,
                &mut session.resolver.planner,
                previous.as_ref(),
            )? {
                lock.map(|lock| session.save(lock)).transpose()?;
                return Err(error);
            }
        }
    }
}
