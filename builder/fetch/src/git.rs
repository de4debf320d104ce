//! Asking git for commits.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use hstore_loader::{Git, Submodules};
use hstore_store::transport::Network;
use walkdir::WalkDir;

use crate::names;
use crate::tool::{self, ToolError};

/// The user's own settings still give proxies and logins. These would change the files of a
/// checkout, run programs, or wait for ever.
const FIXED_SETTINGS: [&str; 8] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.attributesFile=/dev/null",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

pub(crate) fn command_in(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(directory)
        .env("GIT_TERMINAL_PROMPT", "0");
    // hstore may itself be running in a hook of another repository.
    for variable in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
    ] {
        command.env_remove(variable);
    }
    command.args(FIXED_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command
}

/// Whether a text is a commit's name, in full or cut short.
pub(crate) fn is_commit(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The repository that a recipe names.
pub(crate) struct Remote<'a> {
    pub(crate) git: &'a Git,
    pub(crate) network: &'a Network,
    /// Whether submodules on other machines are out of bounds.
    pub(crate) local_only: bool,
}

impl Remote<'_> {
    /// The commit of the recipe's tag or branch, if the repository has that.
    pub(crate) fn resolve(&self) -> Result<Option<String>, ToolError> {
        let reference = names::reference(self.git);
        // Recipes call a tag a branch now and then, and `git clone` lets them.
        let other = self
            .git
            .branch
            .as_ref()
            .map_or_else(|| reference.clone(), |name| format!("refs/tags/{name}"));
        // An annotated tag names its commit on a second line.
        let wanted = [
            format!("{reference}^{{}}"),
            reference,
            format!("{other}^{{}}"),
            other,
        ];
        let listing = tool::run(
            self.command(Path::new("/"))
                .args(["ls-remote", "--", &self.git.url])
                .args(&wanted),
        )?;
        let rows: Vec<_> = listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .collect();
        let row = wanted
            .iter()
            .find_map(|name| rows.iter().find(|row| row.1 == name));
        Ok(row.map(|row| row.0.to_owned()))
    }

    /// Checks a commit out in an empty directory, and writes it as a `.tar.gz`.
    pub(crate) fn export(
        &self,
        commit: &str,
        scratch: &Path,
        output: impl Write,
    ) -> Result<(), ToolError> {
        let git = |arguments: &[&str]| tool::run(self.command(scratch).args(arguments));
        git(&["init", "--quiet", "--template="])?;
        git(&["remote", "add", "--", "origin", &self.git.url])?;
        // Not every server hands out a single commit, and none does by a shortened name.
        if self.git.full_history
            || git(&["fetch", "--quiet", "--depth=1", "origin", commit]).is_err()
        {
            git(&["fetch", "--quiet", "--tags", "origin"])?;
        }
        git(&[
            "checkout",
            "--quiet",
            "--detach",
            &format!("{commit}^{{commit}}"),
        ])
        .map_err(|_| ToolError::Failed(format!("it has no commit {commit}")))?;
        if let Some(tag) = &self.git.tag {
            git(&["update-ref", &format!("refs/tags/{tag}"), "HEAD"])?;
        }
        let submodules = match &self.git.submodules {
            Submodules::None => &[][..],
            Submodules::All => &[".".to_owned()],
            Submodules::Only(paths) => paths,
        };
        if !submodules.is_empty() {
            let update = [
                "submodule",
                "--quiet",
                "update",
                "--init",
                "--recursive",
                "--",
            ];
            tool::run(self.command(scratch).args(update).args(submodules))?;
        }
        Ok(pack(scratch, names::repository_name(self.git), output)?)
    }

    fn command(&self, directory: &Path) -> Command {
        let mut command = command_in(directory);
        // A repository from elsewhere may not name this machine's as submodules.
        let is_local = names::local_path(&self.git.url).is_some();
        let protocols = match (self.local_only, is_local) {
            (true, _) => "file",
            (false, true) => "file:git:http:https:ssh",
            (false, false) => "git:http:https:ssh",
        };
        command.env("GIT_ALLOW_PROTOCOL", protocols);
        command.envs(self.network.ca_file().map(|file| ("GIT_SSL_CAINFO", file)));
        command
    }
}

/// `.git` goes with it, since builds ask git for their own version.
fn pack(checkout: &Path, name: &str, output: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(output, Compression::fast()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    for item in WalkDir::new(checkout).sort_by_file_name() {
        let item = item?;
        let inner = item
            .path()
            .strip_prefix(checkout)
            .expect("a walk stays below its root");
        archive.append_path_with_name(item.path(), Path::new(name).join(inner))?;
    }
    archive.into_inner()?.finish()?.flush()
}
