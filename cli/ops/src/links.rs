//! The links, at the roots that settings name, to views and trees of modules.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use hstore_diagnostic::{Result, bail, ensure};
use hstore_store::{disk, profile::Profile};

use crate::modules::release::{Place, modules_folder};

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
    for (root, wanted) in links {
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
            Ok(target) => check_owner(root, &target, wanted, profile)?,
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

/// Fails if two projects would take turns at one root. They can share one only for their modules.
fn check_owner(root: &Path, target: &Path, wanted: &Path, profile: &Profile) -> Result<()> {
    let is_for_modules = Place::is_shared(profile, wanted);
    ensure!(
        is_for_modules || !Place::is_shared(profile, target) || !target.exists(),
        "{} is the root of a project's modules",
        root.display(),
        hint = "name another root, or remove the link"
    );
    let hint = if is_for_modules && target.iter().any(|part| part == ".modules") {
        "run `hstore module refresh` for that profile, which lets projects share its root"
    } else {
        "name another root, or remove the link"
    };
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
            hint = "{hint}"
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

/// Removes those of `roots` that lead into a profile which has been deleted, or to its own modules.
pub(crate) fn remove(roots: impl IntoIterator<Item = PathBuf>, profile: &Profile) -> Result<()> {
    let own = [
        profile.path(),
        &modules_folder(profile).join(profile.name()),
    ];
    let is_own = |target: PathBuf| own.iter().any(|own| target.starts_with(own));
    for root in roots {
        if fs_err::read_link(&root).is_ok_and(is_own) {
            disk::remove_file(root)?;
        }
    }
    Ok(())
}
