//! `hstore lock`

use std::path::PathBuf;

use anyhow::Result;
use hstore_project::Project;
use serde::Serialize;

use super::session::Session;
use crate::{commands::realise::SolveFlags, context::Context};

#[derive(clap::Args)]
pub(crate) struct Lock {
    /// An hstore.toml or spack.yaml, or its folder [default: the nearest]
    file: Option<PathBuf>,
    /// Only print the roots, with definitions and matrices expanded
    #[arg(long)]
    roots: bool,
    /// Print the roots as JSON
    #[arg(long, requires = "roots")]
    json: bool,
    /// Choose versions afresh, whatever the lock, the store and the caches hold
    #[arg(long, conflicts_with = "roots")]
    upgrade: bool,
    #[command(flatten)]
    solving: SolveFlags,
}

#[derive(Serialize)]
struct RootJson<'a> {
    spec: String,
    group: &'a str,
}

impl Lock {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let project = context.read_project(self.file.as_deref())?;
        if self.roots {
            return self.print_roots(context, &project);
        }
        let flags = SolveFlags {
            fresh: self.solving.fresh || self.upgrade,
            ..self.solving
        };
        let mut session = Session::open(context, &project, &flags)?;
        let (lock, plan) = session.lock()?;
        plan.notes.iter().for_each(|note| context.print_note(note));
        session.save(lock)
    }

    fn print_roots(&self, context: &Context, project: &Project) -> Result<()> {
        for unsupported in &project.remarks.unsupported {
            context
                .ui
                .warn(format_args!("{}: {}", unsupported.place, unsupported.cause));
        }
        if !self.json {
            let lines: String = project
                .roots()
                .map(|root| format!("{}\n", root.spec))
                .collect();
            return context.ui.write(lines.as_bytes());
        }
        let roots = project.groups.iter().flat_map(|group| {
            group.roots.iter().map(|root| RootJson {
                spec: root.spec.to_string(),
                group: &group.name,
            })
        });
        context.ui.json(&roots.collect::<Vec<_>>())
    }
}
