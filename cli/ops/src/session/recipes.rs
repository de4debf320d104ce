//! Opens the recipes.

use std::{collections::BTreeMap, sync::Arc};

use hstore_diagnostic::{Result, bail};
use hstore_loader::{Options, Recipes, Repository};
use hstore_project::Attributes;
use hstore_spec::Name;

use super::repositories;
use super::{Session, once};
use crate::reporter::Event;

impl Session {
    /// The recipes given with `--recipe`, those of every repository, and the bundled ones.
    pub fn recipes(&self) -> Result<Arc<Recipes>> {
        once(&self.opened.recipes, || {
            let sources = self.repositories()?;
            // A mistake in those settings is a solve's to report, and must leave `search` usable.
            let attributes = self
                .packages()
                .map(|all| all.attributes.clone())
                .unwrap_or_default();
            self.open_recipes_with(repositories::open(self, &sources)?, attributes)
        })
    }

    /// The same, over other repositories than those of the settings.
    pub(crate) fn open_recipes(&self, repositories: Vec<Repository>) -> Result<Recipes> {
        self.open_recipes_with(repositories, BTreeMap::new())
    }

    fn open_recipes_with(
        &self,
        repositories: Vec<Repository>,
        attributes: BTreeMap<Name, Attributes>,
    ) -> Result<Recipes> {
        if let Some(file) = self.config.recipe_files.iter().find(|file| !file.is_file()) {
            bail!(
                "{} is not a file",
                file.display(),
                hint = "`--recipe` takes one package.py, and `hstore repo add` a folder of them"
            );
        }
        let reporter = Arc::clone(&self.reporter);
        let options = Options {
            loose: self.config.recipe_files.clone(),
            repositories,
            attributes,
            report: Arc::new(move |event| reporter.report(Event::Index(event))),
            ..Options::new(self.home())
        };
        Ok(Recipes::open(options, self.confine()?)?)
    }
}
