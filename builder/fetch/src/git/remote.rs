//! The repository of a source: which commit a branch or tag is at, and that commit as an archive.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use hstore_loader::{Git, Submodules};
use hstore_store::transport::Network;
use walkdir::WalkDir;

use super::{Reach, Runner};
use crate::names;
use crate::tool::{self, ToolError};

/// The repository that a recipe names.
pub(crate) struct Remote<'a> {
    git: &'a Git,
    runner: Runner,
}

impl<'a> Remote<'a> {
    /// With `local_only`, submodules on other machines are out of bounds too.
    pub(crate) fn new(
        git: &'a Git,
        network: &Network,
        local_only: bool,
    ) -> Result<Self, ToolError> {
        let reach = if local_only {
            Reach::ThisMachine
        } else if names::local_path(&git.url).is_some() {
            Reach::Anywhere
        } else {
            // A repository from elsewhere may not name this machine's as submodules.
            Reach::Servers
        };
        let runner = Runner::new(network, reach)?;
        Ok(Self { git, runner })
    }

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
            self.runner
                .command(Path::new("/"))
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
        let git = |arguments: &[&str]| self.runner.run(scratch, arguments);
        git(&["init", "--quiet", "--template="])?;
        git(&["remote", "add", "--", "origin", &self.git.url])?;
        // `git describe` wants the tag's own object. Recipes call a tag a branch now and then.
        let tag = self.git.tag.as_ref().or(self.git.branch.as_ref());
        let tag = tag.map(|name| format!("refs/tags/{name}"));
        let fetch_alone =
            |what: &str| git(&["fetch", "--quiet", "--depth=1", "origin", what]).is_ok();
        let commit_of =
            |name: &str| git(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]).ok();
        let with_tag =
            |tag: &String| fetch_alone(&format!("+{tag}:{tag}")) && commit_of(commit).is_some();
        // Not every server hands out a single commit, and none does by a shortened name.
        let is_fetched =
            !self.git.full_history && (tag.as_ref().is_some_and(with_tag) || fetch_alone(commit));
        if !is_fetched {
            let mut everything = vec!["fetch", "--quiet", "--tags", "origin"];
            if scratch.join(".git/shallow").exists() {
                everything.push("--unshallow");
            }
            git(&everything)?;
        }
        git(&[
            "checkout",
            "--quiet",
            "--detach",
            &format!("{commit}^{{commit}}"),
        ])
        .map_err(|_| ToolError::Failed(format!("it has no commit {commit}")))?;
        // The tag may have moved or gone since the commit was locked.
        if let Some(tag) = &tag
            && self.git.tag.is_some()
            && commit_of(tag) != commit_of("HEAD")
        {
            git(&["update-ref", tag, "HEAD"])?;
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
            tool::run(self.runner.command(scratch).args(update).args(submodules))?;
        }
        Ok(pack(scratch, names::repository_name(self.git), output)?)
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
