//! The files through which compilers and R come to use an environment well.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_spec::EnvOp;

use super::Packages;
use super::environment::prepend;
use super::layout::{LinkTree, Node};
use crate::disk::{self, PendingDir};
use crate::format::{MARK_LENGTH, METADATA_DIRECTORY, PADDING};
use crate::{Result, Store};

/// What their folder is called wherever it is, so that one `ld` never runs another.
const FOLDER: &str = "hstore-support";

const R_PROFILE: &str = "R_PROFILE";
const R_PROFILE_FILE: &str = "Rprofile";

fn files() -> LinkTree {
    let mark = &PADDING[PADDING.len() - MARK_LENGTH..];
    let linker = include_str!("../../support/ld").replace("@STORE_MARK@", mark);
    let r_profile = include_str!("../../support/Rprofile");
    let files = [
        ("ld".into(), Node::program(linker)),
        (R_PROFILE_FILE.into(), Node::text(r_profile)),
    ];
    LinkTree(files.into())
}

/// Where a view has them.
pub(super) fn folder_in(view: &Path) -> PathBuf {
    view.join(METADATA_DIRECTORY).join(FOLDER)
}

pub(super) fn add_to(layout: &mut LinkTree) -> Result<()> {
    layout.insert(&folder_in(Path::new("")), Node::Directory(files()))
}

impl Store {
    /// A copy in the home, for packages that are used where they lie. A job that is submitted from
    /// a shell inherits its path, so it outlives the command.
    pub(super) fn support_folder(&self) -> Result<PathBuf> {
        let files = files();
        let release = format!("{:.8}", files.digest());
        let folder = self.home().join("wrappers").join(release).join(FOLDER);
        let found = disk::optional(LinkTree::read_directory(&folder))?;
        if found.as_ref().map(LinkTree::digest) != Some(files.digest()) {
            disk::create_public_dir_all(folder.parent().unwrap_or(&folder))?;
            let pending = PendingDir::create(&folder)?;
            files.write(pending.path(), None, &BTreeMap::new())?;
            // Unlike a generation, it is the user's to delete.
            disk::set_mode(pending.path(), 0o755)?;
            match found {
                Some(_damaged) => pending.replace()?,
                None => drop(pending.commit()?),
            }
        }
        Ok(folder)
    }
}

impl Packages {
    /// The variables that put the files in `folder` to use.
    pub(super) fn support_variables(&self, folder: &Path) -> Vec<EnvOp> {
        let built = self.runtime.iter().map(|entry| entry.node());
        let mut nodes = built.chain(self.externals().map(|(node, _)| node));
        let r_profile = nodes.any(|node| node.name == "r").then(|| EnvOp::Set {
            name: R_PROFILE.into(),
            value: folder.join(R_PROFILE_FILE).to_string_lossy().into_owned(),
        });
        let linker = prepend("COMPILER_PATH", folder);
        [linker].into_iter().chain(r_profile).collect()
    }
}

/// Whether a change would put our start-up file for R in the place of one of the user's.
pub(super) fn hides_own_r_profile(operation: &EnvOp, current: Option<&str>) -> bool {
    let is_ours = |path: &str| Path::new(path).ends_with(Path::new(FOLDER).join(R_PROFILE_FILE));
    matches!(operation, EnvOp::Set { name, value } if name == R_PROFILE && is_ours(value))
        && current.is_some_and(|path| !path.is_empty() && !is_ours(path))
}
