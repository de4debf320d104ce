//! Fetches what a project includes from a URL or from git.

use std::path::{Path, PathBuf};

use hstore_builder::source::{Source, git};
use hstore_config::RepositoryConfig;
use hstore_diagnostic::{Error, Result, diagnostic};
use hstore_loader::{Archive, Checksum};
use hstore_project::{Remote, lock::Lock};
use hstore_store::disk;

use super::{Session, repositories};
use crate::Event;

impl Session {
    /// The file or folder of an include, and its checksum or commit. A branch or a tag stays at the
    /// commit that `lock` holds for it.
    pub(crate) fn fetch_include(
        &self,
        remote: Remote<'_>,
        lock: Option<&Path>,
    ) -> Result<(PathBuf, String)> {
        match remote {
            Remote::File { url, sha256 } => Ok((self.fetch_file(url, sha256)?, sha256.to_owned())),
            Remote::Git {
                url,
                revision,
                source,
            } => {
                let lock = lock.map(Lock::read).transpose()?.flatten();
                let mut pins = lock.iter().flat_map(|lock| &lock.includes);
                let pinned = pins
                    .find(|include| include.source == source && git::is_full_commit(&include.pin));
                let commit =
                    self.fetch_commit(url, pinned.map_or(revision, |include| &include.pin))?;
                Ok((repositories::checkouts(self).path(&commit), commit))
            }
        }
    }

    fn fetch_commit(&self, url: &str, revision: &str) -> Result<String> {
        if git::is_full_commit(revision) && repositories::checkouts(self).path(revision).is_dir() {
            return Ok(revision.to_owned());
        }
        let repository = RepositoryConfig {
            git: Some(url.to_owned()),
            ..RepositoryConfig::default()
        };
        repositories::fetch(self, &repository, Some(revision))
    }

    /// It is sought like a source: in the source cache, in each mirror, and then at its URL.
    fn fetch_file(&self, url: &str, sha256: &str) -> Result<PathBuf> {
        let plain = url.split(['?', '#']).next().unwrap_or_default();
        let name = plain.rsplit('/').next().unwrap_or_default();
        let checksum: Checksum = sha256.parse().map_err(Error::foreign)?;
        let source = Source::of_settings(Archive {
            urls: vec![url.to_owned()],
            checksum: Some(checksum),
            expand: false,
            extension: None,
        });
        let fetched = self
            .include_sources()?
            .fetch(&source, &|event| self.report(Event::Source(event)));
        let fetched = fetched.map_err(|error| match self.config.offline {
            true => diagnostic!(
                "it is in no mirror, and `offline` is set",
                hint = "put the file in a mirror, as {}",
                format!("_source-cache/archive/{}/{sha256}", &sha256[..2])
            )
            .into(),
            false => Error::from(error),
        })?;
        // The name's ending tells the format, and the name is what messages call the file.
        let name = if name.contains('.') && !name.starts_with('.') {
            name
        } else {
            "settings.yaml"
        };
        let path = self.home().join("includes").join(sha256).join(name);
        let bytes = hstore_project::read_settings(fetched.path())?;
        if !fs_err::read_to_string(&path).is_ok_and(|held| held == bytes) {
            disk::create_dir_all(path.parent().expect("it is in a folder"))?;
            disk::write(&path, bytes.as_bytes())?;
        }
        Ok(path)
    }
}
