//! Finding the mistakes in recipes.

use std::path::Path;

use hstore_author::check::Finding;
use hstore_diagnostic::{Context as _, Result, ensure};
use hstore_loader::{Error, Recipes, Repository};

use super::{RECIPE_FILE, file_named, open, own, unknown};
use crate::Session;
use crate::session::repositories;

/// What a check came to.
#[derive(Default)]
pub struct Checked {
    /// How many recipes were looked at.
    pub recipes: usize,
    /// Their mistakes, by file and line.
    pub findings: Vec<Finding>,
}

/// Checks the recipes that `words` name, and all of those in the repositories `repos`. A word may
/// be the folder of a repository too. With neither, it checks the user's own.
pub fn check(session: &Session, words: &[String], repos: &[String]) -> Result<Checked> {
    let mut checked = Checked::default();
    let is_repository = |word: &&String| {
        let is_name = || {
            session
                .recipes()
                .is_ok_and(|all| matches!(all.locate(word), Ok(Some(_))))
        };
        Path::new(word).is_dir() && !Path::new(word).join(RECIPE_FILE).exists() && !is_name()
    };
    let (folders, singles): (Vec<_>, Vec<_>) = words.iter().partition(is_repository);
    for word in singles {
        match open(session, word) {
            Ok((recipes, name)) => checked.add(&recipes, &name)?,
            Err(error) => match (error.downcast_ref(), file_named(word)) {
                (Some(Error::Broken { cause, .. }), Some(file)) => {
                    checked.recipes += 1;
                    checked.findings.push(Finding::of_failure(file, cause));
                }
                _ => return Err(error),
            },
        }
    }
    let configs = session.repositories()?;
    let mut all = repositories::open(session, &configs)?;
    let mut whole = Vec::new();
    for word in repos.iter().chain(folders) {
        whole.extend(match configs.iter().find(|config| config.name == *word) {
            Some(config) => repositories::open_one(session, config)?,
            None if word == hstore_loader::CORE => {
                Vec::from_iter(session.recipes()?.repositories().last().cloned())
            }
            None => Repository::find(Path::new(word), false)?,
        });
    }
    if words.is_empty() && repos.is_empty() {
        let recipes = session.recipes()?;
        for recipe in recipes.loose() {
            checked.add(&recipes, &recipe.rules.name)?;
        }
        if recipes.loose().is_empty() {
            whole.extend(all.iter().filter(|each| own::is_own(each)).cloned());
        }
        ensure!(
            checked.recipes + whole.len() > 0,
            "you have no repository of your own to check",
            hint = "name a recipe or its file, or a repository with `--repo`"
        );
    }
    // One that has not been added stands in for any other of its namespace.
    for repository in whole
        .iter()
        .filter(|each| each.namespace() != hstore_loader::CORE)
    {
        match all
            .iter_mut()
            .find(|known| known.namespace() == repository.namespace())
        {
            Some(known) => *known = repository.clone(),
            None => all.insert(0, repository.clone()),
        }
    }
    let recipes = session.open_recipes(all)?;
    for repository in &whole {
        for summary in recipes.refresh(repository)? {
            checked.add(
                &recipes,
                &format!("{}.{}", repository.namespace(), summary.name),
            )?;
        }
    }
    checked.findings.sort();
    checked.findings.dedup();
    Ok(checked)
}

impl Checked {
    fn add(&mut self, recipes: &Recipes, name: &str) -> Result<()> {
        self.recipes += 1;
        match recipes.get(name) {
            Ok(recipe) => {
                let recipe = recipe.with_context(|| unknown(recipes, name))?;
                let findings = hstore_author::check::check(recipes, &recipe);
                (self.findings).extend(findings.with_context(|| format!("cannot check {name}"))?);
            }
            Err(Error::Broken { cause, .. }) => {
                let file = recipes.locate(name)?.map(|(_, file)| file);
                self.findings
                    .push(Finding::of_failure(file.unwrap_or_default(), &cause));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
