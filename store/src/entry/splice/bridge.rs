//! Making a bridge: links with the names of a replaced entry, into its replacement.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hstore_spec::Node;
use walkdir::WalkDir;

use super::{Result, SpliceError, Splicer, is_shared_library, label, stored};
use crate::disk;
use crate::elf::Symbols;
use crate::entry::Sealed;
use crate::format::{Facts, METADATA_DIRECTORY, splice};

/// Each family of MPI libraries, by a symbol that only its `mpi.h` names.
const MPI_ABIS: [(&str, &str); 2] = [
    ("ompi_mpi_comm_world", "Open MPI's ABI"),
    ("MPIR_Dup_fn", "MPICH's ABI"),
];

const ALTERNATIVES: &str = "/etc/alternatives";

/// The target of each link, by its path in the bridge.
type Links = BTreeMap<PathBuf, PathBuf>;

struct Library {
    path: PathBuf,
    symbols: Arc<Symbols>,
}

impl Splicer<'_> {
    pub(super) fn bridge(&self, old: usize, new: usize, position: usize) -> Result<Sealed> {
        let (replaced, replacement) = (self.entry(old)?, &self.graph[new]);
        let prefix = match &replacement.node.external {
            Some(external) => external.prefix.clone(),
            None => self.entry(new)?.path().to_owned(),
        };
        let old_files = files_in(replaced.path(), splice::is_bridge(replaced.node()));
        let before = self.libraries(old_files.iter().map(|file| replaced.path().join(file)));
        let after = self.libraries(library_files(&replacement.node, &prefix).into_iter());
        if after.is_empty() && !before.is_empty() && replacement.node.external.is_some() {
            return Err(SpliceError::NoLibraries(label(replacement)));
        }
        let (old_abi, new_abi) = (mpi_abi(&before), mpi_abi(&after));
        if replacement.node.provides.contains_key("mpi") && old_abi != new_abi {
            let old = splice::ends(&self.graph[old]).map_or(old, |(_, package)| package);
            return Err(SpliceError::OtherMpi {
                old: label(&self.graph[old]),
                old_abi,
                new: label(replacement),
                new_abi,
            });
        }

        let mut links = Links::new();
        for library in &before {
            let name = (library.path.strip_prefix(replaced.path())).unwrap_or(&library.path);
            let same = after.iter().find(|it| it.path == prefix.join(name));
            let found = same.or_else(|| counterpart(library, &after));
            links.extend(found.map(|found| (name.to_owned(), found.path.clone())));
        }
        if is_shared_prefix(&prefix) {
            let others = old_files
                .into_iter()
                .filter(|file| !is_shared_library(file));
            links.extend(others.filter_map(|file| namesake(file, &prefix, &replacement.node)));
        } else {
            mirror(&prefix, Path::new(""), &mut links)?;
        }

        let mut facts = Facts {
            references: Vec::from_iter(stored([replacement].into_iter())),
            extends: Vec::new(),
            ..self.facts_like(replaced.record(), position)
        };
        facts.inputs.sources.clear();
        facts.provenance.restricted = false;
        facts.provenance.recipe_fingerprint.clear();
        self.write_links(facts, &links, position)
    }

    fn write_links(&self, facts: Facts, links: &Links, position: usize) -> Result<Sealed> {
        let receiver = self.receive(facts)?;
        let above = links.keys().flat_map(|link| link.ancestors().skip(1));
        for directory in BTreeSet::from_iter(above.filter(|path| *path != Path::new(""))) {
            receiver.directory(directory)?;
        }
        let normalizer = self.lease.store().normalizer()?;
        for (link, target) in links {
            let mut target = target.clone().into_os_string().into_vec();
            normalizer.apply(&mut target);
            receiver.symlink(link, std::ffi::OsString::from_vec(target).as_ref())?;
        }
        Ok(receiver.finish_new(self.beneath(position))?)
    }

    fn libraries(&self, files: impl Iterator<Item = PathBuf>) -> Vec<Library> {
        let read = |path: PathBuf| {
            let symbols = self.symbols(&fs_err::canonicalize(&path).ok()?)?;
            Some(Library { path, symbols })
        };
        let named = files.filter(|path| is_shared_library(path));
        named.filter_map(read).collect()
    }
}

