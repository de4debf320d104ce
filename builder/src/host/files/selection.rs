//! A set of the host's files that lacks nothing which they need to run.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use hstore_store::elf::Linkage;

use super::layers::{FileKind, Layer};
use super::libraries;
use crate::host::probe::{self, name_of};

/// What packages install and builds never read.
const IRRELEVANT: [&str; 19] = [
    "/boot",
    "/dev",
    "/proc",
    "/run",
    "/sys",
    "/var",
    "/usr/lib/.build-id",
    "/usr/lib/debug",
    "/usr/lib/systemd",
    "/usr/share/bash-completion",
    "/usr/share/bug",
    "/usr/share/doc",
    "/usr/share/doc-base",
    "/usr/share/gdb",
    "/usr/share/info",
    "/usr/share/licenses",
    "/usr/share/lintian",
    "/usr/share/locale",
    "/usr/share/man",
];

/// How much of a script is searched for the files that it names.
const SCRIPT_HEAD: u64 = 1024;

/// Files, with the links and directories that lead to them and the libraries that they load.
#[derive(Debug, Default)]
pub(in crate::host) struct Selection {
    /// Only the last part of a key can be a link.
    items: BTreeMap<PathBuf, FileKind>,
    /// Trees that the sandbox shows anyway.
    shown: Vec<PathBuf>,
    /// Where libraries are sought first, as by `LD_LIBRARY_PATH`.
    library_path: Vec<PathBuf>,
    /// The libraries that have been sought, each with the search path of the file that needs it.
    sought: HashSet<(String, Vec<PathBuf>)>,
}

impl Selection {
    /// A selection of what is needed beside the trees that are `shown`.
    pub(in crate::host) fn beside(shown: &[PathBuf], library_path: Vec<PathBuf>) -> Self {
        Self {
            shown: shown.iter().map(probe::real).collect(),
            library_path,
            ..Self::default()
        }
    }

    /// Adds `path` if it exists; a directory comes without its contents.
    pub(in crate::host) fn add(&mut self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        let is_irrelevant = IRRELEVANT
            .iter()
            .any(|directory| path.starts_with(directory));
        // Python's caches hold times, so they are no part of a digest. See `Layers::copy`.
        let is_cache = path.iter().any(|part| part == "__pycache__");
        if !is_irrelevant && !is_cache && path.is_absolute() && is_readable(path) {
            self.follow(PathBuf::from("/"), path);
        }
    }

    /// Adds the way from `link` to its target, wherever that lies.
    pub(in crate::host) fn add_target_of(&mut self, link: &Path) {
        if link.exists() && is_readable(&probe::real(link)) {
            self.follow(PathBuf::from("/"), link);
        }
    }

    /// Adds `path` and all below it, but for the names that are `unwanted`.
    pub(in crate::host) fn add_tree(
        &mut self,
        path: impl AsRef<Path>,
        unwanted: impl Fn(&str) -> bool,
    ) {
        let walk = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
        let walk =
            walk.filter_entry(|entry| entry.depth() == 0 || !unwanted(name_of(entry.path())));
        self.extend(walk.flatten().map(walkdir::DirEntry::into_path));
    }

    /// Adds an item of our own, unless the name is taken.
    pub(in crate::host) fn create(&mut self, path: impl AsRef<Path>, item: FileKind) {
        if let (Some(parent), Some(name)) = (path.as_ref().parent(), path.as_ref().file_name()) {
            self.add(parent);
            self.items
                .entry(probe::real(parent).join(name))
                .or_insert(item);
        }
    }

    /// Adds what a `file` needs in order to run, but not the file itself.
    pub(in crate::host) fn add_needs_of(&mut self, file: &Path) {
        let Some(linkage) = Linkage::of(file) else {
            return self.extend(files_named_in(file));
        };
        let search_path = linkage.search_directories(file.parent().unwrap_or(file));
        self.extend(linkage.interpreter);
        self.extend(linkage.soname.map(|soname| file.with_file_name(soname)));
        for name in linkage.needed {
            if self.sought.insert((name.clone(), search_path.clone())) {
                self.add_library(&name, &search_path);
            }
        }
    }

    /// Adds the shared library `name` from wherever the loader finds it.
    pub(in crate::host) fn add_library(&mut self, name: &str, search_path: &[PathBuf]) {
        let asked = libraries::find(name, search_path.iter().chain(&self.library_path));
        if let Some(library) = asked.or_else(|| libraries::by_default(name)) {
            self.add_loaded(&library);
        } else if let (Some(library), Some(directory)) = (
            libraries::by_configuration(name),
            libraries::libc_directory(),
        ) {
            self.add_loaded(&library);
            self.create(directory.join(name), FileKind::Link(library));
        }
    }

