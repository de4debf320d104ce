//! Whether an entry's programs and libraries will find in a replacement all that they use.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hstore_spec::{DepTypes, EntryHash};

use super::{Result, SpliceError, Splicer, is_shared_library};
use crate::disk;
use crate::elf::{Linkage, Symbol, Symbols};
use crate::entry::{Entry, Item, ItemKind};
use crate::format::METADATA_DIRECTORY;

/// An entry whose path gives way to another that is no copy of it.
pub(super) struct Replacement {
    pub(super) old: Entry,
    pub(super) new: PathBuf,
    /// The old entry, or what it leads to if it is a bridge.
    pub(super) old_package: EntryHash,
    /// The old package and the new, for people.
    pub(super) names: [String; 2],
}

/// A program or a library of the entry that is spliced.
struct Binary<'a> {
    item: &'a Item,
    path: PathBuf,
    linkage: Linkage,
    /// The libraries that it asks for, where its own search path finds them today.
    libraries: Vec<PathBuf>,
}

impl Replacement {
    fn moved(&self, path: &Path) -> Option<PathBuf> {
        Some(self.new.join(path.strip_prefix(self.old.path()).ok()?))
    }
}

impl Splicer<'_> {
    pub(super) fn check(
        &self,
        original: &Entry,
        items: &[Item],
        replacements: &[Replacement],
        warn: &dyn Fn(String),
    ) -> Result<()> {
        if replacements.is_empty() {
            return Ok(());
        }
        let binaries = Vec::from_iter(items.iter().filter_map(|item| Binary::of(original, item)));
        for replacement in replacements {
            let [old, new] = replacement.names.clone();
            let listed = files_for_linking(replacement.old.path())?;
            let mut missing = BTreeMap::new();
            for binary in &binaries {
                let names = self.missing(binary, replacement, &listed, replacements);
                missing.extend((!names.is_empty()).then(|| (binary.item.path.clone(), names)));
            }
            if !missing.is_empty() {
                return Err(SpliceError::Missing {
                    dependent: original.node().to_string(),
                    old,
                    new,
                    missing,
                });
            }
            if self.may_hold_code_of(replacement, &listed, original, &binaries) {
                warn(format!(
                    "it may have linked {old} statically, and then still holds that code"
                ));
            }
        }
        Ok(())
    }

    /// The libraries and symbols that `binary` has from the old entry, and would no longer find.
    fn missing(
        &self,
        binary: &Binary<'_>,
        replacement: &Replacement,
        listed: &[PathBuf],
        all: &[Replacement],
    ) -> BTreeSet<String> {
        let (mut missing, mut old, mut new) = (BTreeSet::new(), Vec::new(), Vec::new());
        for library in &binary.libraries {
            let Some(moved) = replacement.moved(library) else {
                continue;
            };
            if let Some(symbols) = self.symbols(&moved) {
                old.extend(self.symbols(library));
                new.push(symbols);
            } else {
                missing.extend(library.file_name().map(|name| name.display().to_string()));
            }
        }
        let Some(symbols) = Symbols::of(&binary.path) else {
            return missing;
        };
        let is_program = binary.linkage.interpreter.is_some();
        let copied = symbols.variables.iter().filter(|_| is_program);
        let gives = |libraries: &[Arc<Symbols>], symbol: &Symbol| {
            libraries.iter().any(|it| it.is_source_of(symbol))
        };
        let mut wanted = Vec::from_iter(symbols.imports.iter().chain(copied));
        wanted.retain(|symbol| gives(&old, symbol));
        wanted.retain(|symbol| !new.iter().any(|library| library.provides(symbol)));

        // A plug-in may leave it to the program that loads it to ask for the library.
        let shared = || listed.iter().filter(|path| is_shared_library(path));
        let any_old = Vec::from_iter(shared().filter_map(|path| self.symbols(path)));
        let any_new = shared().filter_map(|path| self.symbols(&replacement.moved(path)?));
        let any_new = Vec::from_iter(any_new);
        wanted.extend(symbols.imports.iter().filter(|symbol| {
            missing.is_empty()
                && !gives(&old, symbol)
                && gives(&any_old, symbol)
                && !any_new.iter().any(|library| library.provides(symbol))
        }));

        if !wanted.is_empty() {
            let loaded = self.loaded_after(binary, all);
            wanted.retain(|symbol| !loaded.iter().any(|library| library.provides(symbol)));
        }
        missing.extend(wanted.iter().map(ToString::to_string));
        missing
    }

    /// Every library that `binary` will load, since a symbol may have moved from one to another.
    fn loaded_after(&self, binary: &Binary<'_>, all: &[Replacement]) -> Vec<Arc<Symbols>> {
        let (mut waiting, mut seen) = (binary.libraries.clone(), HashSet::new());
        while let Some(path) = waiting.pop() {
            let path = all.iter().find_map(|it| it.moved(&path)).unwrap_or(path);
            // `$ORIGIN/../lib` gives one file ever longer names.
            if let Ok(real) = fs_err::canonicalize(&path)
                && seen.insert(real)
                && let Some(linkage) = Linkage::of(&path)
            {
                waiting.extend(found_libraries(&path, &linkage));
            }
        }
        Vec::from_iter(seen.iter().filter_map(|path| self.symbols(path)))
    }

    /// Whether the old entry has an archive, and a dependent either asks for none of its shared
    /// libraries or defines one of their functions.
    fn may_hold_code_of(
        &self,
        replacement: &Replacement,
        listed: &[PathBuf],
        original: &Entry,
        binaries: &[Binary<'_>],
    ) -> bool {
        let is_archive = |path: &PathBuf| path.extension().is_some_and(|it| it == "a");
        if binaries.is_empty() || !listed.iter().any(is_archive) {
            return false;
        }
        let is_linked = (original.record().build.deps.iter()).any(|link| {
            link.hash == replacement.old_package && link.types.contains(DepTypes::LINK)
        });
        let mut libraries = binaries.iter().flat_map(|binary| &binary.libraries);
        if is_linked && !libraries.any(|library| library.starts_with(replacement.old.path())) {
            return true;
        }
        let shared = listed.iter().filter(|path| is_shared_library(path));
        let old = Vec::from_iter(shared.filter_map(|path| self.symbols(path)));
        let mut functions = (binaries.iter())
            .flat_map(|binary| Symbols::functions_in(&binary.path).unwrap_or_default());
        functions.any(|name| name != "main" && old.iter().any(|library| library.has(&name)))
    }
}

impl<'a> Binary<'a> {
    fn of(entry: &Entry, item: &'a Item) -> Option<Self> {
        if !matches!(item.kind, ItemKind::File { .. }) || item.path.starts_with(METADATA_DIRECTORY)
        {
            return None;
        }
        let path = entry.path().join(&item.path);
        let linkage = Linkage::of(&path)?;
        Some(Self {
            item,
            libraries: found_libraries(&path, &linkage),
            path,
            linkage,
        })
    }
}

fn found_libraries(file: &Path, linkage: &Linkage) -> Vec<PathBuf> {
    let mut directories = linkage.search_directories(file.parent().unwrap_or(file));
    // Joining an absolute name gives that name, so one empty directory covers that case.
    directories.push(PathBuf::new());
    let find = |name: &String| {
        let mut candidates = directories.iter().map(|directory| directory.join(name));
        candidates.find(|path| path.is_absolute() && path.exists())
    };
    linkage.needed.iter().filter_map(find).collect()
}

/// What lies directly in the library directories of a prefix.
fn files_for_linking(prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for directory in ["lib", "lib64"].map(|name| prefix.join(name)) {
        files.extend((disk::names(&directory)?.iter()).map(|name| directory.join(name)));
    }
    Ok(files)
}
