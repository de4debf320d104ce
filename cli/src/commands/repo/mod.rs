//! `hstore repo`.

mod add;
mod list;
mod update;

use clap::Subcommand;
use hstore_diagnostic::{Error, Result, bail, diagnostic};
use hstore_loader::{Recipes, Repository};
use hstore_spec::suggest;

use crate::context::Context;
use crate::context::repositories::{self, Source};
use crate::ui::count;

/// More failures than this are counted and not shown.
const FAILURES_SHOWN: usize = 10;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add a folder, a git repository, or `spack` for Spack's own recipes
    Add(add::Add),
    /// List the repositories, each shadowing those below it
    List(list::List),
    /// Move git repositories to their newest commit, and check every recipe
    Update(update::Update),
    /// Forget a repository. What was built from it stays
    Remove {
        /// Its name in `repo list`
        name: String,
    },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(command) => command.run(context),
            Self::List(command) => command.run(context),
            Self::Update(command) => command.run(context),
            Self::Remove { name } => remove(context, &name),
        }
    }
}

fn remove(context: &Context, name: &str) -> Result<()> {
    if !context.settings.unset(&["repos", name])? {
        match context.settings.layer_of(&["repos", name]) {
            Some(layer) => bail!(
                "the repository `{name}` is set in {}",
                layer.origin,
                hint = "remove it there"
            ),
            None => return Err(unknown(name, &repositories::configured(context)?)),
        }
    }
    context.ui.status("Removed", name);
    Ok(())
}

fn unknown(name: &str, sources: &[Source]) -> Error {
    match suggest::nearest(name, sources.iter().map(|source| &source.name)) {
        _ if name == hstore_loader::CORE => {
            diagnostic!("the repository `{name}` is part of hstore").into()
        }
        Some(near) => diagnostic!(
            "there is no repository `{name}`",
            hint = "did you mean `{near}`?"
        )
        .into(),
        None => diagnostic!(
            "there is no repository `{name}`",
            hint = "`hstore repo list` names them"
        )
        .into(),
    }
}

/// Indexes `repositories`, warns of the recipes that do not load, and counts them all in words.
fn index(context: &Context, recipes: &Recipes, repositories: &[Repository]) -> Result<String> {
    let mut summaries = Vec::new();
    for repository in repositories {
        summaries.extend(recipes.refresh(repository)?);
    }
    let failures: Vec<_> = summaries
        .iter()
        .filter_map(|it| Some((&it.name, it.failure.as_ref()?)))
        .collect();
    let shown = if context.ui.is_verbose() {
        failures.len()
    } else {
        FAILURES_SHOWN
    };
    let mut hints = Vec::new();
    for (name, failure) in failures.iter().take(shown) {
        context.ui.warn(format_args!(
            "the recipe for {name} does not load: {failure}"
        ));
        for hint in &failure.hints {
            if !hints.contains(&hint.as_str()) {
                hints.push(hint);
            }
        }
    }
    hints.extend(
        (failures.len() > shown).then_some("`hstore repo update --verbose` names them all"),
    );
    hints.iter().for_each(|hint| context.ui.hint(hint));
    let all = count(summaries.len(), "recipe", "recipes");
    Ok(match failures.len() {
        0 => all,
        1 => format!("{all}, of which 1 does not load"),
        many => format!("{all}, of which {many} do not load"),
    })
}

fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}