/// The paths of a prefix's files and links within it. A bridge's directories may be links.
fn files_in(prefix: &Path, follow_links: bool) -> Vec<PathBuf> {
    let walk = WalkDir::new(prefix).follow_links(follow_links);
    let found = (walk.sort_by_file_name().into_iter())
        .filter_entry(|found| found.file_name() != METADATA_DIRECTORY)
        .filter_map(|found| found.ok().filter(|found| !found.file_type().is_dir()));
    Vec::from_iter(found.filter_map(|it| Some(it.path().strip_prefix(prefix).ok()?.to_owned())))
}

/// Whether other packages lie in a prefix too.
fn is_shared_prefix(prefix: &Path) -> bool {
    ["/", "/usr", "/usr/local"].map(Path::new).contains(&prefix)
}

/// The files that may be a replacement's libraries.
fn library_files(node: &Node, prefix: &Path) -> Vec<PathBuf> {
    let Some(external) = &node.external else {
        return Vec::from_iter(files_in(prefix, false).iter().map(|file| prefix.join(file)));
    };
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let mut directories = Vec::from([&multiarch, "lib64", "lib"].map(|name| prefix.join(name)));
    directories.extend(external.extra_rpaths.iter().cloned());
    let mut variables = BTreeMap::new();
    (external.environment.iter()).for_each(|change| change.apply(&mut variables));
    let searched = variables.remove("LD_LIBRARY_PATH").unwrap_or_default();
    directories.extend(std::env::split_paths(&searched).filter(|path| path.is_absolute()));
    // RHEL keeps each MPI in a directory of its name, and Intel's has `lib/release`.
    let deeper = [format!("lib64/{}/lib", node.name), "lib/release".into()];
    directories.extend(deeper.map(|name| prefix.join(name)));
    let find = |soname: &String| {
        let mut candidates = directories.iter().map(|directory| directory.join(soname));
        candidates.find(|path| path.exists())
    };
    external.sonames.iter().filter_map(find).collect()
}

/// The library of the same name, or else the one that offers the most of the same symbols.
fn counterpart<'a>(old: &Library, candidates: &'a [Library]) -> Option<&'a Library> {
    let is_namesake = |new: &Library| new.path.file_name() == old.path.file_name();
    let scored = (candidates.iter().rev())
        .map(|new| ((is_namesake(new), old.symbols.overlap(&new.symbols)), new));
    let best = scored.max_by_key(|(score, _)| *score);
    best.filter(|(score, _)| *score != (false, 0))
        .map(|(_, new)| new)
}

fn mpi_abi(libraries: &[Library]) -> &'static str {
    let has = |symbol| libraries.iter().any(|library| library.symbols.has(symbol));
    let known = MPI_ABIS.iter().find(|(symbol, _)| has(symbol));
    known.map_or(
        "an ABI that is neither MPICH's nor Open MPI's",
        |(_, name)| name,
    )
}

/// The link to the file of the same name in a shared prefix. Where several packages would have that
/// name, Debian gives each a suffix, as in `mpicc.mpich`, and the plain name may be any of them.
fn namesake(file: PathBuf, prefix: &Path, node: &Node) -> Option<(PathBuf, PathBuf)> {
    let plain = prefix.join(&file);
    let candidates = [plain.with_added_extension(node.name.as_str()), plain];
    let is_anyones = |path| fs_err::read_link(path).is_ok_and(|to| to.starts_with(ALTERNATIVES));
    let found = candidates
        .iter()
        .find(|it| it.is_file() && !is_anyones(*it));
    Some((file, found?.clone()))
}

/// Links all that `directory` of a prefix holds, a whole directory at once where no link lies in it.
fn mirror(prefix: &Path, directory: &Path, links: &mut Links) -> Result<()> {
    for name in disk::names(&prefix.join(directory))? {
        let (path, is_ours) = (directory.join(&name), name == METADATA_DIRECTORY);
        let target = prefix.join(&path);
        let first_within = links.range(path.clone()..).next();
        match first_within.filter(|(link, _)| link.starts_with(&path)) {
            Some((link, _)) if *link != path && target.is_dir() => mirror(prefix, &path, links)?,
            None if !is_ours => drop(links.insert(path, target)),
            _ => {}
        }
    }
    Ok(())
}
