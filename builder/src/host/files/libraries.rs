//! Finds shared libraries where the dynamic loader would.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hstore_store::elf::Linkage;

use crate::host::probe;

/// The directories that the loader searches unasked.
static DEFAULT: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let [system, root] = ["/usr", "/"].map(|prefix| probe::library_directories(Path::new(prefix)));
    system
        .into_iter()
        .zip(root)
        .flat_map(<[_; 2]>::from)
        .filter(|path| path.is_dir())
        .collect()
});

/// The directories that the loader knows only through /etc/ld.so.cache, which no sandbox has.
static CONFIGURED: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let files = probe::children("/etc/ld.so.conf.d")
        .into_iter()
        .chain(["/etc/ld.so.conf".into()]);
    let text = files
        .flat_map(fs_err::read_to_string)
        .collect::<Vec<_>>()
        .join("\n");
    let lines = text
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    lines
        .filter(|line| line.starts_with('/'))
        .map(PathBuf::from)
        .collect()
});

/// The directory that holds the system's libc.
pub(in crate::host) fn libc_directory() -> Option<PathBuf> {
    Some(by_default("libc.so.6")?.parent()?.to_owned())
}

/// The names of the shared libraries that a build which sees the live system can come to link.
pub fn system_libraries() -> Vec<String> {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let files = (DEFAULT.iter().chain(CONFIGURED.iter())).flat_map(probe::children);
        let names = files.map(|file| probe::name_of(&file).to_owned());
        names.filter(|name| name.contains(".so")).collect()
    });
    NAMES.clone()
}

/// The library that the loader finds by this name, for a program with no search path.
pub fn system_library(name: &str) -> Option<PathBuf> {
    by_default(name).or_else(|| by_configuration(name))
}

pub(super) fn by_default(name: &str) -> Option<PathBuf> {
    find(name, DEFAULT.iter())
}

pub(super) fn by_configuration(name: &str) -> Option<PathBuf> {
    find(name, CONFIGURED.iter())
}

/// The first library called `name` in `directories`. Those for 32 bits are passed over.
pub(super) fn find<'a>(
    name: &str,
    directories: impl Iterator<Item = &'a PathBuf>,
) -> Option<PathBuf> {
    directories
        .map(|directory| directory.join(name))
        .find(|path| Linkage::of(path).is_some())
}