    /// Packages keep only state under `/var`, but a site may keep libraries there.
    fn add_loaded(&mut self, library: &Path) {
        match library.starts_with("/var") {
            true => self.add_target_of(library),
            false => self.add(library),
        }
    }

    /// Adds the links, such as `cc` or `mpicc`, that the alternatives system points into the
    /// selection. They belong to no package.
    pub(in crate::host) fn add_alternatives(&mut self) {
        let system = Path::new("/usr");
        let libraries = probe::library_directories(system);
        let places = libraries
            .iter()
            .flat_map(|path| [path.clone(), path.join("pkgconfig")]);
        let places = places
            .chain(probe::include_directories(system))
            .chain([system.join("bin")]);
        for link in places.flat_map(probe::children) {
            let choice = fs_err::read_link(&link).ok();
            let choice = choice.filter(|target| target.starts_with("/etc/alternatives"));
            if choice.is_some() && self.items.contains_key(&probe::real(&link)) {
                self.add(link);
            }
        }
    }

    /// The layer that holds what the layers `below` do not.
    pub(in crate::host) fn above(self, below: &[&Layer]) -> std::io::Result<Layer> {
        let mut items = self.items;
        items.retain(|path, _| !below.iter().any(|layer| layer.contains(path)));
        Layer::new(items)
    }

