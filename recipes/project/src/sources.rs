//! Where a project's recipes and sources come from: `repos`, `mirrors` and `develop`.

use std::path::PathBuf;

use hstore_spec::{Name, Spec};

use crate::document::{Entry, Value};
use crate::error::{Position, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::Scope;

/// The name of Spack's own repository, whose entry needs no URL.
const BUILTIN: &str = "builtin";
/// Where that repository was, under `$spack`, before it had a home of its own.
const OLD_BUILTIN_PATHS: [&str; 2] = [
    "var/spack/repos/builtin",
    "var/spack/repos/spack_repo/builtin",
];

/// A repository of recipes that a project names.
#[derive(Debug, Clone)]
pub struct Repository {
    /// Its key, or for an item of a list the name of its folder.
    pub name: String,
    /// Where it is.
    pub source: RepositorySource,
    /// Where it is declared.
    pub place: Position,
}

/// Where a repository is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RepositorySource {
    /// A local folder.
    Path(PathBuf),
    /// A git repository.
    Git {
        /// Its URL. With none, it is Spack's own.
        url: Option<String>,
        /// What to check out.
        reference: Option<GitRef>,
        /// The repositories inside it, if its index does not list them.
        paths: Vec<PathBuf>,
    },
}

/// What a git repository is pinned to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GitRef {
    /// A commit, which may be abbreviated.
    Commit(String),
    /// A tag.
    Tag(String),
    /// A branch.
    Branch(String),
}

/// A package that is built from a local tree.
#[derive(Debug, Clone)]
pub struct Develop {
    /// The package.
    pub name: Name,
    /// What the tree is taken to be.
    pub spec: Spec,
    /// The tree.
    pub path: PathBuf,
    /// Where it is declared.
    pub place: Position,
}

/// Reads a map by name, or the list of paths that came before it. The first has precedence.
pub(crate) fn repositories(
    section: &Value,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<Repository>> {
    if !section.is_map() {
        return section.each(|item| {
            let source = folder(item, scope)?;
            let name = match &source {
                RepositorySource::Path(path) => path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                RepositorySource::Git { .. } => BUILTIN.to_owned(),
            };
            Ok(Repository {
                name,
                source,
                place: item.place.clone(),
            })
        });
    }
    let repository = |entry: &Entry| {
        let source = match entry.value.get("path") {
            Some(path) => folder(path, scope)?,
            None if entry.value.is_map() => git(entry, scope, ignored_keys)?,
            None => folder(&entry.value, scope)?,
        };
        Ok(Repository {
            name: entry.key.clone(),
            source,
            place: entry.place.clone(),
        })
    };
    section.entries()?.iter().map(repository).collect()
}

fn folder(value: &Value, scope: Scope<'_>) -> Result<RepositorySource> {
    let path = scope.path(value)?;
    if !path.exists() && OLD_BUILTIN_PATHS.iter().any(|old| path.ends_with(old)) {
        return Ok(RepositorySource::Git {
            url: None,
            reference: None,
            paths: Vec::new(),
        });
    }
    Ok(RepositorySource::Path(path))
}

fn git(
    entry: &Entry,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<RepositorySource> {
    let mut fields = entry.value.fields()?;
    let url = fields.read("git", |url| scope.location(url))?;
    if url.is_none() && entry.key != BUILTIN {
        return Err(entry.place.error(format_args!(
            "the repository `{}` needs `git` or `path`",
            entry.key
        )));
    }
    let mut text = |key| fields.read(key, Value::string);
    let (commit, tag, branch) = (text("commit")?, text("tag")?, text("branch")?);
    let reference = commit
        .map(GitRef::Commit)
        .or(tag.map(GitRef::Tag))
        .or(branch.map(GitRef::Branch));
    let paths = fields.list("paths", |path| path.text().map(PathBuf::from))?;
    ignored_keys.ignore_rest(&format!("repos.{}", entry.key), fields);
    Ok(RepositorySource::Git {
        url,
        reference,
        paths,
    })
}

/// Reads the names and URLs of mirrors. Only sources are taken from them, and those by checksum.
pub(crate) fn mirrors(
    section: &[Entry],
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<(String, String)>> {
    let mut mirrors = Vec::new();
    for Entry { key, value, .. } in section {
        let fetch = value.get("fetch").unwrap_or(value);
        let url = [fetch.get("url"), Some(fetch), value.get("url")]
            .into_iter()
            .flatten()
            .find(|url| url.as_text().is_some());
        // A project may not say where entries are sent.
        if value.get("autopush").and_then(Value::as_flag) == Some(true) {
            ignored_keys.ignore(format_args!("mirrors.{key}.autopush"));
        }
        let has_sources = value.get("source").and_then(Value::as_flag) != Some(false);
        let url = if has_sources { url } else { None };
        match url.map(|url| scope.location(url)).transpose()? {
            Some(url)
                if ["/", "http://", "https://", "s3://", "apt:"]
                    .iter()
                    .any(|start| url.starts_with(start)) =>
            {
                mirrors.push((key.clone(), url));
            }
            _ => ignored_keys.ignore(format_args!("mirrors.{key}")),
        }
    }
    Ok(mirrors)
}

pub(crate) fn develop(entry: &Entry, scope: Scope<'_>) -> Result<Develop> {
    let mut fields = entry.value.fields()?;
    let mut spec = fields.read("spec", Value::spec)?.unwrap_or_default();
    spec.constrain(&Spec::named(&entry.key))
        .map_err(|error| entry.place.error(error))?;
    let path = match fields.take("path") {
        Some(path) => scope.path(path)?,
        None => scope.resolve(&format!("$env/{}", entry.key), &entry.value)?,
    };
    fields.finish("`spec` and `path`")?;
    Ok(Develop {
        name: Name::from(&entry.key),
        spec,
        path,
        place: entry.place.clone(),
    })
}
