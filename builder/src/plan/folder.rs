//! Sources that are trees of the user's own: from `--source`, or a folder that a recipe names.

use std::path::PathBuf;

use hstore_loader::Recipe;
use hstore_spec::{Node, Version};

use super::{Planning, Result};
use crate::source::{LocalSource, local_folder};

/// The folder that is the source of `version`. Only a recipe of the user's own may name one, since
/// no checksum says what it holds.
pub(super) fn named_by(recipe: &Recipe, version: &Version) -> Option<PathBuf> {
    local_folder(recipe.source(version).filter(|_| recipe.editable)?)
}

impl Planning<'_> {
    /// The tree or archive on this machine that `node` is built from, if there is one.
    pub(super) fn local_source(&self, recipe: &Recipe, node: &Node) -> Result<Option<LocalSource>> {
        if let Some(local) = self.request.local_sources.get(&node.name) {
            return Ok(Some(local.clone()));
        }
        let folder = named_by(recipe, &node.version).filter(|_| node.git_ref.is_none());
        Ok(folder.map(|it| self.learnt.folder(it)).transpose()?)
    }
}
