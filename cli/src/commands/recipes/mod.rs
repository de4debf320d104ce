//! Recipes, and the repositories that they come from.

mod info;
mod progress;
mod repo;
mod search;
mod sources;

use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use hstore_loader::{Options, Recipes, Repository};

use crate::context::Context;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Find recipes by name, description or tag
    Search(search::Search),
    /// Show a recipe's versions, variants and dependencies
    Info(info::Info),
    /// Manage the repositories that recipes come from
    #[command(subcommand)]
    Repo(repo::Command),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Search(command) => command.run(context),
            Self::Info(command) => command.run(context),
            Self::Repo(command) => command.run(context),
        }
    }
}

impl Context {
    /// The recipes given with `--recipe`, those of every repository, and the bundled ones.
    pub(crate) fn recipes(&self) -> Result<Arc<Recipes>> {
        self.component(|| {
            let sources = sources::configured(self)?;
            self.open_recipes(sources::repositories(self, &sources)?)
        })
    }

    fn open_recipes(&self, repositories: Vec<Repository>) -> Result<Recipes> {
        let options = Options {
            loose: self.flags.recipes.clone(),
            repositories,
            report: Arc::new(progress::reporter(self.ui.clone())),
            ..Options::new(self.home())
        };
        Ok(Recipes::open(options, self.confine()?)?)
    }
}

/// A last line for a message about a recipe that is not there.
fn hint_for_more(recipes: &Recipes) -> &'static str {
    let has_spack = recipes
        .repositories()
        .iter()
        .any(|repository| repository.namespace() == sources::SPACK_NAMESPACE);
    if has_spack {
        ""
    } else {
        "\nhint: `hstore repo add spack` adds Spack's recipes"
    }
}
