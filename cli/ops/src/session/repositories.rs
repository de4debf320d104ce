//! Opens the repositories that the settings name, fetching those in git if need be.

use std::path::{Component, PathBuf};

use hstore_builder::source::git::{self, Checkouts};
use hstore_config::RepositoryConfig;
use hstore_diagnostic::{Context as _, Result, bail, diagnostic, ensure};
use hstore_loader::{Digest, Repository};
use hstore_store::disk;

use super::Session;

pub(crate) const SPACK_NAMESPACE: &str = "builtin";

/// The repositories of `sources`. Sites write theirs to shadow Spack's, so that one comes last.
pub(crate) fn open(session: &Session, sources: &[RepositoryConfig]) -> Result<Vec<Repository>> {
    let mut all = Vec::new();
    for source in sources {
        all.extend(open_one(session, source)?);
    }
    all.sort_by_key(|repository| repository.namespace() == SPACK_NAMESPACE);
    Ok(all)
}

pub(crate) fn open_one(session: &Session, source: &RepositoryConfig) -> Result<Vec<Repository>> {
    find(session, source).with_context(|| {
        diagnostic!(
            "cannot use the repository `{0}`",
            source.name,
            hint = "`hstore repo remove {0}` forgets it",
            source.name
        )
    })
}

pub(crate) fn find(session: &Session, source: &RepositoryConfig) -> Result<Vec<Repository>> {
    let (root, pinned) = match (&source.path, &source.git) {
        (Some(path), None) => (path.clone(), false),
        (None, Some(_)) => (checkout(session, source)?, true),
        _ => bail!("it needs either `path` or `git`"),
    };
    let mut found = if source.paths.is_empty() {
        Repository::find(&root, pinned)?
    } else {
        Vec::new()
    };
    for path in &source.paths {
        let inside = path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(inside, "`{}` leads out of it", path.display());
        found.extend(Repository::find(&root.join(path), pinned)?);
    }
    Ok(found)
}

/// The commit in use. Where the settings name none, it is the one that was first fetched.
pub(crate) fn pinned_commit(session: &Session, source: &RepositoryConfig) -> Option<String> {
    let remembered = || {
        let files = pin_files(session, source).into_iter();
        let mut texts = files.flat_map(fs_err::read_to_string);
        texts.find(|text| git::is_full_commit(text))
    };
    source
        .commit
        .clone()
        .filter(|commit| git::is_full_commit(commit))
        .or_else(remembered)
}

/// Fetches `revision`, and returns its commit.
pub(crate) fn fetch(
    session: &Session,
    source: &RepositoryConfig,
    revision: Option<&str>,
) -> Result<String> {
    let url = source.url().context("it is not a git repository")?;
    let is_local = url.starts_with('/') || url.starts_with("file://");
    let shown = git::redact(url);
    ensure!(
        is_local || !session.config.offline,
        "fetching {shown} needs the network, and `offline` is set",
        hint = "clone it elsewhere, and add the clone's folder"
    );
    session.status(
        "Fetching",
        format_args!("{shown} at {}", revision.unwrap_or("HEAD")),
    );
    Ok(checkouts(session).fetch(url, revision, &*session.network()?)?)
}

pub(crate) fn checkouts(session: &Session) -> Checkouts {
    Checkouts::at(session.home().join("repos"))
}

pub(crate) fn remember(session: &Session, source: &RepositoryConfig, commit: &str) -> Result<()> {
    for file in pin_files(session, source) {
        disk::write(file, commit.as_bytes())?;
    }
    Ok(())
}

fn checkout(session: &Session, source: &RepositoryConfig) -> Result<PathBuf> {
    let path = |commit: &str| checkouts(session).path(commit);
    let commit = match pinned_commit(session, source) {
        Some(commit) if path(&commit).is_dir() => commit,
        Some(commit) => fetch(session, source, Some(&commit))?,
        None => {
            let commit = fetch(
                session,
                source,
                source.commit.as_deref().or(source.revision()),
            )?;
            remember(session, source, &commit)?;
            commit
        }
    };
    Ok(path(&commit))
}

/// There are two, since with none the repository would move to its newest commit unasked.
fn pin_files(session: &Session, source: &RepositoryConfig) -> [PathBuf; 2] {
    let key =
        [source.url(), source.revision(), source.commit.as_deref()].map(Option::unwrap_or_default);
    let name = Digest::of_bytes(key.join("\n").as_bytes()).to_string();
    let file = session.home().join("repos/pins").join(name);
    [file.clone(), file.with_extension("copy")]
}
