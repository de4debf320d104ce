//! The files of the host that a closure needs in order to start: the loader, libraries and a shell.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use hstore_diagnostic::Result;
use hstore_store::elf::Linkage;
use hstore_store::format::METADATA_DIRECTORY;
use hstore_store::{Entry, ItemKind};

use crate::Contents;
use crate::members::{Member, Members};

/// Apptainer starts every command through these.
const ALWAYS: [&str; 2] = ["/bin/sh", "/usr/bin/env"];

/// The interpreters that are one program, with no files beside it.
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "env"];

/// What glibc loads by itself, to look names up and to cancel a thread.
const LOADED_BY_LIBC: [&str; 3] = ["libnss_files.so.2", "libnss_dns.so.2", "libgcc_s.so.1"];

/// How the names of drivers start. They must match the kernel of the machine that runs the image.
const DRIVERS: [&str; 6] = [
    "libcuda.so",
    "libcudadebugger.so",
    "libnvidia-",
    "libnvcuvid.so",
    "libnvoptix.so",
    "libze_intel_gpu.so",
];

/// The kernel gives up on a path with more links.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub(crate) struct HostFiles {
    /// Each regular file, by its real path, and each link on the way to one, with its target.
    paths: BTreeMap<PathBuf, Option<PathBuf>>,
    /// The real paths of the libraries that the entries need, by the names that they ask for.
    pub(crate) libraries: BTreeMap<String, PathBuf>,
    pub(crate) missing_libraries: BTreeSet<String>,
    pub(crate) missing_interpreters: BTreeSet<String>,
}

struct Search<'a> {
    contents: &'a Contents<'a>,
    /// The real paths of the stores.
    roots: BTreeSet<PathBuf>,
    /// The name of every file in the closure.
    own_names: HashSet<OsString>,
    library_path: Vec<PathBuf>,
    /// The real path of libc's directory, where the loader looks with no cache.
    default_directory: Option<PathBuf>,
    seen: HashSet<PathBuf>,
    programs: BTreeSet<PathBuf>,
    found: HostFiles,
}

impl HostFiles {
    pub(crate) fn find(entries: &[Entry], contents: &Contents<'_>) -> Result<Self> {
        let mut variables = BTreeMap::new();
        (contents.environment.iter()).for_each(|change| change.apply(&mut variables));
        let library_path = variables.remove("LD_LIBRARY_PATH").unwrap_or_default();
        let libc = (contents.find_library)("libc.so.6");
        let roots = entries
            .iter()
            .map(|it| fs_err::canonicalize(it.store().root()));
        let mut search = Search {
            contents,
            roots: roots.collect::<Result<_, _>>()?,
            own_names: HashSet::new(),
            library_path: Vec::from_iter(std::env::split_paths(&library_path)),
            default_directory: libc.and_then(|libc| fs_err::canonicalize(libc.parent()?).ok()),
            seen: HashSet::new(),
            programs: BTreeSet::from(ALWAYS.map(PathBuf::from)),
            found: Self::default(),
        };
        let mut files = Vec::new();
        for entry in entries {
            let items = entry.items()?.into_iter();
            for item in items.filter(|item| !item.path.starts_with(METADATA_DIRECTORY)) {
                let name = item.path.file_name().unwrap_or_default();
                search.own_names.insert(name.to_owned());
                let is_library = name.to_string_lossy().contains(".so");
                if matches!(item.kind, ItemKind::File { executable, .. } if executable || is_library)
                {
                    files.push(entry.path().join(&item.path));
                }
            }
        }
        for file in files {
            search.examine(&file)?;
        }
        let libraries = std::mem::take(&mut search.found.libraries);
        let loaded = LOADED_BY_LIBC.into_iter().filter_map(contents.find_library);
        for file in std::mem::take(&mut search.programs)
            .into_iter()
            .chain(loaded)
        {
            search.take(&file)?;
        }
        Ok(Self {
            libraries,
            ..search.found
        })
    }

    /// Adds them at the paths that they have here.
    pub(crate) fn add_to(&self, members: &mut Members<'_>) -> Result<()> {
        for (path, target) in &self.paths {
            let member = match target {
                Some(target) => Member::Symlink(target.clone()),
                None => Member::of_host(path)?,
            };
            members.add(path, member);
        }
        Ok(())
    }
}

