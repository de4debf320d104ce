//! Turning what a build installed into an entry.

mod compressed;
mod elf;
mod gdb;
mod libraries;
mod r;
mod rewrite;
mod scan;
mod survey;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use hstore_spec::{DepTypes, Graph};

use rewrite::Original;
use scan::{Findings, Scanner};

use super::modes::{file_mode, seal_directory};
use super::store::read_many;
use super::{Entry, Item, ItemKind, Sealed, Staging, items};
use crate::disk::{self, FIXED_TIME};
use crate::format::{
    Binding, Draft, EntryId, Facts, METADATA_DIRECTORY, RECORD_PATH, Record, Tree,
};
use crate::{Error, Result};

/// The folder, in an entry's metadata, of the files that named a compiler wrapper. The builds of
/// dependents see these in place of the installed ones, which name the real compiler.
pub const UNREPLACED: &str = "unreplaced";

/// What the builder asks of sealing.
#[derive(Debug, Clone, Default)]
pub struct SealOptions {
    /// Text to replace in every text file, such as a compiler wrapper's path by the compiler's.
    pub replacements: Vec<(String, String)>,
    /// Whether a file that those change is also kept as it was, in [`UNREPLACED`].
    pub keep_unreplaced: bool,
    /// The path of the script that ran long `#!` lines during the build.
    pub sbang: Option<String>,
    /// The recipe's patterns for libraries that need not be found, such as `libfoo.so.*`.
    pub unresolved_libraries: Vec<String>,
    /// Libraries that the host supplies, besides libc's and those of the graph's externals.
    pub host_libraries: Vec<String>,
    /// The files that must find their libraries. The others get a warning.
    pub strict: Strictness,
}

/// For which files a missing library is an error.
#[derive(Debug, Clone, Default)]
pub enum Strictness {
    /// Every file.
    #[default]
    All,
    /// Those that the build linked, and not those that came prebuilt. These are the names under
    /// which they were linked; one that was renamed since is known by its RPATH.
    Linked(HashSet<OsString>),
    /// No file.
    None,
}

impl Staging {
    /// Makes the prefix read-only, checks it, and finds out what it refers to.
    ///
    /// Every process of the build must have ended, and the lease must hold its dependencies.
    pub fn seal(self, draft: Draft, options: &SealOptions) -> Result<Sealed> {
        let store = self.lease.store();
        let graph = draft.graph.subgraph(&draft.graph.roots[..1]);
        let visible = store.closure(&self.locate(&graph, graph.build_inputs(0))?)?;
        survey::prepare(&self.prefix)?;
        self.adopt_metadata()?;

        let normalizer = store.normalizer()?;
        let scanner = Scanner::new(visible.iter().map(Entry::hash), normalizer);
        let rewriter = rewrite::Rewriter::new(options);
        let mut items = items(&self.prefix, normalizer)?;
        if gdb::move_scripts(&self.prefix, graph[0].entry_hash(), &items)? {
            items = super::items(&self.prefix, normalizer)?;
        }
        read_many(&items, |item| Ok(r::expand(&self.prefix, item)?))?;
        let kept = read_many(&items, |item| rewriter.rewrite(&self.prefix, item))?;
        if kept.contains(&Original::Kept) {
            survey::prepare(&self.prefix.join(METADATA_DIRECTORY))?;
            items = super::items(&self.prefix, normalizer)?;
        }
        let findings = read_many(&items, |item| scanner.inspect(&self.prefix, item))?;

        let mut run_environment = draft.run_environment;
        let library_path = libraries::library_path(&run_environment);
        normalizer.apply_to_environment(&mut run_environment);
        let mut mentioned = scanner.mentions_in(&run_environment);
        mentioned.extend(findings.iter().flat_map(|found| &found.mentions));
        let declared = graph[0]
            .deps
            .iter()
            .filter(|edge| edge.types.intersects(DepTypes::RUNTIME));
        mentioned.extend(declared.map(|edge| graph[edge.node].entry_hash()));
        let mut references: Vec<Entry> = visible;
        references.retain(|entry| mentioned.contains(&entry.hash()));

        let files = || items.iter().map(|item| item.path.as_path()).zip(&findings);
        let closure = store.closure(&references)?;
        let tolerated =
            libraries::Search::new(&self, &items, &closure, &graph, library_path, options)
                .check(files().filter_map(|(path, found)| Some((path, found.needs.as_ref()?))))?;
        read_many(&items, |item| Ok(seal_item(&self.prefix, item)?))?;

        let tree: Tree = files()
            .map(|(path, found)| (path.to_owned(), found.content.clone()))
            .collect();
        let facts = Facts {
            format: draft.inputs.record_format(),
            build: graph.build(0),
            references: sorted_ids(&references),
            content_hash: tree.content_hash(),
            metadata_hash: tree.metadata_hash(),
            size: tree.size(),
            bound: self.binding(files()),
            inputs: draft.inputs,
            provenance: draft.provenance,
            run_environment,
            extends: draft.extends,
            beneath: (1..graph.nodes.len())
                .map(|position| graph.build(position))
                .collect(),
        };
        let record = Record::new(facts).map_err(io::Error::other)?;
        let mut sealed = Sealed::new(self, record)?;
        sealed.unresolved = tolerated;
        Ok(sealed)
    }

    fn locate(&self, graph: &Graph, positions: Vec<usize>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for vertex in positions.into_iter().map(|position| &graph[position]) {
            if vertex.node.external.is_none() {
                let id = EntryId::from(vertex);
                let entry = self.lease.store().locate(&id)?;
                entries.push(entry.ok_or_else(|| Error::Missing(id.into()))?);
            }
        }
        Ok(entries)
    }

    fn adopt_metadata(&self) -> Result<()> {
        let metadata = self.prefix.join(METADATA_DIRECTORY);
        disk::remove_tree(&metadata)?;
        disk::create_dir_all(self.metadata())?;
        survey::prepare(&self.metadata())?;
        disk::rename(self.metadata(), metadata)?;
        Ok(disk::remove_tree(self.prefix.join(RECORD_PATH))?)
    }

    fn binding<'a>(
        &self,
        mut files: impl Iterator<Item = (&'a Path, &'a Findings)>,
    ) -> Option<Binding> {
        let (path, _) = files.find(|(_, found)| found.has_leftovers)?;
        let root = self.lease.store().typed_root().digest();
        Some(Binding {
            root,
            file: path.to_string_lossy().into_owned(),
        })
    }
}

fn sorted_ids(entries: &[Entry]) -> Vec<EntryId> {
    let mut ids: Vec<_> = entries.iter().map(|entry| entry.id().clone()).collect();
    ids.sort();
    ids.dedup();
    ids
}

/// Gives an item its final mode and time. `.hstore/` stays open for the record.
fn seal_item(prefix: &Path, item: &Item) -> io::Result<()> {
    let path: PathBuf = prefix.join(&item.path);
    match item.kind {
        ItemKind::Directory if item.path == Path::new(METADATA_DIRECTORY) => Ok(()),
        ItemKind::Directory => seal_directory(&path),
        ItemKind::Symlink { .. } => disk::set_time(&path, FIXED_TIME),
        ItemKind::File { executable, .. } => {
            disk::set_mode(&path, file_mode(executable))?;
            disk::set_time(&path, FIXED_TIME)
        }
    }
}
