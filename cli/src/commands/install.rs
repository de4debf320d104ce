//! `hstore install`, `remove` and `upgrade`.

use clap::Args;
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::install::{InstallOptions, Outcome, install, remove, upgrade};
use hstore_ops::{profile, project};
use hstore_store::profile::{Difference, Generation, Profile, ProfileRoot};

use super::profile::announce;
use super::profile::changes::{Change, Comparison};
use crate::arguments::{BuildFlags, ProfileFlag, SolveFlags, TestFlag, parse_specs};
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct Install {
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`; with `--splice` there may be none
    #[arg(required_unless_present = "splices", value_name = "SPEC")]
    specs: Vec<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    test: TestFlag,
}

#[derive(Args)]
pub(crate) struct Remove {
    /// The packages
    #[arg(required = true, value_name = "PACKAGE")]
    names: Vec<String>,
    #[command(flatten)]
    edit: Edit,
}

#[derive(Args)]
pub(crate) struct Upgrade {
    /// The packages [default: all]
    #[arg(value_name = "PACKAGE")]
    names: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
struct Edit {
    #[command(flatten)]
    profile: ProfileFlag,
    /// Show what would change, and neither build nor change anything
    #[arg(long)]
    dry_run: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
struct Flags {
    #[command(flatten)]
    edit: Edit,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

impl Install {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_specs(&self.specs)?;
        let (edit, mut options) = self.flags.split();
        options.solve = self.test.apply(&specs, options.solve)?;
        edit.run(session, ui, "add", |profile| {
            install(session, profile, &specs, &options)
        })
    }
}

impl Remove {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let (specs, edit) = (parse_specs(&self.names)?, self.edit);
        edit.run(session, ui, "drop", |profile| {
            remove(session, profile, &specs, edit.dry_run)
        })
    }
}

impl Upgrade {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let specs = parse_specs(&self.names)?;
        let (edit, options) = self.flags.split();
        edit.run(session, ui, "lock --upgrade", |profile| {
            upgrade(session, profile, &specs, &options)
        })
    }
}

impl Flags {
    fn split(self) -> (Edit, InstallOptions) {
        let options = InstallOptions {
            dry_run: self.edit.dry_run,
            solve: self.solve.options(),
            build: self.build.options(),
        };
        (self.edit, options)
    }
}

impl Edit {
    /// Makes a change to the profile, and shows what came of it. `in_projects` is the command
    /// that does the like to a project.
    fn run(
        &self,
        session: &Session,
        ui: &Ui,
        in_projects: &str,
        change: impl FnOnce(&Profile) -> Result<Outcome>,
    ) -> Result<()> {
        let profile = profile::open_or_new(session, self.profile.profile.as_deref())?;
        if self.profile.profile.is_none() {
            project::note_if_in_project(session, profile.name(), in_projects);
        }
        match change(&profile)? {
            Outcome::Switched(switch) => {
                announce(session, ui, &profile, &switch)?;
                if self.json {
                    ui.json(&Comparison::new(switch.from.as_ref(), &switch.to))?;
                }
                Ok(())
            }
            Outcome::Previewed { before, after } => {
                let comparison = preview(before.as_deref(), &after);
                ui.note(if comparison.changes.is_empty() {
                    "nothing would change"
                } else {
                    "this is a dry run, so the profile is as it was"
                });
                comparison.print(ui, self.json)
            }
        }
    }
}

/// How the roots would change. What they need is known only once it is built.
fn preview(generation: Option<&Generation>, after: &[ProfileRoot]) -> Comparison {
    let before = generation.map_or(&[][..], |generation| &generation.roots);
    let differences = Difference::of_roots(before, after);
    let changes = differences
        .iter()
        .map(|difference| Change::new(difference, before, after));
    Comparison {
        before: generation.map(Generation::number),
        after: None,
        changes: changes.collect(),
    }
}
