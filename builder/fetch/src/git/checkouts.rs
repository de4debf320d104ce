//! Recipe repositories that come from git. Each commit gets a folder, which never changes.

use std::io;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints};
use hstore_store::disk::{self, PendingDir};
use hstore_store::format::Digest;
use hstore_store::transport::Network;

use super::{Reach, Runner, is_commit, is_full_commit};
use crate::tool::ToolError;

/// Why a repository could not be fetched.
#[derive(Debug, thiserror::Error)]
#[error("cannot fetch {url}: {cause}")]
pub struct CheckoutError {
    url: String,
    cause: ToolError,
}

impl Hint for CheckoutError {
    fn hints(&self) -> Vec<String> {
        let url = &self.url;
        hints!["`git ls-remote {url}` shows whether it can be reached, and its branches and tags"]
    }
}

/// A directory of checkouts.
pub struct Checkouts(PathBuf);

impl Checkouts {
    /// Touches nothing yet.
    pub fn at(directory: PathBuf) -> Self {
        Self(directory)
    }

    /// The folder that holds the files of `commit`, once they are fetched.
    pub fn path(&self, commit: &str) -> PathBuf {
        self.0.join(commit)
    }

    /// Fetches a branch, tag or commit (by default, the remote's own branch), and returns the commit.
    pub fn fetch(
        &self,
        url: &str,
        revision: Option<&str>,
        network: &Network,
    ) -> Result<String, CheckoutError> {
        let revision = revision.unwrap_or("HEAD");
        if is_full_commit(revision) && self.path(revision).is_dir() {
            return Ok(revision.to_owned());
        }
        self.fetch_again(url, revision, network)
    }

    /// The same even if the commit is there. Its folder is replaced if that is damaged.
    pub fn fetch_again(
        &self,
        url: &str,
        revision: &str,
        network: &Network,
    ) -> Result<String, CheckoutError> {
        self.check_out(url, revision, network)
            .map_err(|cause| CheckoutError {
                url: super::redact(url),
                cause,
            })
    }

    /// The commits whose folders no longer have the files that were fetched, by name and size.
    pub fn damaged(&self) -> io::Result<Vec<String>> {
        let mut damaged = Vec::new();
        for name in disk::names(&self.0)? {
            if is_full_commit(&name) && self.is_damaged(&name)? {
                damaged.push(name);
            }
        }
        Ok(damaged)
    }

    fn is_damaged(&self, commit: &str) -> io::Result<bool> {
        let noted = fs_err::read_to_string(self.stamp_file(commit)).unwrap_or_default();
        let Ok(noted) = noted.parse::<Digest>() else {
            return Ok(false);
        };
        Ok(noted != stamp(&self.path(commit))?)
    }

    fn stamp_file(&self, commit: &str) -> PathBuf {
        self.path(commit).with_extension("stamp")
    }

    fn check_out(&self, url: &str, revision: &str, network: &Network) -> Result<String, ToolError> {
        if revision.starts_with(['-', '+']) || revision.contains([':', '*']) {
            let cause = format!("`{revision}` is not a branch, a tag or a commit");
            return Err(ToolError::Failed(cause));
        }
        let runner = Runner::new(network, Reach::Anywhere)?.with_prompts();
        disk::remove_abandoned(&self.0)?;
        let objects = PendingDir::create(self.0.join("objects"))?;
        // git stays in our own directory, from which a relative `url` starts.
        let git_dir = format!("--git-dir={}", objects.path().display());
        let git =
            |arguments: &[&str]| runner.run(Path::new("."), &[&[&*git_dir], arguments].concat());
        git(&["init", "--quiet", "--bare", "--template="])?;

        let fetch =
            |arguments: &[&str]| git(&[&["fetch", "--quiet", "--no-tags"], arguments].concat());
        let resolve = |name: &str| git(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]);
        // One commit is a fraction of the history, but not every server sends it alone, and none
        // knows an abbreviation.
        let commit = if fetch(&["--depth=1", "--", url, revision]).is_ok() {
            resolve("FETCH_HEAD")?
        } else if is_commit(revision) {
            fetch(&[
                "--",
                url,
                "refs/heads/*:refs/heads/*",
                "refs/tags/*:refs/tags/*",
            ])?;
            resolve(revision)
                .map_err(|_| ToolError::Failed(format!("it has no commit {revision}")))?
        } else {
            fetch(&["--", url, revision])?;
            resolve("FETCH_HEAD")?
        };

        let is_there = self.path(&commit).is_dir();
        if !is_there || self.is_damaged(&commit)? {
            let checkout = PendingDir::create(self.path(&commit))?;
            let tree = format!("--work-tree={}", checkout.path().display());
            git(&[&tree, "read-tree", "--reset", "-u", &commit])?;
            disk::inherit_throughout(checkout.path())?;
            let stamp = stamp(checkout.path())?.to_string();
            disk::write_unflushed(self.stamp_file(&commit), stamp)?;
            match is_there {
                true => checkout.replace()?,
                false => drop(checkout.commit()?),
            }
        }
        Ok(commit)
    }
}

/// The digest of the names and sizes of the files in a tree.
fn stamp(tree: &Path) -> io::Result<Digest> {
    let mut bytes = Vec::new();
    for (path, found) in disk::list_tree(tree)? {
        // A Python of the user's may have imported from it.
        if !found.is_dir() && !path.iter().any(|part| part == "__pycache__") {
            bytes.extend(path.as_os_str().as_encoded_bytes());
            bytes.push(0);
            bytes.extend(found.len().to_le_bytes());
        }
    }
    Ok(Digest::of(bytes))
}
