//! Writing a profile's module files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Error, Result};
use hstore_project::IgnoredKeys;
use hstore_project::modules::{System, Tree};
use hstore_store::profile::{Generation, Profile};
use hstore_store::{disk, format::Digest};

use super::{Files, InstalledGraph, WrittenTree, is_wanted};
use crate::{Session, links};

/// A profile's modules are under the home, and describe the generation that is current now.
pub(crate) fn write_for_profile(
    session: &Session,
    profile: &Profile,
    generation: &Generation,
    system: Option<System>,
) -> Result<Vec<WrittenTree>> {
    let (store, name) = (session.store()?, profile.name());
    let mut ignored_keys = IgnoredKeys::default();
    let trees = Tree::from_settings(
        session.config.settings.value("modules").as_ref(),
        &session.interpolation(),
        &mut ignored_keys,
    )?;
    ignored_keys
        .warning()
        .into_iter()
        .for_each(|warning| session.warn(warning));

    let installed = InstalledGraph::of(&store, generation)?;
    let mut written = Vec::new();
    for tree in trees.iter().filter(|tree| is_wanted(system, tree, &trees)) {
        let place = session
            .home()
            .join("modules")
            .join(name)
            .join(&tree.set)
            .join(tree.system.to_string());
        let links: BTreeMap<_, _> = tree
            .root
            .iter()
            .map(|root| (root.clone(), place.clone()))
            .collect();
        links::check(&links, profile, None)?;
        let files = installed.modules(tree, tree.root.as_ref().unwrap_or(&place))?;
        replace_tree(&place, &files)?;
        links::make(&links)?;
        written.push(WrittenTree::new(tree, files));
    }
    Ok(written)
}

/// Makes `place` a link to a folder of `files`, so that nobody ever sees half of them.
fn replace_tree(place: &Path, files: &Files) -> Result<()> {
    let (parent, old) = (
        place.parent().unwrap_or(place),
        fs_err::read_link(place).ok(),
    );
    let digest = Digest::of(&serde_json::to_vec(&(place, &files.texts)).map_err(Error::foreign)?);
    let name = PathBuf::from(format!(".{digest}"));
    disk::create_public_dir_all(parent)?;
    let pending = disk::PendingDir::create(parent.join(&name))?;
    for (path, text) in &files.texts {
        let path = pending.path().join(path);
        disk::create_public_dir_all(path.parent().unwrap_or(&path))?;
        disk::write(&path, text.as_bytes())?;
    }
    pending.commit()?;
    disk::replace_symlink(&name, place)?;
    if let Some(old) = old.filter(|old| *old != name && old.iter().count() == 1) {
        disk::remove_tree(parent.join(old))?;
    }
    Ok(())
}
