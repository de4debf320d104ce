//! Copies of the host's files, each named by a digest of what it holds.

#![allow(clippy::disallowed_methods, reason = "it fills a `PendingDir`")]

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hstore_store::disk::{self, Lock, PendingDir, parallel};
use serde::{Deserialize, Serialize};

use super::inventory::{Contents, Inventory};
use super::pool::{Pool, digest_of};
use super::repair::Checks;
use crate::host::error::{Error, Result};
use crate::host::probe::{self, name_of};
use crate::host::{Options, records};

/// One name in a layer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::host) enum FileKind {
    Directory,
    /// A copy of the host's file.
    File,
    /// A copy of the host's file that can be run.
    Program,
    Link(PathBuf),
    /// A file of our own making.
    Text(String),
}

impl FileKind {
    /// Whether its contents come from the host.
    pub(super) fn is_copied(&self) -> bool {
        matches!(self, Self::File | Self::Program)
    }
}

/// The list of a layer's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::host) struct Layer {
    /// Covers names, modes and contents, but no times.
    pub(in crate::host) digest: String,
    pub(super) items: BTreeMap<PathBuf, FileKind>,
}

impl Layer {
    pub(super) fn new(items: BTreeMap<PathBuf, FileKind>) -> io::Result<Self> {
        Ok(Self {
            digest: digest_with(&items, &contents_in(Path::new("/"), &items)?),
            items,
        })
    }

    pub(in crate::host) fn contains(&self, path: &Path) -> bool {
        self.items.contains_key(path)
    }

    pub(in crate::host) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Copies the host's files, which must still be those that were listed.
    fn copy_into(self, root: &Path, pool: &Pool) -> Result<Inventory> {
        prepare_root(root)?;
        let copied =
            copy_items(&self.items, root, pool).and_then(|()| contents_in(root, &self.items));
        let mut contents = disk::optional(copied)?.ok_or(Error::Changed)?;
        if !self.has(&contents) {
            return Err(Error::Changed);
        }
        contents.extend(copy_python_caches(&self.items, root, pool)?);
        Ok(Inventory {
            layer: self,
            contents,
        })
    }

    /// Whether these are the contents of its files.
    pub(super) fn has(&self, contents: &Contents) -> bool {
        digest_with(&self.items, contents) == self.digest
    }

    /// The files that a build which sees the live system would still lack.
    pub(in crate::host) fn files_outside_the_system(self) -> impl Iterator<Item = PathBuf> {
        let files = self.items.into_iter().filter(|(_, item)| item.is_copied());
        files
            .map(|(path, _)| path)
            .filter(|path| !hstore_sandbox::is_in_system(path))
    }
}

/// What the files among `items` hold in the tree at `root`.
fn contents_in(root: &Path, items: &BTreeMap<PathBuf, FileKind>) -> io::Result<Contents> {
    let files = Vec::from_iter(items.iter().filter(|(_, item)| item.is_copied()));
    let read = |&(path, _): &(&PathBuf, _)| -> io::Result<_> {
        Ok((path.clone(), digest_of(&inside(root, path))?))
    };
    let contents = parallel::try_map(&files, parallel::cpu_threads(), read)?;
    Ok(contents.into_iter().collect())
}

/// The digest of a layer of `items`, whose files have `contents`.
fn digest_with(items: &BTreeMap<PathBuf, FileKind>, contents: &Contents) -> String {
    let held = |path| contents.get(path).map_or(&[][..], |it| it.as_bytes());
    records::digest(items.iter().flat_map(|(path, item)| {
        let (kind, detail) = match item {
            FileKind::Directory => ("directory", &[][..]),
            FileKind::File => ("file", held(path)),
            FileKind::Program => ("program", held(path)),
            FileKind::Link(target) => ("link", target.as_os_str().as_bytes()),
            FileKind::Text(text) => ("text", text.as_bytes()),
        };
        [path.as_os_str().as_bytes(), kind.as_bytes(), detail]
    }))
}

/// An inherited access list names users whom a sandbox does not know, so `cp -p` would fail there.
pub(super) fn prepare_root(root: &Path) -> io::Result<()> {
    disk::remove_access_lists(root);
    set_mode(root, 0o755)
}

