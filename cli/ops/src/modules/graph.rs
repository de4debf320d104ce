//! A graph with its entries, from which views and module files are made.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_spec::{Build, DepTypes, EntryHash, EnvOp, External, Graph, Node, Vertex};
use hstore_store::format::{EntryId, splice};
use hstore_store::profile::{ProfileRoot, python_paths};
use hstore_store::{Entry, Store};

use crate::Session;

/// A graph whose roots are in the store.
pub(crate) struct InstalledGraph<'a> {
    pub(crate) store: &'a Store,
    pub(crate) graph: Graph,
    /// The entry of each node. Externals have none, nor need what served only to build.
    pub(crate) entries: Vec<Option<Entry>>,
    pub(crate) prefixes: Vec<PathBuf>,
    /// The nodes that only roots kept from an earlier generation need.
    pub(crate) held_over: BTreeSet<usize>,
}

/// What a module tells of a package, besides its node.
#[derive(Debug, Clone, Default)]
pub(crate) struct Package {
    /// Where its files are.
    pub(crate) contents: PathBuf,
    /// What its recipe, or an external's declaration, asks for when it runs.
    pub(crate) environment: Vec<EnvOp>,
    /// What an interpreter needs in order to import it.
    pub(crate) imports: Vec<EnvOp>,
    pub(crate) description: Option<String>,
    pub(crate) homepage: Option<String>,
    pub(crate) tags: Vec<String>,
    /// When it came into the store, in words. The present time would make every sync differ.
    pub(crate) installed: String,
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
            held_over: BTreeSet::new(),
        })
    }

    /// The graph beneath some roots, from their records.
    pub(crate) fn of(store: &'a Store, roots: &[ProfileRoot]) -> Result<Self> {
        let mut builds = BTreeMap::new();
        for ProfileRoot { id, external, .. } in roots {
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
        let roots: Vec<_> = roots.iter().map(|root| root.id.hash()).collect();
        Self::new(store, Graph::from_builds(&roots, builds.values())?)
    }

    /// Takes the roots with these hashes as kept from an earlier generation.
    pub(crate) fn keep(&mut self, kept: &[EntryHash]) {
        let mut fresh = self.graph.roots.clone();
        fresh.retain(|&root| !kept.contains(&self.graph[root].entry_hash()));
        let current = BTreeSet::from_iter(self.graph.closure(&fresh, DepTypes::ALL));
        self.held_over = &BTreeSet::from_iter(0..self.graph.nodes.len()) - &current;
    }

    /// The hashes of the roots that are only kept.
    pub(crate) fn kept(&self) -> Vec<EntryHash> {
        let kept = self
            .graph
            .roots
            .iter()
            .filter(|root| self.held_over.contains(root));
        kept.map(|&root| self.graph[root].entry_hash()).collect()
    }

    /// What modules tell of each node, installed or not.
    pub(crate) fn packages(&self, session: &Session) -> Result<Vec<Package>> {
        let mut packages = Vec::new();
        let nodes = self.graph.nodes.iter().map(|vertex| &vertex.node);
        for ((node, entry), prefix) in nodes.zip(&self.entries).zip(&self.prefixes) {
            let mut package = Package {
                contents: prefix.clone(),
                installed: "an unknown date".into(),
                ..Package::default()
            };
            if let Some(external) = &node.external {
                package.environment = declared_environment(session, node, external)?;
            } else if let Some(entry) = entry {
                package.environment = entry.run_environment()?;
                package.imports = python_paths(entry)?;
                let time = jiff::Timestamp::from_second(fs_err::metadata(prefix)?.ctime());
                package.installed = time.unwrap_or_default().to_string();
            }
            packages.push(package);
        }
        // The record of a dependent has this for the other externals. A vendor's module does it all.
        for &root in &self.graph.roots {
            let node = &self.graph[root].node;
            if let Some(external) = &node.external
                && external.modules.is_empty()
                && external.compilers.is_empty()
            {
                let asked = crate::host::run_environment(session, node)?;
                packages[root].environment.extend(asked);
            }
        }
        // Besides what the roots run on, only compilers get modules.
        let mut described = self.graph.closure(&self.graph.roots, DepTypes::RUNTIME);
        let compilers = described.iter().flat_map(|&node| &self.graph[node].deps);
        let compilers =
            compilers.filter(|edge| !edge.virtuals.is_empty() && !splice::is_marked(edge));
        described.extend(Vec::from_iter(compilers.map(|edge| edge.node)));
        for position in BTreeSet::from_iter(described) {
            packages[position].describe(session, &self.graph[position].node);
        }
        Ok(packages)
    }
}

impl Package {
    /// What is installed needs no recipe, so one that is gone or broken only leaves this out.
    fn describe(&mut self, session: &Session, node: &Node) {
        let name = format!("{}.{}", node.namespace, node.name);
        match session
            .recipes()
            .and_then(|recipes| Ok(recipes.get(&name)?))
        {
            Ok(Some(recipe)) => {
                let about = &recipe.about;
                self.description = Some(about.description.clone()).filter(|text| !text.is_empty());
                self.homepage = about.homepage.clone();
                self.tags = recipe.rules.tags.iter().map(ToString::to_string).collect();
            }
            Ok(None) => {}
            Err(error) => tracing::info!("the module of {node} has no description: {error}"),
        }
    }
}

/// An external's variables, without those that its modules set for whoever examined it.
fn declared_environment(session: &Session, node: &Node, external: &External) -> Result<Vec<EnvOp>> {
    if external.modules.is_empty() {
        return Ok(external.environment.clone());
    }
    let packages = session.packages()?;
    let declared = packages.externals.iter().filter(|declared| {
        declared.spec.name.as_ref() == Some(&node.name)
            && declared.external.modules == external.modules
    });
    let changes = Vec::from_iter(declared.flat_map(|declared| &declared.external.environment));
    let recorded = external.environment.iter();
    Ok(recorded
        .filter(|change| changes.contains(change))
        .cloned()
        .collect())
}
