//! Opens the recipes.

use std::sync::Arc;

use hstore_diagnostic::{Result, bail};
use hstore_loader::{Options, Recipes, Repository};

use super::{Context, repositories};

impl Context {
    /// The recipes given with `--recipe`, those of every repository, and the bundled ones.
    pub(crate) fn recipes(&self) -> Result<Arc<Recipes>> {
        self.component(|| {
            let sources = repositories::configured(self)?;
            self.open_recipes(repositories::open(self, &sources)?)
        })
    }

    /// The same, over other repositories than those of the settings.
    pub(crate) fn open_recipes(&self, repositories: Vec<Repository>) -> Result<Recipes> {
        if let Some(file) = self.flags.recipes.iter().find(|file| !file.is_file()) {
            bail!(
                "{} is not a file",
                file.display(),
                hint = "`--recipe` takes one package.py, and `hstore repo add` a folder of them"
            );
        }
        let options = Options {
            loose: self.flags.recipes.clone(),
            repositories,
            report: Arc::new(self.ui.indexing_reporter()),
            ..Options::new(self.home())
        };
        Ok(Recipes::open(options, self.confine()?)?)
    }
}

/// The hint for a message about a recipe that is not there.
pub(crate) fn hint_for_more(recipes: &Recipes) -> Option<&'static str> {
    let has_spack = recipes
        .repositories()
        .iter()
        .any(|repository| repository.namespace() == repositories::SPACK_NAMESPACE);
    (!has_spack).then_some("`hstore repo add spack` adds Spack's recipes")
}
