//! Writing, extending, checking and editing recipes.

mod check;
mod checksum;
mod edit;
mod new;
mod own;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hstore_diagnostic::{Context as _, Result, diagnostic};
use hstore_loader::{Recipe, Recipes};
use hstore_spec::suggest;

pub use self::check::{Checked, check};
pub use self::checksum::{ChecksumOptions, checksum};
pub use self::edit::{editable, editor};
pub use self::new::{NewOptions, Written, new};
pub use hstore_author::{check::Finding, survey::BuildSystem};

use crate::Session;

const RECIPE_FILE: &str = "package.py";

/// The file that a user means by `word`, if it is the path of a recipe and not its name.
fn file_named(word: &str) -> Option<PathBuf> {
    let path = Path::new(word);
    let file = if path.is_dir() {
        path.join(RECIPE_FILE)
    } else {
        path.to_owned()
    };
    (word.ends_with(".py") || word == "." || word.contains('/')).then_some(file)
}

/// A session that sees the recipes as they are now, and any repository that has been added since.
fn refreshed(session: &Session) -> Result<Session> {
    let (fresh, before) = (session.reloaded()?, session.repositories()?);
    let mut repositories = fresh.repositories()?;
    repositories.retain(|new| before.iter().all(|old| old.name != new.name));
    repositories.extend(before);
    Ok(fresh.with_repositories(repositories))
}

/// The recipes as they are now, which reach the one that `word` names, and its name among them.
fn open(session: &Session, word: &str) -> Result<(Arc<Recipes>, String)> {
    let recipes = refreshed(session)?.recipes()?;
    let Some(file) = file_named(word) else {
        return Ok((recipes, word.to_owned()));
    };
    let file = fs_err::canonicalize(&file)?;
    // One that lies in a repository keeps that one's imports and its version of the API.
    for repository in recipes.repositories() {
        if let Some(name) = repository.name_of(&file) {
            let name = format!("{}.{name}", repository.namespace());
            return Ok((recipes, name));
        }
    }
    let mut session = refreshed(session)?;
    session.config.recipe_files = vec![file];
    let recipes = session.recipes()?;
    let name = recipes.loose()[0].rules.name.to_string();
    Ok((recipes, name))
}

/// The recipe that `word` names, as it is now, and those around it.
fn load(session: &Session, word: &str) -> Result<(Arc<Recipes>, Arc<Recipe>)> {
    let (recipes, name) = open(session, word)?;
    let recipe = recipes
        .get(&name)?
        .with_context(|| unknown(&recipes, word))?;
    Ok((recipes, recipe))
}

fn unknown(recipes: &Recipes, name: &str) -> hstore_diagnostic::Diagnostic {
    let providers = recipes.providers(name).unwrap_or_default();
    if !providers.is_empty() {
        return diagnostic!(
            "`{name}` is a virtual",
            hint = "name a provider: {}",
            providers.join(", ")
        );
    }
    let near = suggest::nearest(name, recipes.names().unwrap_or_default());
    let hints = near
        .map(|near| format!("did you mean `{near}`?"))
        .into_iter();
    diagnostic!("there is no recipe `{name}`")
        .with_hints(hints.chain(["`hstore recipe new URL` writes one".into()]))
}

/// Replaces a recipe's text, through any link to it.
fn write(file: &Path, text: &str) -> Result<()> {
    let real = fs_err::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    Ok(hstore_store::disk::write(real, text)?)
}
