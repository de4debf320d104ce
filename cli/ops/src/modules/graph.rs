//! A graph with its entries, from which views and module files are made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_diagnostic::Result;
use hstore_project::modules::Tree;
use hstore_spec::{Build, Graph, Vertex};
use hstore_store::format::EntryId;
use hstore_store::profile::{Generation, ProfileRoot};
use hstore_store::{Entry, Store};

use super::tree::{self, Files, InstalledPackages};

/// A graph whose roots are in the store.
pub(crate) struct InstalledGraph<'a> {
    pub(crate) store: &'a Store,
    pub(crate) graph: Graph,
    /// The entry of each node. Externals have none, nor need what served only to build.
    pub(crate) entries: Vec<Option<Entry>>,
    pub(crate) prefixes: Vec<PathBuf>,
}

impl<'a> InstalledGraph<'a> {
    /// Looks each node up.
    pub(crate) fn new(store: &'a Store, graph: Graph) -> Result<Self> {
        let find = |vertex: &Vertex| store.get(&vertex.node.name, vertex.entry_hash());
        let entries: Vec<_> = graph
            .nodes
            .iter()
            .map(find)
            .collect::<hstore_store::Result<_>>()?;
        let prefix =
            |(vertex, entry): (&Vertex, &Option<Entry>)| match (&vertex.node.external, entry) {
                (Some(external), _) => external.prefix.clone(),
                (None, Some(entry)) => entry.path().to_owned(),
                (None, None) => store.path_of(&EntryId::from(vertex)),
            };
        let prefixes = graph.nodes.iter().zip(&entries).map(prefix).collect();
        Ok(Self {
            store,
            graph,
            entries,
            prefixes,
        })
    }

    /// The graph beneath the roots of a generation, from their records.
    pub(crate) fn of(store: &'a Store, generation: &Generation) -> Result<Self> {
        let mut builds = BTreeMap::new();
        for ProfileRoot { id, external, .. } in &generation.roots {
            if let Some(node) = external {
                builds.insert(
                    id.hash(),
                    Build {
                        hash: id.hash(),
                        node: (**node).clone(),
                        deps: Vec::new(),
                    },
                );
            } else if let Some(entry) = store.get(id.name(), id.hash())? {
                builds.extend(
                    entry
                        .record()
                        .builds()
                        .map(|build| (build.hash, build.clone())),
                );
            }
        }
        let roots: Vec<_> = generation.roots.iter().map(|root| root.id.hash()).collect();
        Self::new(store, Graph::from_builds(&roots, builds.values())?)
    }

    /// The files of a tree of modules that people reach at `root`.
    pub(crate) fn modules(&self, tree: &Tree, root: &Path) -> Result<Files> {
        self.modules_at(tree, root, &self.prefixes)
    }

    /// The same, for packages that are reached at other `prefixes` than their own.
    pub(crate) fn modules_at(
        &self,
        tree: &Tree,
        root: &Path,
        prefixes: &[PathBuf],
    ) -> Result<Files> {
        let environment = |entry: &Option<Entry>| {
            entry
                .as_ref()
                .map_or(Ok(Vec::new()), Entry::run_environment)
        };
        let environments: Vec<_> = self
            .entries
            .iter()
            .map(environment)
            .collect::<hstore_store::Result<_>>()?;
        let installed = InstalledPackages {
            graph: &self.graph,
            contents: &self.prefixes,
            prefixes,
            environments: &environments,
        };
        Ok(tree::files(tree, &installed, root)?)
    }
}
