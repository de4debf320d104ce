//! What git knows of a folder on this machine.

use std::path::{Path, PathBuf};

use super::{Runner, redact};

/// The work tree that a folder lies in.
pub struct WorkTree {
    /// Its top.
    pub top: PathBuf,
    /// The folder's path from there.
    pub within: PathBuf,
    /// The commit that is checked out.
    pub commit: String,
}

impl WorkTree {
    /// The one that holds `folder`, if git knows of any.
    pub fn of(folder: &Path) -> Option<Self> {
        let query = ["rev-parse", "--show-toplevel", "--show-prefix", "HEAD"];
        let answer = Runner::local().run(folder, &query).ok()?;
        let [top, within, commit] = Vec::from_iter(answer.lines()).try_into().ok()?;
        Some(Self {
            top: top.into(),
            within: Path::new(within).components().collect(),
            commit: commit.into(),
        })
    }

    /// Whether the folder is in the commit, and is as the commit has it.
    pub fn is_committed(&self) -> bool {
        let git = |arguments| Runner::local().run(&self.top.join(&self.within), arguments);
        let status = ["--no-optional-locks", "status", "--porcelain", "."];
        git(&["rev-parse", "--verify", "HEAD:./"][..]).is_ok()
            && git(&status[..]).is_ok_and(|changes| changes.is_empty())
    }

    /// The address that it was cloned from, without any login.
    pub fn origin(&self) -> Option<String> {
        let url = Runner::local().run(&self.top, &["config", "remote.origin.url"]);
        url.ok().map(|url| redact(&url))
    }
}
