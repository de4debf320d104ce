//! Repositories that come from git. Each commit gets a folder of its own, which never changes.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Error, files};

/// The folder under `parent` that holds the files of `commit`, once they are fetched.
pub fn checkout_path(parent: &Path, commit: &str) -> PathBuf {
    parent.join(commit)
}

/// Whether `text` is the full name of a commit.
pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64)
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Fetches a branch, tag or commit (by default, the remote's own branch) into `parent`, and returns
/// the commit.
pub fn fetch(url: &str, revision: Option<&str>, parent: &Path) -> Result<String, Error> {
    if let Some(commit) = revision.filter(|it| is_commit(it) && checkout_path(parent, it).is_dir())
    {
        return Ok(commit.to_owned());
    }
    fs_err::create_dir_all(parent)?;
    let objects = tempfile::Builder::new()
        .prefix(".new-")
        .tempdir_in(parent)?;
    let git = Git {
        url,
        dir: objects.path(),
    };
    git.run(&["init", "--bare"])?;
    let commit = git.fetch(revision.unwrap_or("HEAD"))?;
    let checkout = checkout_path(parent, &commit);
    if !checkout.is_dir() {
        files::publish_folder(&checkout, |folder| {
            let tree = format!("--work-tree={}", folder.display());
            git.run(&[&tree, "read-tree", "--reset", "-u", &commit])
                .map(drop)
        })?;
    }
    Ok(commit)
}

/// A scratch repository for fetching from `url`.
struct Git<'a> {
    url: &'a str,
    dir: &'a Path,
}

impl Git<'_> {
    /// One commit is a fraction of the history, but not every server sends it alone, and none
    /// knows an abbreviation.
    fn fetch(&self, revision: &str) -> Result<String, Error> {
        let resolve =
            |name: &str| self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]);
        let fetch = |options: &[&str], what: &[&str]| {
            self.run(
                &[
                    &["fetch", "--quiet", "--no-tags"],
                    options,
                    &["--", self.url],
                    what,
                ]
                .concat(),
            )
        };
        if revision.starts_with(['-', '+']) || revision.contains([':', '*']) {
            return Err(self.error(format!("`{revision}` is not a branch, a tag or a commit")));
        }
        match fetch(&["--depth=1"], &[revision]) {
            Ok(_) => resolve("FETCH_HEAD"),
            Err(_) if revision.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                fetch(
                    &[],
                    &["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"],
                )?;
                resolve(revision).map_err(|_| self.error(format!("it has no commit {revision}")))
            }
            Err(Error::Git { cause, .. }) if cause.contains("shallow") => {
                fetch(&[], &[revision]).and_then(|_| resolve("FETCH_HEAD"))
            }
            Err(error) => Err(error),
        }
    }

    fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = Command::new("git");
        // A repository's address may come from a stranger's project file.
        command
            .env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh")
            .env("GIT_DIR", self.dir)
            .env("LC_ALL", "C");
        for variable in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
            command.env_remove(variable);
        }
        let output = command
            .args(["-c", "core.autocrlf=false"])
            .args(arguments)
            .stdin(Stdio::null())
            .output();
        let output = output.map_err(|error| self.error(format!("cannot run git: {error}")))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let first = complaint
            .lines()
            .find_map(|line| line.strip_prefix("fatal: "));
        Err(self.error(first.unwrap_or(complaint.trim()).to_owned()))
    }

    fn error(&self, cause: String) -> Error {
        Error::Git {
            url: self.url.to_owned(),
            cause,
        }
    }
}
