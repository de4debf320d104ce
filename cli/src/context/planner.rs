//! Opens a planner, for every command that solves.

use std::sync::{Arc, LazyLock};

use hstore_builder::{
    plan::{Note, Options, Plan, Planner, Reuse, World},
    sandbox::Sandbox,
    source::LocalSource,
};
use hstore_diagnostic::{Context as _, Result, ensure};
use hstore_spec::Spec;

use super::Context;
use crate::arguments::SolveFlags;

impl Context {
    /// A planner over this home, with the settings' policy.
    pub(crate) fn planner(&self, flags: &SolveFlags) -> Result<Planner> {
        let mut policy = self.policy()?;
        policy.allow_deprecated |= flags.allow_deprecated;
        let reuse = match (flags.fresh, flags.reuse_any) {
            (true, _) => Reuse::Never,
            (_, true) => Reuse::Any,
            _ => Reuse::Current,
        };
        let mut options = Options {
            reuse,
            ..Options::default()
        };
        for (name, path) in &flags.sources {
            ensure!(
                path.exists(),
                "{} does not exist",
                path.display(),
                hint = "`--source {name}=PATH` takes a folder or an archive"
            );
            let source = LocalSource::open(path)
                .with_context(|| format!("cannot use `--source` for {name}"))?;
            options.local_sources.insert(name.clone(), source);
        }

        // Where no sandbox works there is still a graph to show. Building it will say what is wrong.
        let sandbox = self.sandbox_options()?;
        let isolated = Arc::new(LazyLock::new(move || {
            Sandbox::detect(&sandbox).is_ok_and(|sandbox| sandbox.tier().is_isolated())
        }));
        // With nothing to reuse the answer is sure to be needed, and it takes as long as a solve.
        if flags.fresh || !self.store()?.exists() {
            let isolated = Arc::clone(&isolated);
            std::thread::spawn(move || **isolated);
        }
        let [source_ui, cache_ui] = [self.ui.clone(), self.ui.clone()];
        let world = World {
            recipes: self.recipes()?,
            store: self.store()?,
            caches: self.caches()?,
            host: self.host()?,
            sources: self.sources()?,
            packages: self.packages()?,
            isolated: Arc::new(move || **isolated),
            report_source: Arc::new(move |event| source_ui.source_event(event)),
            report_cache: Arc::new(move |event| cache_ui.cache_event(event)),
        };
        Ok(Planner::new(world, policy, options))
    }

    /// Plans a request without touching the network for branches, and prints the plan's notes.
    pub(crate) fn plan(&self, specs: &[Spec], flags: &SolveFlags) -> Result<Plan> {
        let plan = self.planner(flags)?.plan(specs)?;
        plan.notes.iter().for_each(|note| self.print_note(note));
        Ok(plan)
    }

    pub(crate) fn print_note(&self, note: &Note) {
        self.ui.note(match note {
            Note::WithoutFortran(names) => format!(
                "Fortran is left out of {}, since there is no compiler for it; install gfortran, then ask for `{}+fortran`",
                names.join(", "),
                names[0]
            ),
            Note::InputFile(name, file) => format!("{} is hashed and shown to the build of {name}", file.display()),
            Note::BundledRecipe(name) => {
                format!("using core.{name}, since no source is at hand for the recipe that shadows it")
            }
        });
    }
}
