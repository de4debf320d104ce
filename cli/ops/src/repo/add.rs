//! Adding a repository to the settings.

use std::path::{Path, PathBuf};

use hstore_config::{RepositoryConfig, SPACK, expand_tilde};
use hstore_diagnostic::{Result, ensure};

use crate::Session;
use crate::session::repositories;

/// Adds a folder, a git repository at `rev`, or Spack's own, and indexes it. Its name is its
/// namespace unless one is given.
pub fn add(session: &Session, location: &str, rev: Option<&str>, name: Option<&str>) -> Result<()> {
    let mut source = interpret(location, rev)?;
    if source.git.is_some() {
        source.commit = Some(repositories::fetch(session, &source, source.revision())?);
    }
    let added = repositories::find(session, &source)?;
    hstore_loader::Repository::ensure_any_recipe(&added)?;
    let default_name = if location == SPACK {
        SPACK
    } else {
        added[0].namespace()
    };
    source.name = name.unwrap_or(default_name).to_owned();

    let mut all = session.config.repositories()?;
    let is_same = |other: &RepositoryConfig| {
        let real = |source: &RepositoryConfig| {
            source
                .path
                .as_ref()
                .and_then(|path| fs_err::canonicalize(path).ok())
        };
        (real(other), other.url()) == (real(&source), source.url())
    };
    let earlier = all
        .iter()
        .position(is_same)
        .map(|position| all.remove(position));
    ensure!(
        all.iter().all(|other| other.name != source.name),
        "there is already a repository `{0}`",
        source.name,
        hint = "`hstore repo remove {0}` makes room for this one",
        source.name
    );
    source.priority = priority_above(&all);
    if let Some(earlier) = earlier {
        (source.name, source.priority) = (earlier.name, earlier.priority);
    }
    all.insert(0, source.clone());

    let recipes = session.open_recipes(repositories::open(session, &all)?)?;
    let counted = super::index(session, &recipes, &added)?;
    save(session, &source)?;
    let pinned = source
        .commit
        .as_deref()
        .map(|commit| format!(" at {}", super::short(commit)));
    session.status(
        "Added",
        format_args!("{}{}: {counted}", source.name, pinned.unwrap_or_default()),
    );
    Ok(())
}

/// Adds a folder that may hold no recipe yet, above all others.
pub(crate) fn register(session: &Session, folder: &Path, name: &str) -> Result<()> {
    let all = session.config.repositories()?;
    let recipes = session.recipes()?;
    ensure!(
        all.iter().all(|other| other.name != name)
            && (recipes.repositories().iter()).all(|other| other.namespace() != name),
        "there is already a repository `{name}`, and {} would be a second",
        folder.display(),
        hint = "name one of your own with `--repo`, in a folder of another name"
    );
    let source = RepositoryConfig {
        name: name.into(),
        path: Some(fs_err::canonicalize(folder)?),
        priority: priority_above(&all),
        ..RepositoryConfig::default()
    };
    save(session, &source)?;
    session.status(
        "Added",
        format_args!("the repository {name}, in {}", folder.display()),
    );
    Ok(())
}

fn priority_above(all: &[RepositoryConfig]) -> i64 {
    let above = all.iter().map(|other| other.priority.saturating_add(1));
    above.max().unwrap_or(0)
}

fn interpret(location: &str, rev: Option<&str>) -> Result<RepositoryConfig> {
    // A folder that git does not manage can be named by a URL too.
    let folder = location
        .strip_prefix("file://")
        .filter(|folder| Path::new(folder).is_dir() && !is_git(Path::new(folder)));
    let mut path = std::path::absolute(expand_tilde(Path::new(folder.unwrap_or(location))))?;
    if location.contains("..") {
        path = fs_err::canonicalize(&path).unwrap_or(path);
    }
    let path: PathBuf = path.components().collect();
    let git = if location == SPACK || location.contains(':') && !path.exists() {
        location.to_owned()
    } else if is_bare(&path) || rev.is_some() {
        path.display().to_string()
    } else {
        return Ok(RepositoryConfig {
            path: Some(path),
            ..RepositoryConfig::default()
        });
    };
    Ok(RepositoryConfig {
        git: Some(git),
        rev: rev.map(str::to_owned),
        ..RepositoryConfig::default()
    })
}

fn is_bare(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

fn is_git(folder: &Path) -> bool {
    is_bare(folder) || folder.join(".git").exists()
}

fn save(session: &Session, source: &RepositoryConfig) -> Result<()> {
    let path = source.path.as_ref().map(|path| path.display().to_string());
    let texts = [
        ("path", &path),
        ("git", &source.git),
        ("rev", &source.rev),
        ("commit", &source.commit),
    ];
    session.config.settings.edit(|document| {
        for (key, text) in texts {
            match text {
                Some(text) => {
                    hstore_config::set(document, &["repos", &source.name, key], text.into())?
                }
                None => {
                    let table = document
                        .get_mut("repos")
                        .and_then(|repos| repos.as_table_like_mut()?.get_mut(&source.name));
                    table.and_then(|table| table.as_table_like_mut()?.remove(key));
                }
            }
        }
        match source.priority {
            0 => Ok(()),
            priority => hstore_config::set(
                document,
                &["repos", &source.name, "priority"],
                priority.into(),
            ),
        }
    })
}
