//! The repositories that recipes come from.

mod add;
mod update;

use hstore_config::RepositoryConfig;
use hstore_diagnostic::{Error, Result, bail, diagnostic};
use hstore_loader::{Recipes, Repository};
use hstore_spec::suggest;

use crate::session::repositories::{self, SPACK_NAMESPACE};
use crate::{Session, words::count};

pub use self::add::add;
pub(crate) use self::add::register;
pub use self::update::update;

/// More failures than this are counted and not shown.
const MAX_FAILURES_SHOWN: usize = 10;

/// One repository that the settings name.
pub struct Listed {
    /// Its settings.
    pub config: RepositoryConfig,
    /// The commit in use, if it is in git.
    pub commit: Option<String>,
    /// The repository, or why it cannot be used.
    pub found: Result<Repository>,
}

/// The repositories of the settings, each shadowing those after it.
pub fn list(session: &Session) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for config in session.config.repositories()? {
        let all = match repositories::find(session, &config) {
            Ok(found) => found.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        };
        let commit = repositories::pinned_commit(session, &config);
        listed.extend(all.into_iter().map(|found| Listed {
            config: config.clone(),
            commit: commit.clone(),
            found,
        }));
    }
    listed.sort_by_key(|each| {
        each.found
            .as_ref()
            .is_ok_and(|found| found.namespace() == SPACK_NAMESPACE)
    });
    Ok(listed)
}

/// Takes a repository out of the home's settings.
pub fn remove(session: &Session, name: &str) -> Result<()> {
    if !session.config.settings.unset(&["repos", name])? {
        match session.config.settings.layer_of(&["repos", name]) {
            Some(layer) => bail!(
                "the repository `{name}` is set in {}",
                layer.origin,
                hint = "remove it there"
            ),
            None => return Err(unknown(name, &session.config.repositories()?)),
        }
    }
    session.status("Removed", name);
    Ok(())
}

fn unknown(name: &str, sources: &[RepositoryConfig]) -> Error {
    if name == hstore_loader::CORE {
        return diagnostic!("the repository `{name}` is part of hstore").into();
    }
    match suggest::nearest(name, sources.iter().map(|source| &source.name)) {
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
fn index(session: &Session, recipes: &Recipes, repositories: &[Repository]) -> Result<String> {
    let mut summaries = Vec::new();
    for repository in repositories {
        summaries.extend(recipes.refresh(repository)?);
    }
    let failures: Vec<_> = summaries
        .iter()
        .filter_map(|it| Some((&it.name, it.failure.as_ref()?)))
        .collect();
    let shown = if session.is_verbose() {
        failures.len()
    } else {
        MAX_FAILURES_SHOWN
    };
    let mut hints = Vec::new();
    for (name, failure) in failures.iter().take(shown) {
        session.warn(format_args!(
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
    hints.iter().for_each(|hint| session.hint(hint));
    let all = count(summaries.len(), "recipe", "recipes");
    Ok(match failures.len() {
        0 => all,
        1 => format!("{all}, of which 1 does not load"),
        many => format!("{all}, of which {many} do not load"),
    })
}

/// The start of a commit, as messages show it.
pub fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}
