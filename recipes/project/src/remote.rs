//! Settings that a project includes from a URL or from git.

use std::path::{Component, Path, PathBuf};

use hstore_diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::document::Value;
use crate::error::{Error, Result};
use crate::interpolation::Scope;

/// What an `include` asks for.
#[derive(Debug, Clone, Copy)]
pub enum Remote<'a> {
    /// One file.
    File {
        /// Where it is.
        url: &'a str,
        /// Its checksum, in lower case.
        sha256: &'a str,
    },
    /// A repository.
    Git {
        /// Where it is.
        url: &'a str,
        /// The branch, tag or commit.
        revision: &'a str,
        /// What a lock calls it.
        source: &'a str,
    },
}

/// Brings what is asked for to this machine. Returns its file or folder, and its checksum or commit.
pub type Fetch<'a> = dyn Fn(Remote<'_>) -> std::result::Result<(PathBuf, String), Diagnostic> + 'a;

/// An include from elsewhere, as a lock holds it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedInclude {
    /// Its URL as it is written, less any password or query. For git, ` at ` and the revision follow.
    pub source: String,
    /// Its checksum or commit.
    pub pin: String,
}

/// Fetches the file at `url`.
pub(crate) fn file(
    item: &Value,
    url: &str,
    scope: Scope<'_>,
) -> Result<(Vec<PathBuf>, PinnedInclude)> {
    let source = public(item.get("path").unwrap_or(item).text()?);
    let sha256 = item.get("sha256").ok_or_else(|| {
        item.error(format_args!("including `{source}` needs its `sha256`"))
            .hint("write the item as `path:`, with `sha256:` beside it")
    })?;
    let digits = sha256.text()?.to_ascii_lowercase();
    if digits.len() != 64 || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(sha256.expected("64 hexadecimal digits"));
    }
    let remote = Remote::File {
        url,
        sha256: &digits,
    };
    let (path, pin) =
        (scope.interpolation.fetch)(remote).map_err(|cause| failure(item, &source, cause))?;
    Ok((vec![path], PinnedInclude { source, pin }))
}

/// Fetches the repository at `git`, and returns the `paths` in it. They may not exist.
pub(crate) fn repository(
    item: &Value,
    git: &Value,
    scope: Scope<'_>,
) -> Result<(Vec<PathBuf>, PinnedInclude)> {
    let revision = ["commit", "tag", "branch"]
        .into_iter()
        .find_map(|key| item.get(key));
    let revision = revision
        .ok_or_else(|| item.error("an include from git needs a `branch`, a `tag` or a `commit`"))?
        .text()?;
    let paths = item
        .get("paths")
        .filter(|paths| !paths.is_empty())
        .ok_or_else(|| {
            item.error("an include from git needs `paths`")
                .hint("list the files or folders of settings in it; `.` is its top")
        })?;
    let source = format!("{} at {revision}", public(git.text()?));
    let remote = Remote::Git {
        url: &scope.location(git)?,
        revision,
        source: &source,
    };
    let (folder, pin) =
        (scope.interpolation.fetch)(remote).map_err(|cause| failure(item, &source, cause))?;
    let paths = paths.each(|path| {
        let written = scope.expand(path.text()?);
        inside(&folder, Path::new(&written))
            .ok_or_else(|| path.error(format_args!("`{written}` leads out of the repository")))
    })?;
    Ok((paths, PinnedInclude { source, pin }))
}

/// `path` in `folder`, unless it or a link leads out, to what no commit pins.
fn inside(folder: &Path, path: &Path) -> Option<PathBuf> {
    let is_plain = path
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let whole = folder.join(path);
    let escapes = match (fs_err::canonicalize(&whole), fs_err::canonicalize(folder)) {
        (Ok(real), Ok(folder)) => !real.starts_with(folder),
        _ => false,
    };
    (is_plain && !escapes).then_some(whole)
}

/// A URL without the parts that may hold a secret.
fn public(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

fn failure(item: &Value, source: &str, cause: Diagnostic) -> Error {
    let error = item.error(format_args!("cannot include `{source}`: {cause}"));
    cause.hints.into_iter().fold(error, Error::hint)
}
