//! The link in the home behind which a tree of modules is replaced in one step.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use hstore_diagnostic::Result;
use hstore_project::modules::Tree;
use hstore_store::disk::{self, Lock, NewFile, Owner, PendingDir, Restriction};
use hstore_store::format::Digest;
use hstore_store::profile::Profile;
use walkdir::WalkDir;

use super::restricted::Closed;
use crate::modules::syntax::Language;

/// The folder, under `modules` in the home, of the roots that settings name.
const ROOTS: &str = ".roots";
/// The folder, under a profile's, of the trees of its staged generations.
const STAGED: &str = ".staged";
/// The ending of the file, beside a place's link, that says what was published there.
const STAMP: &str = "stamp";
/// How long a replaced tree stays, for commands that are reading it and hosts that cache the link.
const GRACE_SECONDS: i64 = 10 * 60;

/// Where a tree is offered.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// Its path under `modules` in the home.
    pub(super) name: PathBuf,
    link: PathBuf,
}

/// A place that nobody else is writing.
pub(crate) struct LockedPlace<'a> {
    link: &'a Path,
    _lock: Lock,
}

impl Place {
    pub(super) fn named(profile: &Profile, name: PathBuf) -> Self {
        let link = modules_folder(profile).join(&name);
        Self { name, link }
    }

    /// The place of a tree that only this profile has.
    pub(crate) fn of_profile(profile: &Profile, tree: &Tree) -> Self {
        Self::named(profile, Path::new(profile.name()).join(own_name(tree)))
    }

    /// The place of a project's tree. All projects of the home that name one root share it.
    pub(crate) fn of_project(profile: &Profile, tree: &Tree) -> Self {
        let Some(root) = &tree.root else {
            return Self::of_profile(profile, tree);
        };
        let digest = Digest::of(resolved(root).as_os_str().as_encoded_bytes());
        Self::named(profile, format!("{ROOTS}/{digest:.16}/current").into())
    }

    /// The place at which a staged generation's tree can be tried.
    pub(crate) fn of_staged(profile: &Profile, number: u64, tree: &Tree) -> Self {
        let name = format!("{}/{STAGED}/{number}", profile.name());
        Self::named(profile, Path::new(&name).join(own_name(tree)))
    }

    pub(crate) fn link(&self) -> &Path {
        &self.link
    }

    /// Whether `target` is the place of a root that some project of this profile's home names.
    pub(crate) fn is_shared(profile: &Profile, target: &Path) -> bool {
        target.starts_with(modules_folder(profile).join(ROOTS))
    }

    pub(crate) fn lock(&self) -> Result<LockedPlace<'_>> {
        let folder = self.link.parent().unwrap_or(&self.link);
        disk::create_public_dir_all(folder)?;
        Ok(LockedPlace {
            link: &self.link,
            _lock: Lock::acquire(folder.join("lock"))?,
        })
    }
}