pub(super) fn inside(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// How the names of the files beside a layer's tree end: its list, its inventory and its stamp.
pub(super) const LIST: &str = "json";
pub(super) const INVENTORY: &str = "inventory";
pub(super) const STAMP: &str = "stamp";

/// The layers under the base directory. Each appears whole or not at all.
#[derive(Debug)]
pub(in crate::host) struct Layers {
    pub(super) directory: PathBuf,
    pub(super) pool: Pool,
    /// Other users' layers, which are used where they lie.
    pub(super) upstreams: Vec<PathBuf>,
    pub(super) flush: bool,
    pub(super) checks: Mutex<Checks>,
}

impl Layers {
    pub(in crate::host) fn new(options: &Options) -> Self {
        Self {
            directory: options.directory.join("layers"),
            pool: Pool(options.directory.join("files")),
            upstreams: options
                .upstreams
                .iter()
                .map(|directory| directory.join("layers"))
                .collect(),
            flush: options.flush,
            checks: Mutex::default(),
        }
    }

    /// Remembers the list of a layer's files, and returns its digest. Nothing is copied yet.
    pub(in crate::host) fn record(&self, layer: &Layer) -> io::Result<String> {
        records::save(&self.directory.join(list_name(&layer.digest)), layer)?;
        Ok(layer.digest.clone())
    }

    /// The list that was recorded for `digest`.
    pub(in crate::host) fn get(&self, digest: &str) -> Result<Layer> {
        let list = self.find(&list_name(digest));
        match list.map(|list| records::load(&list)).transpose()?.flatten() {
            Some(layer) => Ok(layer),
            None => Ok(self.inventory(digest)?.ok_or(Error::Changed)?.layer),
        }
    }

    pub(in crate::host) fn is_listed(&self, digest: &str) -> bool {
        self.find(&list_name(digest)).is_some()
    }

    pub(in crate::host) fn is_copied(&self, digest: &str) -> bool {
        self.find(digest).is_some()
    }

    /// Copies a layer from the host, unless that has been done.
    pub(in crate::host) fn copy(&self, digest: &str) -> Result<PathBuf> {
        if let Some(tree) = self.find(digest) {
            return Ok(tree);
        }
        let tree = self.directory.join(digest);
        let _lock = Lock::acquire(tree.with_extension("lock"))?;
        if !tree.is_dir() {
            disk::remove_abandoned(&self.directory)?;
            let pending = PendingDir::create(&tree)?.with_flush(self.flush);
            disk::create_public_dir_all(&self.pool.0)?;
            let inventory = self.get(digest)?.copy_into(pending.path(), &self.pool)?;
            records::save(&tree.with_extension(INVENTORY), &inventory)?;
            pending.commit()?;
            self.note_sound(digest, &disk::list_tree(&tree)?);
        }
        Ok(tree)
    }

    /// Deletes every layer that is not `kept`.
    pub(in crate::host) fn remove_all_but(&self, kept: &[String]) -> io::Result<()> {
        disk::remove_abandoned(&self.directory)?;
        for name in disk::names(&self.directory)? {
            let (digest, ending) = name.split_once('.').unwrap_or((&name, LIST));
            if [LIST, INVENTORY, STAMP].contains(&ending) && !kept.iter().any(|it| it == digest) {
                self.remove(&name)?;
            }
        }
        self.pool.remove_unused()
    }

    pub(in crate::host) fn remove(&self, name: &str) -> io::Result<()> {
        // A tree that is half deleted must not keep a name under which it would be used.
        let trash = disk::temporary_beside(&self.directory.join(name));
        disk::rename(self.directory.join(name), &trash)?;
        disk::remove_or_leave(trash)
    }

    /// The digest of each layer that has been copied into our own directory.
    pub(in crate::host) fn own(&self) -> io::Result<Vec<String>> {
        let mut names = disk::names(&self.directory)?;
        names.retain(|name| !name.contains('.'));
        Ok(names)
    }

    pub(super) fn find(&self, name: &str) -> Option<PathBuf> {
        let directories = std::iter::once(&self.directory).chain(&self.upstreams);
        directories
            .map(|directory| directory.join(name))
            .find(|path| path.exists())
    }
}

fn list_name(digest: &str) -> String {
    format!("{digest}.{LIST}")
}

fn copy_items(items: &BTreeMap<PathBuf, FileKind>, root: &Path, pool: &Pool) -> io::Result<()> {
    for (path, item) in items {
        let copy = inside(root, path);
        make_directories(copy.parent().unwrap_or(root))?;
        match item {
            FileKind::Directory => make_directories(&copy)?,
            FileKind::File => drop(pool.copy(path, &copy, 0o644)?),
            FileKind::Program => drop(pool.copy(path, &copy, 0o755)?),
            FileKind::Link(target) => fs_err::os::unix::fs::symlink(target, &copy)?,
            FileKind::Text(text) => {
                fs_err::write(&copy, text).and_then(|()| set_mode(&copy, 0o644))?
            }
        }
    }
    Ok(())
}

/// Without its compiled modules Python starts four times slower, in every build.
fn copy_python_caches(
    items: &BTreeMap<PathBuf, FileKind>,
    root: &Path,
    pool: &Pool,
) -> io::Result<Contents> {
    let mut contents = Contents::new();
    let modules = items.keys().filter(|path| name_of(path).ends_with(".py"));
    let caches: std::collections::BTreeSet<_> = modules
        .map(|module| module.with_file_name("__pycache__"))
        .collect();
    for cached in caches.iter().flat_map(probe::children) {
        let name = name_of(&cached);
        let module = format!("{}.py", name.split('.').next().unwrap_or_default());
        let module = cached.parent().map(|cache| cache.with_file_name(module));
        if !name.contains(".opt-") && module.is_some_and(|module| items.contains_key(&module)) {
            let copy = inside(root, &cached);
            make_directories(copy.parent().unwrap_or(root))?;
            match pool.copy(&cached, &copy, 0o644) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                result => drop(contents.insert(cached, result?)),
            }
        }
    }
    Ok(contents)
}

