//! Making a spliced entry: a copy of another, in which the paths of some entries are others'.
//!
//! [`format::splice`](crate::format::splice) says how a graph describes that.

mod bridge;
mod check;
mod error;
mod rename;

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hstore_spec::{Build, DepTypes, Graph, Vertex};

use self::check::Replacement;
pub use self::error::SpliceError;
use self::rename::Renames;
use super::relocate::{Relocated, Rewrite, rewrite_environment};
use super::{Entry, Item, ItemKind, Lease, Receiver, Sealed, read_many};
use crate::elf::Symbols;
use crate::format::{EntryId, Facts, Record, splice};

type Result<T> = std::result::Result<T, SpliceError>;

/// Makes the spliced entries of one graph, on any number of threads.
pub struct Splicer<'a> {
    lease: &'a Lease,
    graph: &'a Graph,
    /// The libraries that have been read, since every dependent asks about the same few.
    libraries: Mutex<HashMap<PathBuf, Option<Arc<Symbols>>>>,
}

impl<'a> Splicer<'a> {
    /// Reads nothing yet.
    pub fn new(lease: &'a Lease, graph: &'a Graph) -> Self {
        Self {
            lease,
            graph,
            libraries: Mutex::default(),
        }
    }

    /// Makes the spliced vertex or the bridge at `position`. Its original, and what it will refer
    /// to, must be in the store. `warn` hears of old code that the copy may still hold.
    pub fn make(&self, position: usize, warn: &dyn Fn(String)) -> Result<Sealed> {
        let vertex = &self.graph[position];
        match (splice::original(vertex), splice::ends(vertex)) {
            (Some(original), _) => self.copy(original, position, warn),
            (None, Some((old, new))) => self.bridge(old, new, position),
            (None, None) => Err(crate::Error::Missing(EntryId::from(vertex).into()).into()),
        }
    }

    fn copy(&self, source: usize, position: usize, warn: &dyn Fn(String)) -> Result<Sealed> {
        let original = self.entry(source)?;
        if let Some(binding) = &original.record().bound {
            return Err(SpliceError::Bound {
                entry: original.node().to_string(),
                file: binding.file.clone(),
            });
        }
        let moves = splice::moves(self.graph, position);
        let id = |position: usize| EntryId::from(&self.graph[position]);
        let ids = HashMap::from_iter(moves.iter().map(|&(old, new)| (id(old), id(new))));
        let mut replacements = Vec::new();
        for &(old, new) in &moves {
            let is_copy = splice::original(&self.graph[new]) == Some(old);
            if !is_copy && original.record().references.contains(&id(old)) {
                replacements.push(self.replacement(old, new)?);
            }
        }
        let items = original.items()?;
        self.check(&original, &items, &replacements, warn)?;

        let renames = Renames::new(&ids);
        let mut receiver = self.receiver(&original, position, &ids, &renames)?;
        let (directories, others): (Vec<_>, Vec<_>) =
            (items.iter()).partition(|item| item.kind == ItemKind::Directory);
        for item in directories {
            receiver.directory(&item.path)?;
        }
        read_many(&others, |item| add(&receiver, &original, item, &renames))?;
        // The copy gets digests of its own, which would hide the damage for good.
        if !original.is_intact()? {
            return Err(SpliceError::Damaged(label(&self.graph[source])));
        }
        receiver.restrict_like(original.path())?;
        Ok(receiver.finish_new(self.beneath(position))?)
    }

    /// Starts the copy, with the record of the original as it has to be there.
    fn receiver(
        &self,
        original: &Entry,
        position: usize,
        moved: &HashMap<EntryId, EntryId>,
        renames: &Renames,
    ) -> Result<Receiver> {
        let was = original.record();
        let kept = was.references.iter();
        let mut references =
            BTreeSet::from_iter(kept.map(|id| moved.get(id).unwrap_or(id).clone()));
        let vertex = &self.graph[position];
        let needed = splice::needs(vertex).filter(|&it| Some(it) != splice::original(vertex));
        references.extend(stored(needed.map(|it| &self.graph[it])));
        let mut run_environment = was.run_environment.clone();
        rewrite_environment(renames, &mut run_environment);
        self.receive(Facts {
            references: Vec::from_iter(references),
            run_environment,
            ..self.facts_like(was, position)
        })
    }

    /// The facts of a vertex that is made from the entry with this record, less what it refers to.
    fn facts_like(&self, record: &Record, position: usize) -> Facts {
        Facts {
            build: self.graph.build(position),
            references: Vec::new(),
            inputs: record.inputs.clone(),
            provenance: record.provenance.clone(),
            run_environment: Vec::new(),
            extends: record.extends.clone(),
            bound: None,
            beneath: Vec::new(),
            ..**record
        }
    }

    fn receive(&self, facts: Facts) -> Result<Receiver> {
        Ok(self
            .lease
            .receive(Record::new(facts).map_err(std::io::Error::other)?)?)
    }

    fn beneath(&self, position: usize) -> Vec<Build> {
        let positions = self.graph.closure(&[position], DepTypes::ALL);
        Vec::from_iter(positions[1..].iter().map(|&below| self.graph.build(below)))
    }

    fn replacement(&self, old: usize, new: usize) -> Result<Replacement> {
        let package = |position: usize| {
            let vertex = &self.graph[position];
            splice::ends(vertex).map_or(vertex, |(_, new)| &self.graph[new])
        };
        Ok(Replacement {
            old: self.entry(old)?,
            new: self.entry(new)?.path().to_owned(),
            old_package: package(old).entry_hash(),
            names: [old, new].map(|position| label(package(position))),
        })
    }

    fn entry(&self, position: usize) -> Result<Entry> {
        let id = EntryId::from(&self.graph[position]);
        let entry = self.lease.require(&[id])?.remove(0);
        match entry.is_in_place() {
            true => Err(SpliceError::InPlace(entry.node().to_string())),
            false => Ok(entry),
        }
    }

    fn symbols(&self, library: &Path) -> Option<Arc<Symbols>> {
        let mut known = (self.libraries.lock()).unwrap_or_else(PoisonError::into_inner);
        let read = || Symbols::of(library).map(Arc::new);
        known.entry(library.to_owned()).or_insert_with(read).clone()
    }
}

fn add(receiver: &Receiver, original: &Entry, item: &Item, renames: &Renames) -> crate::Result<()> {
    match &item.kind {
        ItemKind::Directory => receiver.directory(&item.path),
        ItemKind::Symlink { target } => {
            let mut target = target.as_os_str().as_bytes().to_vec();
            let end = target.len();
            renames.apply_before(&mut target, end);
            receiver.symlink(&item.path, std::ffi::OsString::from_vec(target).as_ref())
        }
        &ItemKind::File { executable, .. } => {
            let contents = Relocated::new(renames, original.read(item)?);
            receiver.file(&item.path, executable, contents)
        }
    }
}

fn stored<'a>(vertices: impl Iterator<Item = &'a Vertex>) -> impl Iterator<Item = EntryId> {
    let in_store = vertices.filter(|vertex| vertex.node.external.is_none());
    in_store.map(EntryId::from)
}

/// A package, so that it can be told from another of the same name and version.
fn label(vertex: &Vertex) -> String {
    match &vertex.node.external {
        Some(external) => format!("{} (in {})", vertex.node, external.prefix.display()),
        None => format!("{} /{}", vertex.node, vertex.entry_hash().short()),
    }
}

fn is_shared_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".so") || name.contains(".so.")
}
