//! `hstore sync`.

use std::path::PathBuf;

use hstore_builder::{
    plan::Plan,
    sync::{Course, Layout, Realised},
};
use hstore_diagnostic::{Result, bail};
use hstore_project::lock::Lock;

use crate::arguments::{BuildFlags, SolveFlags};
use crate::context::Context;
use crate::json::GraphJson;
use crate::project::links;
use crate::project::session::Session;
use crate::ui::count;
use crate::ui::tree;

#[derive(clap::Args)]
pub(crate) struct Sync {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest]
    file: Option<PathBuf>,
    /// Refuse to install anything but what the lock holds, and never write it
    #[arg(long, conflicts_with = "fresh")]
    locked: bool,
    /// Show what would be downloaded and built, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the graph as JSON, and not the profile's path
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Sync {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let project = context.read_project(self.file.as_deref())?;
        let mut session = Session::open(context, &project, &self.solve)?;
        let store = session.context.store()?;
        let profile = context.project_profile(&project.file)?;
        let layout = Layout::new(&project, &profile, |_| false);
        links::check(&layout.links(), &profile, Some(&project.file))?;

        let plan = match (session.staleness(), session.found.clone()) {
            (Some(reason), _) if self.locked => {
                bail!(
                    "{reason}",
                    hint = "run `hstore lock`, or leave out `--locked`"
                )
            }
            (None, Some(lock)) if !self.solve.fresh => self.follow(&mut session, lock)?,
            _ if self.dry_run => session.lock()?.1,
            _ => self.lock_and_realise(&mut session)?,
        };
        if self.dry_run {
            return tree::print(&context.ui, &plan, self.json);
        }

        let (draft, trees) = layout.draft("sync", &Realised::new(&store, plan.graph.clone())?)?;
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
        if self.json {
            return context.ui.json(&GraphJson::new(&plan));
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
                        "{file} cannot be followed here:{differences}",
                        hint = "add a cache that has its builds, or leave out `--locked`"
                    );
                }
                session.context.ui.warn(format_args!(
                    "{file} cannot be followed exactly here:{differences}"
                ));
                if !self.dry_run {
                    record(session, &lock);
                }
                plan
            }
        };
        if !self.dry_run {
            session.context.realise(&plan, &self.build)?;
        }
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
                    let Err(error) = session.context.realise(&plan, &self.build) else {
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

/// Writes a lock that has gained this machine's graph. A centre's lock is often another user's file.
fn record(session: &Session<'_>, lock: &Lock) {
    let (ui, file) = (&session.context.ui, session.path.display());
    match session.write(lock) {
        Ok(()) => ui.status("Recorded", format_args!("this machine's graph in {file}")),
        Err(error) => ui.warn(format_args!(
            "this machine's graph is not recorded: {error}"
        )),
    }
}
