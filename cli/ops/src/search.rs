//! Finding recipes.

use std::{collections::BTreeMap, sync::Arc};

use hstore_diagnostic::{Result, bail, diagnostic};
use hstore_loader::{Recipe, Recipes, Summary};
use hstore_spec::{Name, suggest};

use crate::Session;
use crate::session::repositories::SPACK_NAMESPACE;

/// What a name stands for.
pub enum Package {
    /// A recipe, with the namespaces of all repositories that have one of its name.
    Recipe(Arc<Recipe>, Vec<String>),
    /// A virtual, with its providers.
    Virtual(Vec<Name>),
}

/// The recipe or virtual called `name`, from the repository `namespace` or the first that has it.
pub fn package(session: &Session, namespace: Option<&str>, name: &str) -> Result<Package> {
    let recipes = session.recipes()?;
    let namespaces = recipes.namespaces_of(name)?;
    if let Some(namespace) = namespace.or(namespaces.first().copied()) {
        if let Some(recipe) = recipes.get(&format!("{namespace}.{name}"))? {
            return Ok(Package::Recipe(
                recipe,
                namespaces.iter().map(ToString::to_string).collect(),
            ));
        }
        if !namespaces.is_empty() {
            bail!(
                "there is no recipe `{namespace}.{name}`",
                hint = "`{name}` is in {}",
                namespaces.join(" and ")
            );
        }
    }
    let providers = recipes.providers(name)?;
    if providers.is_empty() {
        let hint = suggestion(&recipes, name)?;
        bail!(diagnostic!("there is no recipe `{name}`").with_hints(hint));
    }
    Ok(Package::Virtual(providers))
}

/// The recipes that match every one of `words`, the closest first. Shadowed ones are left out.
pub fn search(session: &Session, words: &[String]) -> Result<Vec<Summary>> {
    let recipes = session.recipes()?;
    let mut visible = BTreeMap::new();
    for repository in recipes.repositories().iter().rev() {
        visible.extend(
            recipes
                .summaries(repository)?
                .into_iter()
                .map(|summary| (summary.name.clone(), summary)),
        );
    }
    let words: Vec<_> = words
        .iter()
        .flat_map(|words| words.split_whitespace())
        .map(str::to_lowercase)
        .collect();
    let mut found: Vec<_> = visible
        .values()
        .filter_map(|summary| Some((distance(summary, &words)?, summary)))
        .collect();
    found.sort_by_key(|(distance, _)| *distance);
    Ok(found
        .into_iter()
        .map(|(_, summary)| summary.clone())
        .collect())
}

/// What to try after a search for `query` that found nothing.
pub fn hint_for_no_match(session: &Session, query: &str) -> Result<Option<String>> {
    suggestion(&*session.recipes()?, query)
}

fn suggestion(recipes: &Recipes, name: &str) -> Result<Option<String>> {
    if let Some(near) = suggest::nearest(name, recipes.names()?) {
        return Ok(Some(format!("did you mean `{near}`?")));
    }
    let mut repositories = recipes.repositories().iter();
    let has_spack = repositories.any(|repository| repository.namespace() == SPACK_NAMESPACE);
    Ok((!has_spack).then(|| "`hstore repo add spack` adds Spack's recipes".to_owned()))
}

/// How loosely a recipe matches all of `words`, if it does.
fn distance(summary: &Summary, words: &[String]) -> Option<usize> {
    let description = summary.description.to_lowercase();
    let one = |word: &String| match word.as_str() {
        pattern if pattern.contains('*') => matches(pattern, &summary.name).then_some(0),
        word if summary.name == word => Some(0),
        word if summary.keywords.iter().any(|keyword| keyword == word) => Some(1),
        word if summary.name.contains(word) => Some(2),
        word => description.contains(word).then_some(3),
    };
    words.iter().map(one).sum()
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut parts: Vec<_> = pattern.split('*').collect();
    let last = parts.pop().unwrap_or_default();
    let middle = name
        .strip_prefix(parts[0])
        .and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| {
            parts[1..]
                .iter()
                .try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
