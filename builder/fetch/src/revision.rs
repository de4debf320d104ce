//! Sources that are revisions of a repository.

use std::io::BufWriter;
use std::path::PathBuf;

use hstore_diagnostic::diagnostic;
use hstore_loader::{Archive, Fetch, Git, Submodules};
use hstore_store::disk::{self, PendingDir, PendingFile};

use crate::attempts::{Attempts, is_from_a_server};
use crate::git::{self, Remote};
use crate::tool::ToolError;
use crate::{Event, FetchError, Fetched, Report, Source, Sources, names};

/// A mirror's file that names a commit holds one line.
const COMMIT_FILE_LIMIT: u64 = 128;

impl Sources {
    pub(crate) fn has_revision(&self, source: &Source, git: &Git, report: Report<'_>) -> bool {
        let in_mirror = |key: String| self.mirrors.iter().any(|mirror| mirror.has(&key, report));
        if is_local(git) {
            return true;
        }
        match &git.commit {
            Some(commit) => {
                self.is_cached(git, commit)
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
        if is_local(git) || !self.is_mirrors_only() {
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
        let commit = match self.remote(git).and_then(|remote| remote.resolve()) {
            Ok(Some(commit)) => commit,
            Ok(None) => {
                return Err(FetchError::NoSuchReference {
                    what,
                    url: git::redact(&git.url),
                    reference: names::reference(git),
                });
            }
            Err(error) => {
                let failures = vec![diagnostic!("{}: {error}", git::redact(&git.url))];
                return Err(if self.has_live_server(git) {
                    FetchError::Unavailable { what, failures }
                } else {
                    FetchError::Unreachable { what, failures }
                });
            }
        };
        if !is_local(git) {
            disk::write(self.reference_path(git), &commit)?;
        }
        Ok(commit)
    }

    /// Where the branch stood when it was last asked for, if that commit is in the cache.
    fn last_commit(&self, git: &Git) -> Option<String> {
        let commit = fs_err::read_to_string(self.reference_path(git)).ok()?;
        self.is_cached(git, &commit).then_some(commit)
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
            .map(|download| self.import_download(download, self.restriction(source)))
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
        for cached in [&path, &self.untagged_path(git, commit)] {
            if cached.is_file() && !crate::unpack::is_whole(cached)? {
                disk::remove_file(cached)?;
            }
        }
        let mut attempts = Attempts::new(source, &path, self.restriction(source), None, report);
        // git checks a commit against its name, which nobody can do for a mirror's archive.
        let is_found = path.is_file()
            || is_local(git) && self.clone_commit(source, git, commit, &mut attempts, report)?
            || self.mirrored(&names::by_commit(git, commit), &mut attempts)?
            || !is_local(git)
                && !self.is_mirrors_only()
                && self.clone_commit(source, git, commit, &mut attempts, report)?;
        let path = if is_found {
            path.clone()
        } else if self.untagged_path(git, commit).is_file() {
            self.untagged_path(git, commit)
        } else {
            return Err(attempts.give_up(self.is_mirrors_only()));
        };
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
            address: git::redact(&git.url),
            size: None,
        });
        let path = self.commit_path(git, commit);
        path.parent().map(disk::remove_abandoned).transpose()?;
        let scratch = PendingDir::create(&path)?;
        disk::set_mode(scratch.path(), 0o700)?;
        let mut file = PendingFile::restricted(&path, self.restriction(source))?;
        let output = BufWriter::new(&mut file);
        match self
            .remote(git)
            .and_then(|remote| remote.export(commit, scratch.path(), output))
        {
            Ok(()) => file.commit()?,
            Err(ToolError::Io(error)) => return Err(error.into()),
            Err(error) => {
                attempts.note(format!("{}: {error}", git::redact(&git.url)));
                attempts.was_answered = self.has_live_server(git);
                return Ok(false);
            }
        }
        attempts.succeed();
        Ok(true)
    }

    fn remote<'a>(&self, git: &'a Git) -> Result<Remote<'a>, ToolError> {
        Remote::new(git, &self.network, self.is_mirrors_only())
    }

    /// git fails in the same way for a repository that is gone and for a server that it cannot
    /// reach, so one request of our own tells them apart.
    fn has_live_server(&self, git: &Git) -> bool {
        !self.is_mirrors_only()
            && git.url.starts_with("http")
            && url::Url::parse(&git.url).is_ok_and(|url| is_from_a_server(&self.network.get(&url)))
    }

    /// Where the cache may have a revision: its commit, or that at which its branch last stood.
    pub(crate) fn cached_commits(&self, git: &Git) -> Vec<PathBuf> {
        let commit = git.commit.clone().or_else(|| self.last_commit(git));
        let paths = |commit: &String| {
            [
                self.commit_path(git, commit),
                self.untagged_path(git, commit),
            ]
        };
        commit.iter().flat_map(paths).collect()
    }

    fn is_cached(&self, git: &Git, commit: &str) -> bool {
        self.commit_path(git, commit).is_file() || self.untagged_path(git, commit).is_file()
    }

    fn commit_path(&self, git: &Git, commit: &str) -> PathBuf {
        let path = self.untagged_path(git, commit);
        if git.tag.is_some() {
            path.with_extension("tagged")
        } else {
            path
        }
    }

    /// hstore 0.1.0 kept a tag's commit here too, without the tag's own object. Such an archive
    /// is used only if no better one can be had.
    fn untagged_path(&self, git: &Git, commit: &str) -> PathBuf {
        self.directory.join("commits").join(cache_key(git, commit))
    }

    fn reference_path(&self, git: &Git) -> PathBuf {
        let name = names::digest(&format!("{} {}", git.url, names::reference(git)));
        self.directory.join("references").join(name)
    }
}

fn is_local(git: &Git) -> bool {
    names::local_path(&git.url).is_some_and(|path| path.exists())
}

/// Names a file on disk, so this text may never change.
fn cache_key(git: &Git, commit: &str) -> String {
    let quoted = |text: &String| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let tag = match &git.tag {
        Some(tag) => format!("Some({})", quoted(tag)),
        None => "None".to_owned(),
    };
    let submodules = match &git.submodules {
        Submodules::None => "None".to_owned(),
        Submodules::All => "All".to_owned(),
        Submodules::Only(paths) => {
            let paths: Vec<_> = paths.iter().map(quoted).collect();
            format!("Only([{}])", paths.join(", "))
        }
    };
    let (url, full_history) = (&git.url, git.full_history);
    names::digest(&format!("{url} {commit} {tag} {submodules} {full_history}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_are_cached_under_the_released_names() {
        let git = Git {
            url: "https://a.test/x.git".into(),
            tag: Some("v1".into()),
            submodules: Submodules::Only(vec!["a".into(), "b/c".into()]),
            ..Git::default()
        };
        assert_eq!(
            cache_key(&git, "abcd"),
            names::digest(r#"https://a.test/x.git abcd Some("v1") Only(["a", "b/c"]) false"#)
        );
    }
}
