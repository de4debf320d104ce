//! Moving repositories to their newest commits.

use hstore_config::RepositoryConfig;
use hstore_diagnostic::{Result, ensure};
use hstore_loader::Recipes;

use super::short;
use crate::session::repositories;
use crate::{Session, Usage, query, words::count};

/// Updates and checks the repositories with these `names`, or all. With `rev`, one of them follows
/// that from now on.
pub fn update(session: &Session, names: &[String], rev: Option<String>) -> Result<()> {
    let mut all = session.config.repositories()?;
    if let Some(name) = names
        .iter()
        .find(|name| all.iter().all(|source| source.name != **name))
    {
        return Err(super::unknown(name, &all));
    }
    let is_chosen = |source: &RepositoryConfig| names.is_empty() || names.contains(&source.name);
    let moving: Vec<_> = all
        .iter_mut()
        .filter(|source| is_chosen(source) && source.git.is_some())
        .collect();
    ensure!(
        rev.is_none() || moving.len() == 1,
        Usage("`--rev` needs the name of one git repository".into())
    );
    moving
        .into_iter()
        .try_for_each(|source| advance(session, source, rev.as_ref()))?;

    let recipes = session.open_recipes(repositories::open(session, &all)?)?;
    for source in all.iter().filter(|source| is_chosen(source)) {
        let counted = super::index(session, &recipes, &repositories::open_one(session, source)?)?;
        session.status("Checked", format_args!("{}: {counted}", source.name));
    }
    let outdated = count_outdated(session, &recipes)?;
    if outdated > 0 {
        let entries = count(outdated, "installed entry has", "installed entries have");
        session.note(format_args!("{entries} a newer recipe"));
        session.hint("`hstore upgrade` and `--fresh` build with the newer ones");
    }
    Ok(())
}

/// Moves a git repository to the newest commit of what it follows.
fn advance(session: &Session, source: &mut RepositoryConfig, rev: Option<&String>) -> Result<()> {
    let pinned_in = session
        .config
        .settings
        .layer_of(&["repos", &source.name, "commit"])
        .map(|layer| &layer.origin);
    let home_file = session.config.settings.home_file().display().to_string();
    if let Some(origin) = pinned_in.filter(|origin| **origin != home_file && rev.is_none()) {
        session.note(format_args!(
            "{} stays at the commit that {origin} names",
            source.name
        ));
        return Ok(());
    }
    let before = repositories::pinned_commit(session, source);
    source.rev = rev.cloned().or(source.rev.take());
    let commit = repositories::fetch(session, source, source.revision())?;
    // A commit that holds no repository must not replace one that does.
    repositories::open_one(
        session,
        &RepositoryConfig {
            commit: Some(commit.clone()),
            ..source.clone()
        },
    )?;
    if source.commit.is_none() && rev.is_none() {
        repositories::remember(session, source, &commit)?;
    } else {
        source.commit = Some(commit.clone());
        let changes = [("rev", rev), ("commit", Some(&commit))];
        session.config.settings.edit(|document| {
            let mut given = changes
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)));
            given.try_for_each(|(key, value)| {
                hstore_config::set(document, &["repos", &source.name, key], value.into())
            })
        })?;
    }
    if let Some(before) = before.filter(|before| *before != commit) {
        session.status(
            "Updated",
            format_args!(
                "{} from {} to {}",
                source.name,
                short(&before),
                short(&commit)
            ),
        );
    }
    Ok(())
}

/// How many installed entries today's recipes would build with other code.
fn count_outdated(session: &Session, recipes: &Recipes) -> Result<usize> {
    let entries = query::installed(session, &hstore_spec::Spec::default())?;
    let is_outdated = |entry: &&hstore_store::Entry| {
        let node = entry.node();
        let today = recipes.get(&format!("{}.{}", node.namespace, node.name));
        matches!(today, Ok(Some(recipe)) if !entry.record().provenance.recipe_fingerprint.starts_with(&recipe.fingerprint()))
    };
    Ok(entries.iter().filter(is_outdated).count())
}