impl Search<'_> {
    /// Takes what a program, a library or a script needs.
    fn examine(&mut self, file: &Path) -> Result<()> {
        let mut start = Vec::new();
        fs_err::File::open(file)?
            .take(256)
            .read_to_end(&mut start)?;
        if let Some(rest) = start.strip_prefix(b"#!") {
            self.note_interpreter(
                String::from_utf8_lossy(rest)
                    .lines()
                    .next()
                    .unwrap_or_default(),
            );
            return Ok(());
        }
        let Some(linkage) = Linkage::of(file) else {
            return Ok(());
        };
        if let Some(loader) = &linkage.interpreter {
            self.take(loader)?;
        }
        let directories = linkage.search_directories(file.parent().unwrap_or(file));
        for name in &linkage.needed {
            if let Some(path) = self.locate(name, &directories)
                && let Some(real) = self.take(&path)?
            {
                self.found.libraries.entry(name.clone()).or_insert(real);
            }
        }
        Ok(())
    }

    fn locate(&mut self, name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
        let searched = directories.iter().chain(&self.library_path);
        let mut candidates = searched.map(|directory| directory.join(name));
        let found = candidates.find(|path| path.is_absolute() && path.is_file());
        if DRIVERS.iter().any(|driver| name.starts_with(driver)) {
            self.found.missing_libraries.insert(name.into());
            return None;
        }
        // The program that loads this file may have the search path that it lacks.
        if found.is_some() || self.own_names.contains(&OsString::from(name)) {
            return found;
        }
        let Some(path) = (self.contents.find_library)(name) else {
            self.found.missing_libraries.insert(name.into());
            return None;
        };
        // An image has no /etc/ld.so.cache, through which other directories are known.
        let directory = path.parent().and_then(|it| fs_err::canonicalize(it).ok());
        if let Some(default) = &self.default_directory
            && directory.as_ref() != Some(default)
            && !name.contains('/')
        {
            (self.found.paths).insert(default.join(name), Some(path.clone()));
        }
        Some(path)
    }

    fn note_interpreter(&mut self, line: &str) {
        let mut words = line.split_whitespace().map(Path::new);
        let mut program = words.next().unwrap_or(Path::new(""));
        if program.ends_with("env") {
            self.programs.insert(program.to_owned());
            let is_option = |word: &&Path| word.to_string_lossy().starts_with('-');
            program = words.find(|word| !is_option(word)).unwrap_or(program);
        }
        let is_stored = self.roots.iter().any(|root| program.starts_with(root));
        if is_stored || self.own_names.contains(program.as_os_str()) {
            return;
        }
        if SHELLS.iter().any(|shell| program.ends_with(shell)) {
            self.programs.insert(Path::new("/bin").join(program));
        } else if !program.as_os_str().is_empty() {
            (self.found.missing_interpreters).insert(program.display().to_string());
        }
    }

    /// Takes a file with the links that lead to it and all that it needs. Returns its real path,
    /// unless it is in a store, stays behind or does not exist.
    fn take(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let Ok(real) = fs_err::canonicalize(path) else {
            return Ok(None);
        };
        if self.is_stored(&real) {
            return Ok(None);
        }
        let goes_along = !self.stays_behind(path) && !self.stays_behind(&real);
        if goes_along {
            self.take_links(path, 0)?;
            self.found.paths.insert(real.clone(), None);
        }
        if self.seen.insert(real.clone()) {
            self.examine(&real)?;
        }
        Ok(goes_along.then_some(real))
    }

    fn take_links(&mut self, path: &Path, depth: usize) -> Result<()> {
        let mut reached = PathBuf::from("/");
        for component in path.components() {
            if component == Component::ParentDir {
                reached.pop();
                continue;
            }
            let next = reached.join(component);
            if next.is_symlink() && depth < MAX_LINKS {
                let target = fs_err::read_link(&next)?;
                self.take_links(&reached.join(&target), depth + 1)?;
                // The way to a store is this user's own, and the image has another.
                let leads_to_store = || {
                    let real = fs_err::canonicalize(&next).unwrap_or_default();
                    self.roots.iter().any(|root| root.starts_with(&real))
                };
                if !self.is_stored(&next) && !leads_to_store() {
                    self.found.paths.insert(next.clone(), Some(target));
                }
            }
            reached = fs_err::canonicalize(next)?;
        }
        Ok(())
    }

    fn is_stored(&self, real: &Path) -> bool {
        self.roots.iter().any(|root| real.starts_with(root))
    }

    fn stays_behind(&self, path: &Path) -> bool {
        (self.contents.left_out.iter()).any(|directory| path.starts_with(directory))
    }
}
