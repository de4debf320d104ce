//! The links, at the roots that settings name, to views and trees of modules.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use hstore_diagnostic::{Result, bail, ensure};
use hstore_store::{disk, profile::Profile};

/// Fails, before anything is built, if a link would take the place of something that matters.
///
/// Any link beside the `project`'s file is its own, though it may have been copied with the folder.
pub(crate) fn check(
    links: &BTreeMap<PathBuf, PathBuf>,
    profile: &Profile,
    project: Option<&Path>,
) -> Result<()> {
    let project = project.map(std::path::absolute).transpose()?;
    let folder = project.as_deref().and_then(Path::parent);
    for root in links.keys() {
        let shown = root.display();
        ensure!(
            !root.to_string_lossy().contains('$'),
            "{shown} holds a variable that is not set",
            hint = "set it, or write the path out"
        );
        if let Some(outer) = root
            .ancestors()
            .skip(1)
            .find(|outer| links.contains_key(*outer))
        {
            bail!(
                "{shown} is inside {}, which is a link to a generation",
                outer.display(),
                hint = "give it a root of its own"
            );
        }
        match fs_err::read_link(root) {
            Ok(_) if folder.is_some_and(|folder| root.starts_with(folder)) => {}
            Ok(target) => check_owner(root, &target, profile)?,
            Err(_) => ensure!(
                !root.exists()
                    || fs_err::read_dir(root).is_ok_and(|mut entries| entries.next().is_none()),
                "{shown} must become a link, so that it rolls back with the rest, but holds other files",
                hint = "move it aside, or name another root"
            ),
        }
    }
    Ok(())
}

/// Fails if two projects would take turns at one root.
fn check_owner(root: &Path, target: &Path, profile: &Profile) -> Result<()> {
    let profiles = profile.path().parent().unwrap_or(profile.path());
    match target
        .strip_prefix(profiles)
        .ok()
        .and_then(|inner| inner.iter().next())
    {
        Some(other) if other != profile.name() && target.exists() => bail!(
            "{} belongs to the profile {}",
            root.display(),
            other.display(),
            hint = "name another root, or remove the link"
        ),
        _ => Ok(()),
    }
}

pub(crate) fn make(links: &BTreeMap<PathBuf, PathBuf>) -> Result<()> {
    for (root, target) in links {
        if fs_err::read_link(root).is_ok_and(|old| old == *target) {
            continue;
        }
        disk::create_public_dir_all(root.parent().unwrap_or(root))?;
        if !root.is_symlink() {
            disk::remove_empty_dir(root)?;
        }
        disk::replace_symlink(target, root)?;
    }
    Ok(())
}