impl LockedPlace<'_> {
    /// Makes the link lead to a folder of `files`, so that nobody ever sees half of them.
    pub(crate) fn replace(
        self,
        mut files: BTreeMap<PathBuf, String>,
        closed: &BTreeMap<PathBuf, Closed>,
    ) -> Result<()> {
        let folder = self.link.parent().unwrap_or(self.link);
        let mut old = read_tree(self.link);
        old.retain(|path, text| files.contains_key(path) || !is_placeholder(path, text));
        if old == files && closed.is_empty() && self.link.exists() {
            return note_tree(self.link);
        }
        // A `module` command that has listed a folder just before the switch goes on to open its
        // subfolders and its `.modulerc`, and fails if they are gone.
        old.retain(|path, _| !files.contains_key(path));
        let mut folders = Vec::new();
        for path in old.into_keys() {
            if path.ancestors().any(|above| files.contains_key(above)) {
                continue;
            }
            folders.extend(path.parent().map(Path::to_owned));
            files.extend(placeholder(&path).map(|text| (path, text.to_owned())));
        }

        let name = format!(".{}", Owner::fresh());
        let pending = PendingDir::create(folder.join(&name))?;
        disk::inherit(pending.path())?;
        let mode = fs_err::metadata(pending.path())?.mode() & 0o7777;
        disk::set_mode(pending.path(), mode | 0o055)?;
        for empty in folders {
            disk::create_public_dir_all(pending.path().join(empty))?;
        }
        for (path, text) in &files {
            let (closed, path) = (closed.get(path), pending.path().join(path));
            disk::create_public_dir_all(path.parent().unwrap_or(&path))?;
            let restriction = match closed {
                Some(Closed::Link(original)) => {
                    disk::symlink(original, path)?;
                    continue;
                }
                Some(&Closed::File(restriction)) => Some(restriction),
                None => None,
            };
            let mut file = NewFile::create(&path, 0o600)?;
            file.write_all(text.as_bytes())?;
            file.finish_mode(0o444, restriction)?;
            file.close()?;
        }
        pending.commit()?;
        // The grace counts from now. Another administrator's tree may not be ours to touch.
        if let Ok(replaced) = fs_err::read_link(self.link) {
            let _ = disk::touch(&folder.join(replaced));
        }
        disk::replace_symlink(&name, self.link)?;
        remove_unused(folder, GRACE_SECONDS)?;
        close_in_earlier_trees(folder, closed)?;
        note_tree(self.link)
    }

    /// Removes the link and its trees.
    pub(super) fn remove(self) -> Result<()> {
        let folder = self.link.parent().unwrap_or(self.link);
        disk::remove_file(stamp_file(self.link))?;
        disk::remove_file(self.link)?;
        remove_unused(folder, i64::MIN)?;
        drop(self._lock);
        disk::remove_empty_dir(folder)?;
        Ok(())
    }
}

/// Removes the trees of a profile's staged generations that are gone, or all its trees if it is.
pub(super) fn remove_orphans(profile: &Profile) -> Result<()> {
    let (own, numbers) = (
        modules_folder(profile).join(profile.name()),
        profile.numbers()?,
    );
    if numbers.is_empty() && own.exists() {
        return Ok(disk::remove_or_leave(own)?);
    }
    for name in disk::names(&own.join(STAGED))? {
        if !name.parse().is_ok_and(|number| numbers.contains(&number)) {
            disk::remove_or_leave(own.join(STAGED).join(name))?;
        }
    }
    Ok(())
}

/// The links of the places under `modules` that are gone, or whose files are not as published.
pub(crate) fn damaged_places(modules: &Path) -> Vec<PathBuf> {
    let is_no_tree = |item: &walkdir::DirEntry| {
        let name = item.file_name().to_string_lossy();
        !item.file_type().is_dir() || !name.starts_with('.') || [ROOTS, STAGED].contains(&&*name)
    };
    let walk = WalkDir::new(modules).sort_by_file_name().into_iter();
    let links = walk.filter_entry(is_no_tree).flatten().filter_map(|item| {
        let name = item.file_name().to_str()?.strip_prefix('.')?;
        Some((item.path()).with_file_name(name.strip_suffix(STAMP)?.strip_suffix('.')?))
    });
    links.filter(|link| is_damaged(link)).collect()
}

/// Stops comparing the place at `link` with what was published there.
pub(crate) fn forget_place(link: &Path) -> Result<()> {
    Ok(disk::remove_file(stamp_file(link)).map(drop)?)
}

fn is_damaged(link: &Path) -> bool {
    let found = stamp(link);
    let noted = fs_err::read_to_string(stamp_file(link)).unwrap_or_default();
    let Some((tree, _)) = noted.split_once(' ') else {
        return false;
    };
    // A publisher may not have noted a newer tree yet.
    found.is_none_or(|found| found != noted && found.split(' ').next() == Some(tree))
}

fn note_tree(link: &Path) -> Result<()> {
    if let Some(found) = stamp(link)
        && !fs_err::read_to_string(stamp_file(link)).is_ok_and(|noted| noted == found)
    {
        disk::write_unflushed(stamp_file(link), found)?;
    }
    Ok(())
}