    /// Walks `path` from `directory` as the kernel does, taking each step along. Returns the end.
    fn follow(&mut self, mut directory: PathBuf, path: &Path) -> PathBuf {
        for component in path.components() {
            match component {
                Component::RootDir => directory = "/".into(),
                Component::ParentDir => _ = directory.pop(),
                Component::Normal(name) => {
                    let step = directory.join(name);
                    directory = match self.take(&step) {
                        Some(target) => self.follow(directory, &target),
                        None => step,
                    };
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        directory
    }

    /// Takes one name, and returns its target if it is a link.
    fn take(&mut self, path: &Path) -> Option<PathBuf> {
        let item = match self.items.get(path) {
            Some(item) => item.clone(),
            None => {
                let item = examine(path)?;
                if !self.shown.iter().any(|tree| path.starts_with(tree)) {
                    self.items.insert(path.to_owned(), item.clone());
                    if item == FileKind::Program || name_of(path).contains(".so") {
                        self.add_needs_of(path);
                        self.extend(fips_files_of(path));
                    }
                }
                item
            }
        };
        if let FileKind::Link(target) = item {
            Some(target)
        } else {
            None
        }
    }
}

impl<P: AsRef<Path>> Extend<P> for Selection {
    fn extend<I: IntoIterator<Item = P>>(&mut self, paths: I) {
        paths.into_iter().for_each(|path| self.add(path));
    }
}

/// Whether `path` leads, with no loop, to something that may be copied where others can read it.
fn is_readable(path: &Path) -> bool {
    let is_public = || fs_err::metadata(path).is_ok_and(|metadata| metadata.mode() & 0o004 != 0);
    nix::unistd::access(path, nix::unistd::AccessFlags::R_OK).is_ok()
        && (!path.starts_with("/etc") || is_public())
}

fn examine(path: &Path) -> Option<FileKind> {
    path.to_str()?;
    let metadata = fs_err::symlink_metadata(path).ok()?;
    if metadata.is_symlink() {
        let target = fs_err::read_link(path).ok()?;
        target.to_str().is_some().then_some(FileKind::Link(target))
    } else if metadata.is_dir() {
        Some(FileKind::Directory)
    } else {
        let item = if metadata.mode() & 0o111 == 0 {
            FileKind::File
        } else {
            FileKind::Program
        };
        metadata.is_file().then_some(item)
    }
}

/// What a cryptographic library reads in FIPS mode, and aborts without: the checksum by which it
/// tests itself, in OpenSSL's, GnuTLS's or NSS's manner, and OpenSSL 3's provider.
fn fips_files_of(library: &Path) -> Vec<PathBuf> {
    let name = name_of(library);
    let Some((stem, _)) = name.split_once(".so") else {
        return Vec::new();
    };
    let mut names = vec![
        format!(".{name}.hmac"),
        format!("fipscheck/{name}.hmac"),
        format!("{stem}.chk"),
    ];
    if name.starts_with("libcrypto.so.3") {
        names.push("ossl-modules/fips.so".into());
    }
    let folder = library.parent().unwrap_or(library);
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// The interpreter of a script, or the libraries that a linker script stands for.
fn files_named_in(file: &Path) -> Vec<PathBuf> {
    let mut head = Vec::new();
    let _ = fs_err::File::open(file).and_then(|file| file.take(SCRIPT_HEAD).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head);
    if let Some(command) = head.strip_prefix("#!") {
        return command
            .split_whitespace()
            .take(1)
            .map(PathBuf::from)
            .collect();
    }
    if !name_of(file).ends_with(".so") {
        return Vec::new();
    }
    let words = head.split(|letter: char| letter.is_whitespace() || "(),".contains(letter));
    words
        .filter(|word| word.starts_with('/') && word.contains("lib"))
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use fs_err::os::unix::fs::symlink;

    use super::*;

    fn scratch() -> (tempfile::TempDir, PathBuf) {
        let directory = tempfile::tempdir().unwrap();
        let top = probe::real(directory.path());
        fs_err::create_dir_all(top.join("usr/bin")).unwrap();
        fs_err::write(top.join("usr/bin/tool-1"), "").unwrap();
        (directory, top)
    }

    fn names(selection: &Selection, top: &Path) -> Vec<String> {
        let inside = selection
            .items
            .keys()
            .flat_map(|path| path.strip_prefix(top));
        inside
            .skip(1)
            .map(|path| path.display().to_string())
            .collect()
    }

    #[test]
    fn every_link_on_the_way_comes_along_and_nothing_else() {
        let (_keep, top) = scratch();
        fs_err::write(top.join("usr/bin/other"), "").unwrap();
        symlink("usr/bin", top.join("bin")).unwrap();
        symlink("../bin/tool-1", top.join("usr/bin/tool")).unwrap();

        let mut selection = Selection::default();
        selection.add(top.join("bin/tool"));
        assert_eq!(
            names(&selection, &top),
            ["bin", "usr", "usr/bin", "usr/bin/tool", "usr/bin/tool-1"]
        );
    }

    #[test]
    fn links_that_dangle_or_loop_are_left_out() {
        let (_keep, top) = scratch();
        symlink("nothing", top.join("usr/bin/dangling")).unwrap();
        symlink("loop", top.join("usr/bin/loop")).unwrap();

        let mut selection = Selection::default();
        selection.add_tree(&top, |_| false);
        assert_eq!(
            names(&selection, &top),
            ["usr", "usr/bin", "usr/bin/tool-1"]
        );
    }

    #[test]
    fn a_linker_script_brings_the_library_that_it_names() {
        let (_keep, top) = scratch();
        fs_err::write(top.join("libz.so.1"), "").unwrap();
        let script = format!("/* a script */\nINPUT({}/libz.so.1)\n", top.display());
        fs_err::write(top.join("libz.so"), script).unwrap();

        let mut selection = Selection::default();
        selection.add(top.join("libz.so"));
        assert_eq!(names(&selection, &top), ["libz.so", "libz.so.1"]);
    }

    #[test]
    fn a_library_brings_the_checksums_that_it_reads_in_fips_mode() {
        let (_keep, top) = scratch();
        for name in [
            "libcrypto.so.1.1.1k",
            ".libcrypto.so.1.1.1k.hmac",
            ".libssl.so.1.1.hmac",
        ] {
            fs_err::write(top.join(name), "").unwrap();
        }
        symlink("libcrypto.so.1.1.1k", top.join("libcrypto.so.1.1")).unwrap();
        symlink(
            ".libcrypto.so.1.1.1k.hmac",
            top.join(".libcrypto.so.1.1.hmac"),
        )
        .unwrap();

        let mut selection = Selection::default();
        selection.add(top.join("libcrypto.so.1.1"));
        assert_eq!(
            names(&selection, &top),
            [
                ".libcrypto.so.1.1.1k.hmac",
                ".libcrypto.so.1.1.hmac",
                "libcrypto.so.1.1",
                "libcrypto.so.1.1.1k"
            ]
        );
    }

    #[test]
    fn a_program_brings_its_libraries() {
        let mut selection = Selection::default();
        selection.add("/bin/sh");
        assert!(
            selection
                .items
                .keys()
                .any(|path| name_of(path) == "libc.so.6")
        );
    }
}