fn make_directories(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), make_directories)?;
    fs_err::create_dir(path)?;
    set_mode(path, 0o755)
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fixture {
        host: tempfile::TempDir,
        base: tempfile::TempDir,
        layers: Layers,
    }

    impl Fixture {
        fn new() -> Self {
            let (host, base) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            Self {
                host,
                layers: Layers::new(&Options {
                    directory: base.path().into(),
                    ..Options::default()
                }),
                base,
            }
        }

        fn record(&self, name: &str, item: FileKind) -> String {
            let layer = Layer::new([(self.host.path().join(name), item)].into()).unwrap();
            self.layers.record(&layer).unwrap()
        }

        fn record_file(&self, name: &str, text: &str) -> String {
            fs_err::write(self.host.path().join(name), text).unwrap();
            self.record(name, FileKind::File)
        }

        fn read(&self, root: &Path, name: &str) -> String {
            fs_err::read_to_string(inside(root, &self.host.path().join(name))).unwrap()
        }
    }

    #[test]
    fn the_digest_follows_contents_and_modes_but_not_times() {
        let fixture = Fixture::new();
        let first = fixture.record_file("sed", "one");
        disk::set_time(fixture.host.path().join("sed"), 1).unwrap();
        assert_eq!(first, fixture.record("sed", FileKind::File));
        assert_ne!(first, fixture.record("sed", FileKind::Program));
        assert_ne!(first, fixture.record_file("sed", "two"));
    }

    #[test]
    fn a_system_update_does_not_reach_a_layer_that_is_copied() {
        let fixture = Fixture::new();
        let digest = fixture.record_file("sed", "old");
        fixture.layers.copy(&digest).unwrap();
        fixture.record_file("sed", "new");
        assert_eq!(
            fixture.read(&fixture.layers.copy(&digest).unwrap(), "sed"),
            "old"
        );
    }

    #[test]
    fn files_that_changed_since_they_were_listed_are_not_copied() {
        let fixture = Fixture::new();
        let digest = fixture.record_file("sed", "old");
        fixture.record_file("sed", "new");
        assert!(matches!(fixture.layers.copy(&digest), Err(Error::Changed)));
        assert!(!fixture.layers.is_copied(&digest));
    }

    #[test]
    fn layers_share_a_file_while_it_is_intact_and_it_goes_with_the_last() {
        use std::os::unix::fs::MetadataExt;

        let fixture = Fixture::new();
        let copy = |name| {
            let root = fixture
                .layers
                .copy(&fixture.record_file(name, "same"))
                .unwrap();
            inside(&root, &fixture.host.path().join(name))
        };
        let inode = |path: &Path| fs_err::metadata(path).unwrap().ino();
        let (first, second) = (copy("a"), copy("b"));
        assert_eq!(inode(&first), inode(&second));
        fs_err::write(first, "damaged").unwrap();
        assert_eq!(fs_err::read_to_string(copy("c")).unwrap(), "same");
        fixture.layers.remove_all_but(&[]).unwrap();
        assert_eq!(probe::children(&fixture.layers.pool.0), [] as [PathBuf; 0]);
    }

    #[test]
    fn another_users_copy_is_used_where_it_lies() {
        let (theirs, ours) = (Fixture::new(), tempfile::tempdir().unwrap());
        let digest = theirs.record_file("sed", "");
        let tree = theirs.layers.copy(&digest).unwrap();
        let layers = Layers::new(&Options {
            directory: ours.path().into(),
            upstreams: vec![theirs.base.path().into()],
            ..Options::default()
        });
        assert_eq!(layers.copy(&digest).unwrap(), tree);
        assert_eq!(probe::children(ours.path()), [] as [PathBuf; 0]);
    }

    #[test]
    fn only_the_layers_that_are_kept_survive() {
        let fixture = Fixture::new();
        let digests = [fixture.record_file("a", ""), fixture.record_file("b", "")];
        digests
            .iter()
            .for_each(|digest| _ = fixture.layers.copy(digest).unwrap());
        fixture.layers.remove_all_but(&digests[..1]).unwrap();
        let left = disk::names(&fixture.layers.directory).unwrap();
        let endings = ["", ".inventory", ".json", ".stamp"];
        assert_eq!(left, endings.map(|end| format!("{}{end}", digests[0])));
    }

    impl Fixture {
        /// The layers as the next command finds them.
        fn reopened(&self) -> Layers {
            Layers::new(&Options {
                directory: self.base.path().into(),
                ..Options::default()
            })
        }

        /// Copies a layer of the files `a`, `b` and `c`, and returns its digest and their folder.
        fn copy_three(&self) -> (String, PathBuf) {
            let item = |name| {
                fs_err::write(self.host.path().join(name), name).unwrap();
                (self.host.path().join(name), FileKind::File)
            };
            let layer = Layer::new(["a", "b", "c"].map(item).into()).unwrap();
            let tree = self.layers.copy(&self.layers.record(&layer).unwrap());
            (layer.digest, inside(&tree.unwrap(), self.host.path()))
        }
    }

    fn texts(folder: &Path) -> Vec<String> {
        let read = |path| fs_err::read_to_string(path).unwrap();
        probe::children(folder).into_iter().map(read).collect()
    }

    #[test]
    fn a_change_that_keeps_size_and_time_is_undone_though_the_host_has_moved_on() {
        let fixture = Fixture::new();
        let (digest, copies) = fixture.copy_three();
        let time = fs_err::metadata(copies.join("a")).unwrap().modified();
        // The clock of a file's times may tick only every few milliseconds.
        std::thread::sleep(std::time::Duration::from_millis(20));
        fs_err::write(copies.join("a"), "x").unwrap();
        let file = fs_err::File::open(copies.join("a")).unwrap();
        file.set_modified(time.unwrap()).unwrap();
        fs_err::write(fixture.host.path().join("b"), "updated").unwrap();
        fixture.reopened().checked(&digest).unwrap();
        assert_eq!(texts(&copies), ["a", "b", "c"]);

        // The pool has its other name.
        fs_err::remove_file(copies.join("b")).unwrap();
        fs_err::write(copies.join("d"), "planted").unwrap();
        fixture.reopened().checked(&digest).unwrap();
        assert_eq!(texts(&copies), ["a", "b", "c"]);

        fs_err::write(copies.join("b"), "").unwrap();
        let refusal = fixture.reopened().checked(&digest).unwrap_err();
        assert!(matches!(refusal, Error::Damaged(damage) if damage.paths().count() == 1));
    }

    #[test]
    fn a_copy_from_before_inventories_is_repaired_and_gets_one() {
        for damage in [
            |file| fs_err::remove_file(file),
            |file| fs_err::write(file, ""),
        ] {
            let fixture = Fixture::new();
            let (digest, copies) = fixture.copy_three();
            let inventory = fixture.layers.directory.join(format!("{digest}.inventory"));
            fs_err::remove_file(&inventory).unwrap();
            damage(copies.join("b")).unwrap();
            fixture.reopened().checked(&digest).unwrap();
            assert_eq!(texts(&copies), ["a", "b", "c"]);
            assert!(inventory.exists());
        }
    }

    #[test]
    fn another_users_damaged_copy_gives_way_to_our_own() {
        let (theirs, ours) = (Fixture::new(), tempfile::tempdir().unwrap());
        let (digest, copies) = theirs.copy_three();
        fs_err::remove_file(copies.join("a")).unwrap();
        fs_err::write(theirs.host.path().join("b"), "updated").unwrap();
        let layers = Layers::new(&Options {
            directory: ours.path().into(),
            upstreams: vec![theirs.base.path().into()],
            ..Options::default()
        });
        let tree = layers.checked(&digest).unwrap();
        assert!(tree.starts_with(ours.path()));
        assert_eq!(texts(&inside(&tree, theirs.host.path())), ["a", "b", "c"]);
        assert_eq!(texts(&copies), ["b", "c"]);
    }
}
