//! `hstore lock`.

use std::{collections::BTreeSet, path::PathBuf};

use hstore_builder::plan::{Action, Code, Plan, Step};
use hstore_diagnostic::Result;
use hstore_project::Project;
use serde::Serialize;

use crate::arguments::SolveFlags;
use crate::context::Context;
use crate::json::GraphJson;
use crate::project::session::Session;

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
    #[command(flatten)]
    solve: SolveFlags,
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
            fresh: self.solve.fresh || self.upgrade,
            ..self.solve
        };
        let mut session = Session::open(context, &project, &flags)?;
        session.resolver.may_leave_unpinned = true;
        let (lock, plan) = session.lock()?;
        warn_of_branches(context, &plan);
        plan.notes.iter().for_each(|note| context.print_note(note));
        session.save(lock)?;
        if self.json {
            context.ui.json(&GraphJson::new(&plan))?;
        }
        Ok(())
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

fn warn_of_branches(context: &Context, plan: &Plan) {
    let is_unpinned = |step: &Step| {
        matches!(&step.action, Action::Build(inputs)
        if matches!(&inputs.source, Some(Code::Remote(source)) if !source.is_pinned()))
    };
    let unpinned = plan
        .graph
        .nodes
        .iter()
        .zip(&plan.steps)
        .filter(|(_, step)| is_unpinned(step));
    let names: BTreeSet<_> = unpinned
        .map(|(vertex, _)| vertex.node.to_string())
        .collect();
    if !names.is_empty() {
        let names = Vec::from_iter(names).join(", ");
        context.ui.warn(format_args!(
            "a git repository cannot be reached, so the lock holds no commit for {names}"
        ));
        context
            .ui
            .hint("run `hstore lock` again where it can be; until then `sync --locked` refuses");
    }
}