/// The name of the tree that `link` leads to, and the digest of its files.
fn stamp(link: &Path) -> Option<String> {
    let tree = fs_err::read_link(link).ok()?;
    let files = serde_json::to_vec(&read_tree(&link.with_file_name(&tree))).ok()?;
    Some(format!("{} {}", tree.display(), Digest::of(files)))
}

fn stamp_file(link: &Path) -> PathBuf {
    let name = link.file_name().unwrap_or_default().display();
    link.with_file_name(format!(".{name}.{STAMP}"))
}

/// Module files name this, so it must not depend on how the home is spelt today.
pub(crate) fn modules_folder(profile: &Profile) -> PathBuf {
    let profiles = profile.path().parent().unwrap_or(profile.path());
    profiles.with_file_name("modules")
}

fn own_name(tree: &Tree) -> PathBuf {
    Path::new(&tree.set).join(tree.system.to_string())
}

/// One spelling for a root, which need not exist and is itself a link.
fn resolved(root: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in root.components() {
        path = fs_err::canonicalize(&path).unwrap_or(path);
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

/// The trees that wait to be removed may be from before an entry was restricted.
fn close_in_earlier_trees(folder: &Path, closed: &BTreeMap<PathBuf, Closed>) -> Result<()> {
    let trees = Vec::from_iter(
        disk::names(folder)?
            .into_iter()
            .map(|name| folder.join(name)),
    );
    for tree in trees
        .iter()
        .filter(|tree| !tree.is_symlink() && tree.is_dir())
    {
        for (path, closed) in closed {
            let file = tree.join(path);
            if let Closed::File(restriction) = closed
                && is_open(&file)
                && let Err(error) = restriction.impose(&file)
            {
                tracing::info!("an earlier module stays open: {error}");
            }
        }
    }
    Ok(())
}

fn is_open(file: &Path) -> bool {
    !file.is_symlink() && Restriction::of(file).is_ok_and(|found| found.is_none())
}

/// The files of a tree. One that not everybody may read counts as empty.
fn read_tree(link: &Path) -> BTreeMap<PathBuf, String> {
    let read = |file: walkdir::DirEntry| {
        let text = match is_open(file.path()) {
            true => fs_err::read_to_string(file.path()).ok()?,
            false => String::new(),
        };
        Some((file.path().strip_prefix(link).ok()?.to_owned(), text))
    };
    let found = WalkDir::new(link).min_depth(1).into_iter().flatten();
    found
        .filter(|file| !file.file_type().is_dir())
        .filter_map(read)
        .collect()
}

/// The text that says nothing, if `path` is a `.modulerc`.
fn placeholder(path: &Path) -> Option<&'static str> {
    let language = match path.file_name()?.to_str()? {
        ".modulerc.lua" => Language::Lua,
        ".modulerc" => Language::Tcl,
        _ => return None,
    };
    Some(language.syntax().heading())
}

fn is_placeholder(path: &Path, text: &str) -> bool {
    placeholder(path) == Some(text)
}

/// Removes the trees in a folder that no link there has led to for more than `seconds`.
fn remove_unused(folder: &Path, seconds: i64) -> Result<()> {
    disk::remove_abandoned(folder)?;
    let (names, now) = (disk::names(folder)?, jiff::Timestamp::now().as_second());
    let target = |name| fs_err::read_link(folder.join(name)).ok();
    let used: Vec<_> = names.iter().filter_map(target).collect();
    for name in names.iter().filter(|name| !used.contains(&name.into())) {
        let path = folder.join(name);
        let is_old = |found: std::fs::Metadata| found.is_dir() && now - found.mtime() > seconds;
        if name.starts_with('.')
            && fs_err::symlink_metadata(&path).is_ok_and(is_old)
            && let Err(error) = disk::remove_tree(&path)
        {
            tracing::info!("an unused tree of modules stays: {error}");
        }
    }
    Ok(())
}
