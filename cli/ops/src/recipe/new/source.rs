//! Getting the source of a new recipe into a folder where it can be read.

use std::path::{Path, PathBuf};

use hstore_author::Origin;
use hstore_builder::source::{self, Fetched, StageLayout, file_url, git::redact};
use hstore_config::expand_tilde;
use hstore_diagnostic::{Context as _, Result, ensure};
use hstore_loader::{Fetch, Git};
use hstore_store::disk::{self, PendingDir};

use crate::{Event, Session};

pub(super) struct Source {
    pub(super) origin: Origin,
    tree: PathBuf,
    /// Holds what was unpacked, until this is dropped.
    _scratch: Option<PendingDir>,
}

impl Source {
    pub(super) fn open(session: &Session, location: &str) -> Result<Self> {
        let path = expand_tilde(Path::new(
            location.strip_prefix("file://").unwrap_or(location),
        ));
        let is_git = location.trim_end_matches('/').ends_with(".git")
            || location.starts_with("git@")
            || location.starts_with("git://");
        let url = if path.exists() || !location.contains(':') {
            ensure!(
                path.exists(),
                "{location} does not exist",
                hint = "give the URL or the path of an archive, or a folder"
            );
            // The name of a link to an archive may be the only one that shows a version.
            let real = match path
                .parent()
                .zip(path.file_name())
                .filter(|_| path.is_file())
            {
                Some((folder, name)) => {
                    fs_err::canonicalize(Path::new(".").join(folder))?.join(name)
                }
                None => fs_err::canonicalize(&path)?,
            };
            if real.is_dir() && !is_git {
                return Ok(Self {
                    origin: Origin::Folder(file_url(&real)),
                    tree: real,
                    _scratch: None,
                });
            }
            file_url(&real)
        } else {
            ensure!(
                !location.starts_with("http")
                    || location
                        .split('/')
                        .nth(2)
                        .is_none_or(|host| !host.contains('@')),
                "{} holds credentials, which would be written into the recipe",
                redact(location),
                hint = "put them in ~/.netrc"
            );
            session.status("Fetching", redact(location));
            location.to_owned()
        };
        let fetched = if is_git {
            checkout(session, url)
        } else {
            download(session, url)
        };
        let (origin, fetched) =
            fetched.with_context(|| format!("cannot fetch {}", redact(location)))?;
        let scratch = PendingDir::create(session.build_directory()?.join("new-recipe"))?;
        disk::set_mode(scratch.path(), 0o700)?;
        let layout = StageLayout {
            source: Some(fetched),
            ..StageLayout::default()
        };
        let tree = scratch.path().join(layout.write(scratch.path())?.source);
        ensure!(
            disk::names(&tree)?.len() > 1 || !is_page(&tree)?,
            "{} is a web page, and no archive",
            redact(location),
            hint = "give the URL of a release's file, or of a repository with `.git` at its end"
        );
        Ok(Self {
            origin,
            tree,
            _scratch: Some(scratch),
        })
    }

    pub(super) fn tree(&self) -> &Path {
        &self.tree
    }

    pub(super) fn url(&self) -> &str {
        let (Origin::Archive { url, .. } | Origin::Git(url, _) | Origin::Folder(url)) =
            &self.origin;
        url
    }
}

fn download(session: &Session, url: String) -> Result<(Origin, Fetched)> {
    let (fetched, checksum) = session.sources()?.fetch_unlisted(&url)?;
    Ok((
        Origin::Archive {
            url,
            sha256: checksum.to_string(),
            is_pattern: true,
        },
        fetched,
    ))
}

fn checkout(session: &Session, url: String) -> Result<(Origin, Fetched)> {
    let (sources, report) = (session.sources()?, |event| {
        session.report(Event::Source(event))
    });
    let name = hstore_author::names::in_url(&url).0.unwrap_or_default();
    let head = source::Source {
        package: name.clone(),
        name,
        version: String::new(),
        fetch: Fetch::Git(Git {
            url: url.clone(),
            ..Git::default()
        }),
        manual: None,
    };
    let pinned = sources.pin(&head, &report)?;
    let commit = pinned.identity().unwrap_or_default().to_owned();
    Ok((Origin::Git(url, commit), sources.fetch(&pinned, &report)?))
}

/// Whether the one file in `tree` is HTML.
fn is_page(tree: &Path) -> Result<bool> {
    let file = disk::names(tree)?.pop().map(|name| tree.join(name));
    let small = file.filter(|it| {
        fs_err::symlink_metadata(it).is_ok_and(|it| it.is_file() && it.len() < 8 << 20)
    });
    let bytes = small.map(fs_err::read).transpose()?.unwrap_or_default();
    let start = bytes.trim_ascii_start().to_ascii_lowercase();
    Ok(start.starts_with(b"<!doctype html") || start.starts_with(b"<html"))
}
