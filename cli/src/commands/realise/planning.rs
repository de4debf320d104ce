//! What every command that solves has in common.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use anyhow::{Context as _, Result, bail};
use clap::Args;
use hstore_builder::{
    plan::{Note, Options, Plan, Planner, Reuse, World},
    sandbox::Sandbox,
    source::LocalSource,
};
use hstore_spec::{Name, Spec, join_arguments, parse_request};

use crate::{context::Context, failure::Usage, settings::expand_tilde};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Solving")]
pub(crate) struct SolveFlags {
    /// Choose as if nothing were installed or cached
    #[arg(long, conflicts_with = "reuse_any")]
    pub(crate) fresh: bool,
    /// Also reuse builds whose recipes have been edited since
    #[arg(long)]
    pub(crate) reuse_any: bool,
    /// Allow versions that their recipes deprecate
    #[arg(long)]
    pub(crate) allow_deprecated: bool,
    /// Build NAME from a local tree or archive, which is hashed as an input
    #[arg(long = "source", value_name = "NAME=PATH", value_parser = name_and_path)]
    pub(crate) sources: Vec<(Name, PathBuf)>,
}

fn name_and_path(text: &str) -> Result<(Name, PathBuf)> {
    match text.split_once('=') {
        Some((name, path)) if !name.is_empty() && !path.is_empty() => {
            Ok((name.into(), expand_tilde(path.as_ref())))
        }
        _ => bail!("expected a package and a path, such as `zlib=./zlib-1.3`"),
    }
}

/// The specs in a command's arguments. Each names a package or a hash.
pub(crate) fn parse_specs(words: &[String]) -> Result<Vec<Spec>> {
    let specs = parse_request(&join_arguments(words)).map_err(|error| {
        Usage(format!(
            "{error}\nhint: a spec looks like `hdf5@1.10 +mpi ~cxx ^mpich`"
        ))
    })?;
    if specs.is_empty() && !words.is_empty()
        || specs
            .iter()
            .any(|spec| spec.name.is_none() && spec.hash.is_none())
    {
        bail!(Usage(format!(
            "`{}` names no package\nhint: put the name first; `hstore search` finds names",
            words.join(" ")
        )));
    }
    Ok(specs)
}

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
