//! Sources that are revisions of a repository.

use std::io::BufWriter;
use std::path::PathBuf;

use hstore_diagnostic::diagnostic;
use hstore_loader::{Archive, Fetch, Git};
use hstore_store::disk::{self, PendingDir, PendingFile};

use crate::attempts::Attempts;
use crate::git::{self, Remote};
use crate::tool::ToolError;
use crate::{Event, FetchError, Fetched, Report, Source, Sources, names};

/// A mirror's file that names a commit holds one line.
const COMMIT_FILE_LIMIT: u64 = 128;

impl Sources {
    pub(crate) fn has_revision(&self, source: &Source, git: &Git, report: Report<'_>) -> bool {
        let in_mirror = |key: String| self.mirrors.iter().any(|mirror| mirror.has(&key, report));
        match &git.commit {
            _ if is_here(git) => true,
            Some(commit) => {
                self.commit_path(git, commit).is_file()
                    || names::by_commit(git, commit).into_iter().any(in_mirror)
            }
            None => {
                self.last_commit(git).is_some()
                    || in_mirror(names::by_reference(git))
                    || self.has_snapshot(source, report)
            }
        }
    }

    pub(crate) fn pin_revision(
        &self,
        source: &Source,
        git: &Git,
        report: Report<'_>,
    ) -> Result<Fetch, FetchError> {
        let at = |commit| {
            Fetch::Git(Git {
                commit: Some(commit),
                ..git.clone()
            })
        };
        if is_here(git) || !self.is_mirrors_only() {
            return self.resolve(source, git).map(at);
        }
        if let Some(commit) = self.mirrored_commit(git).or_else(|| self.last_commit(git)) {
            return Ok(at(commit));
        }
        let nowhere = || FetchError::Undelivered {
            what: source.title(),
            failures: Vec::new(),
        };
        self.pin_snapshot(source, report)?.ok_or_else(nowhere)
    }

    fn resolve(&self, source: &Source, git: &Git) -> Result<String, FetchError> {
        let what = source.title();
        let commit = match self.remote(git).resolve() {
            Ok(Some(commit)) => commit,
            Ok(None) => {
                return Err(FetchError::NoSuchReference {
                    what,
                    url: shown(git),
                    reference: names::reference(git),
                });
            }
            Err(error) => {
                return Err(FetchError::Unreachable {
                    what,
                    failures: vec![diagnostic!("{}: {error}", shown(git))],
                });
            }
        };
        if !is_here(git) {
            disk::write(self.reference_path(git), &commit)?;
        }
        Ok(commit)
    }

    /// Where the branch stood when it was last asked for, if that commit is in the cache.
    fn last_commit(&self, git: &Git) -> Option<String> {
        let commit = fs_err::read_to_string(self.reference_path(git)).ok()?;
        self.commit_path(git, &commit).is_file().then_some(commit)
    }

    fn mirrored_commit(&self, git: &Git) -> Option<String> {
        self.mirrors.iter().find_map(|mirror| {
            let line = mirror
                .get(&names::by_reference(git))
                .ok()??
                .into_bytes(COMMIT_FILE_LIMIT)
                .ok()?;
            String::from_utf8(line.trim_ascii().to_vec())
                .ok()
                .filter(|text| git::is_commit(text))
        })
    }

    pub(crate) fn has_snapshot(&self, source: &Source, report: Report<'_>) -> bool {
        self.mirrors
            .iter()
            .any(|mirror| mirror.has(&names::snapshot(source), report))
    }

    /// Spack's mirrors keep a branch, or a revision of svn or hg, as an archive that names no
    /// commit. It is pinned by its checksum.
    pub(crate) fn pin_snapshot(
        &self,
        source: &Source,
        report: Report<'_>,
    ) -> Result<Option<Fetch>, FetchError> {
        let key = names::snapshot(source);
        let Some(mirror) = self.mirrors.iter().find(|mirror| mirror.has(&key, report)) else {
            return Ok(None);
        };
        let checksum = mirror
            .get(&key)?
            .map(|download| self.import_download(download))
            .transpose()?;
        Ok(checksum.map(|checksum| {
            let extension = Some("tar.gz".into());
            Fetch::Archive(Archive {
                urls: Vec::new(),
                checksum: Some(checksum),
                expand: true,
                extension,
            })
        }))
    }

    pub(crate) fn fetch_commit(
        &self,
        source: &Source,
        git: &Git,
        commit: &str,
        report: Report<'_>,
    ) -> Result<Fetched, FetchError> {
        if !git::is_commit(commit) {
            let reason = format!("`{commit}` is not the name of a commit");
            return Err(FetchError::Unsupported {
                what: source.title(),
                reason,
            });
        }
        let path = self.commit_path(git, commit);
        let mut attempts = Attempts::new(source, &path, None, report);
        // git checks a commit against its name, which nobody can do for a mirror's archive.
        let is_found = path.is_file()
            || is_here(git) && self.clone_commit(source, git, commit, &mut attempts, report)?
            || self.mirrored(&names::by_commit(git, commit), &mut attempts)?
            || !is_here(git)
                && !self.is_mirrors_only()
                && self.clone_commit(source, git, commit, &mut attempts, report)?;
        if !is_found {
            return Err(attempts.give_up(self.is_mirrors_only()));
        }
        Ok(Fetched::Checkout {
            path,
            name: names::repository_name(git).to_owned(),
        })
    }

    fn mirrored(&self, keys: &[String], attempts: &mut Attempts<'_>) -> Result<bool, FetchError> {
        for mirror in &self.mirrors {
            for key in keys {
                if attempts.take(mirror.get(key))? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn clone_commit(
        &self,
        source: &Source,
        git: &Git,
        commit: &str,
        attempts: &mut Attempts<'_>,
        report: Report<'_>,
    ) -> Result<bool, FetchError> {
        report(Event::Started {
            source: source.title(),
            address: shown(git),
            size: None,
        });
        let path = self.commit_path(git, commit);
        path.parent().map(disk::remove_abandoned).transpose()?;
        let scratch = PendingDir::create(&path)?;
        let mut file = PendingFile::create(&path)?;
        match self
            .remote(git)
            .export(commit, scratch.path(), BufWriter::new(&mut file))
        {
            Ok(()) => file.commit()?,
            Err(ToolError::Io(error)) => return Err(error.into()),
            Err(error) => {
                attempts.note(format!("{}: {error}", shown(git)));
                return Ok(false);
            }
        }
        attempts.succeed();
        Ok(true)
    }

    fn remote<'a>(&'a self, git: &'a Git) -> Remote<'a> {
        Remote {
            git,
            network: &self.network,
            local_only: self.is_mirrors_only(),
        }
    }

    fn commit_path(&self, git: &Git, commit: &str) -> PathBuf {
        let name = names::digest(&format!(
            "{} {commit} {:?} {:?} {}",
            git.url, git.tag, git.submodules, git.full_history
        ));
        self.directory.join("commits").join(name)
    }

    fn reference_path(&self, git: &Git) -> PathBuf {
        let name = names::digest(&format!("{} {}", git.url, names::reference(git)));
        self.directory.join("references").join(name)
    }
}

fn is_here(git: &Git) -> bool {
    names::local_path(&git.url).is_some_and(|path| path.exists())
}

/// The repository's address without any login in it.
fn shown(git: &Git) -> String {
    match url::Url::parse(&git.url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            hstore_store::transport::redact(&url)
        }
        _ => git.url.clone(),
    }
}
