//! `hstore lock`.

use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::project::{self, LockOptions, Locked};
use hstore_project::Project;
use hstore_spec::Name;
use serde::Serialize;

use crate::arguments::SolveFlags;
use crate::json::GraphJson;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Lock {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest]
    file: Option<PathBuf>,
    /// Only print the roots, with definitions and matrices expanded
    #[arg(long)]
    roots: bool,
    /// Print the locked graph, or the roots, as JSON
    #[arg(long)]
    json: bool,
    /// Choose versions afresh, whatever the lock, the store and the caches hold
    #[arg(long, conflicts_with = "roots")]
    upgrade: bool,
    /// Move this package as far as it can go, and others only where they must
    #[arg(short = 'P', long, value_name = "PACKAGE", conflicts_with_all = ["roots", "upgrade", "fresh"])]
    upgrade_package: Vec<Name>,
    /// Print what would change, and leave the lock alone
    #[arg(long, conflicts_with = "roots")]
    dry_run: bool,
    #[command(flatten)]
    solve: SolveFlags,
}

#[derive(Serialize)]
struct RootJson<'a> {
    spec: String,
    group: &'a str,
}

impl Lock {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let read = if self.upgrade {
            project::read_afresh
        } else {
            project::read
        };
        let project = read(session, self.file.as_deref())?;
        if self.roots {
            return self.print_roots(ui, &project);
        }
        let options = self.solve.options();
        let options = if self.upgrade {
            options.fresh()
        } else {
            options
        };
        let options = LockOptions {
            upgrade: self.upgrade_package,
            dry_run: self.dry_run,
            solve: options,
        };
        let Locked { plan, changes } = project::lock(session, &project, &options)?;
        if self.json {
            return ui.json(&GraphJson::new(&plan));
        }
        changes.iter().try_for_each(|change| ui.line(change))
    }

    fn print_roots(&self, ui: &Ui, project: &Project) -> Result<()> {
        for unsupported in &project.ignored_keys.unsupported {
            ui.warn(format_args!("{}: {}", unsupported.place, unsupported.cause));
        }
        if !self.json {
            let lines: String = project
                .roots()
                .map(|root| format!("{}\n", root.spec))
                .collect();
            return ui.write(lines.as_bytes());
        }
        let roots = project.groups.iter().flat_map(|group| {
            group.roots.iter().map(|root| RootJson {
                spec: root.spec.to_string(),
                group: &group.name,
            })
        });
        ui.json(&roots.collect::<Vec<_>>())
    }
}
