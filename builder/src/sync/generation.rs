//! A project's generation: its roots, its views and its modules, which change and roll back as one.
//!
//! The default view is the top of the generation, so the project's profile works like any other.
//! The roots that the project's file names are links into the profile's stable path.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use hstore_project::modules::Tree;
use hstore_project::{Project, Subject, View};
use hstore_spec::{Build, Graph, Vertex};
use hstore_store::format::EntryId;
use hstore_store::profile::{Draft, Generation, Packages, Profile, Root};
use hstore_store::{Entry, Store};

use super::modules::{self, Files, Installed};
use super::{Error, Result};

const VIEWS: &str = ".views";
const MODULES: &str = ".modules";

/// A graph whose roots are in the store.
pub struct Realised<'a> {
    store: &'a Store,
    graph: Graph,
    /// The entry of each node. Externals have none, nor need what served only to build.
    entries: Vec<Option<Entry>>,
    prefixes: Vec<PathBuf>,
}

impl<'a> Realised<'a> {
    /// Looks each node up.
    pub fn new(store: &'a Store, graph: Graph) -> Result<Self> {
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
    pub fn of(store: &'a Store, generation: &Generation) -> Result<Self> {
        let mut builds = BTreeMap::new();
        for Root { id, external, .. } in &generation.roots {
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
        Self::new(
            store,
            Graph::from_builds(&roots, builds.values()).map_err(crate::plan::Error::from)?,
        )
    }

    /// The files of a tree of modules that people reach at `root`.
    pub fn modules(&self, tree: &Tree, root: &Path) -> Result<Files> {
        self.modules_at(tree, root, &self.prefixes)
    }

    fn modules_at(&self, tree: &Tree, root: &Path, prefixes: &[PathBuf]) -> Result<Files> {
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
        let installed = Installed {
            graph: &self.graph,
            contents: &self.prefixes,
            prefixes,
            environments: &environments,
        };
        Ok(modules::files(tree, &installed, root)?)
    }
}

/// Where the parts of a project go.
pub struct Layout<'a> {
    /// The project.
    pub project: &'a Project,
    /// Its profile.
    pub profile: &'a Profile,
    /// The trees of modules to write.
    pub trees: Vec<&'a Tree>,
}

impl<'a> Layout<'a> {
    /// The layout with the trees that are enabled, are `wanted`, or were written before.
    pub fn new(project: &'a Project, profile: &'a Profile, wanted: impl Fn(&Tree) -> bool) -> Self {
        let is_written = |tree: &&Tree| {
            tree.enabled || wanted(tree) || profile.path().join(own_folder(tree)).is_dir()
        };
        Self {
            project,
            profile,
            trees: project.modules.iter().filter(is_written).collect(),
        }
    }

    /// Each link that the project's file asks for, with where it leads.
    pub fn links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let views = self
            .project
            .views
            .iter()
            .map(|view| (&view.root, view_folder(view)));
        let trees = self
            .trees
            .iter()
            .map(|tree| (&tree.root, self.folder(tree)));
        let link = |(root, folder): (&Option<PathBuf>, PathBuf)| {
            Some((
                root.clone()?,
                self.profile.path().join(folder).components().collect(),
            ))
        };
        views.chain(trees).filter_map(link).collect()
    }

    /// The next generation, and the files of each tree in it. The graph's roots answer the project's.
    pub fn draft(&self, command: &str, realised: &Realised<'_>) -> Result<(Draft, Vec<Files>)> {
        let mut draft = Draft::new(command);
        draft.set_project(
            &fs_err::canonicalize(&self.project.file).map_err(hstore_store::Error::from)?,
        );
        draft.set_environment(self.project.environment.clone());
        for (root, &position) in self.project.roots().zip(&realised.graph.roots) {
            draft.keep(
                Root::new(root.spec.clone(), &realised.graph[position]),
                realised.entries[position].as_ref(),
            );
        }
        let mut views: Vec<_> = self.project.views.iter().collect();
        views.sort_by_key(|view| view.name != View::DEFAULT);
        for view in views {
            self.link_view(&mut draft, view, realised)?;
        }
        let mut trees = Vec::new();
        for tree in &self.trees {
            let folder = self.folder(tree);
            let root = tree
                .root
                .clone()
                .unwrap_or_else(|| self.profile.path().join(&folder));
            let files = realised.modules_at(tree, &root, &self.prefixes(tree, realised)?)?;
            files
                .texts
                .iter()
                .for_each(|(path, text)| draft.write(folder.join(path), text.as_str()));
            trees.push(files);
        }
        Ok((draft, trees))
    }

    /// Trees that have one root share a folder.
    fn folder(&self, tree: &Tree) -> PathBuf {
        let first = self
            .trees
            .iter()
            .find(|other| tree.root.is_some() && other.root == tree.root);
        own_folder(first.unwrap_or(&tree))
    }

    fn link_view(&self, draft: &mut Draft, view: &View, realised: &Realised<'_>) -> Result<()> {
        let mut folders: BTreeMap<PathBuf, Vec<Entry>> =
            BTreeMap::from([(PathBuf::new(), Vec::new())]);
        for (position, folder) in self.place(view, realised)? {
            folders
                .entry(folder)
                .or_default()
                .extend(realised.entries[position].clone());
        }
        let roots = self
            .roots_of(view, &realised.graph)
            .into_iter()
            .map(|root| &realised.graph[root].node);
        let mut externals: Vec<_> = roots
            .filter(|node| node.external.is_some())
            .cloned()
            .collect();
        for (folder, entries) in folders {
            let packages =
                Packages::exactly(realised.store, &entries, &std::mem::take(&mut externals))?;
            draft.link(
                view_folder(view)
                    .join(folder)
                    .components()
                    .collect::<PathBuf>(),
                packages,
            );
        }
        Ok(())
    }

    /// The folder inside a view of each package that it holds.
    ///
    /// Programs find their libraries without the view, so where dependencies of one name would
    /// meet, only the nearest to a root is linked.
    fn place(&self, view: &View, realised: &Realised<'_>) -> Result<Vec<(usize, PathBuf)>> {
        let (graph, roots) = (&realised.graph, self.roots_of(view, &realised.graph));
        let mut taken = HashSet::new();
        let mut places = Vec::new();
        for position in view.members(graph, &roots) {
            let subject = Subject {
                graph,
                prefixes: &realised.prefixes,
                position,
            };
            let folder = view
                .projections
                .find(subject)
                .map(|pattern| pattern.name(subject))
                .transpose()?
                .unwrap_or_default();
            let name = &subject.node().name;
            if taken.insert((name, folder.clone())) {
                places.push((position, folder.into()));
            } else if roots.contains(&position) {
                return Err(Error::View {
                    view: view.name.clone(),
                    package: name.clone(),
                });
            }
        }
        Ok(places)
    }

    fn roots_of(&self, view: &View, graph: &Graph) -> Vec<usize> {
        let groups = self
            .project
            .groups
            .iter()
            .flat_map(|group| group.roots.iter().map(|_| &group.name));
        let chosen = groups
            .zip(&graph.roots)
            .filter(|(group, _)| view.groups.is_empty() || view.groups.contains(group));
        chosen.map(|(_, &root)| root).collect()
    }

    /// Where the modules of a tree say that each package is.
    fn prefixes(&self, tree: &Tree, realised: &Realised<'_>) -> Result<Vec<PathBuf>> {
        let mut prefixes = realised.prefixes.clone();
        if let Some(view) = self
            .project
            .views
            .iter()
            .find(|view| tree.use_view.as_ref() == Some(&view.name))
        {
            let root = view
                .root
                .clone()
                .unwrap_or_else(|| self.profile.path().join(view_folder(view)));
            for (position, folder) in self.place(view, realised)? {
                prefixes[position] = root.join(folder).components().collect();
            }
        }
        Ok(prefixes)
    }
}

fn view_folder(view: &View) -> PathBuf {
    if view.name == View::DEFAULT {
        PathBuf::new()
    } else {
        Path::new(VIEWS).join(&view.name)
    }
}

fn own_folder(tree: &Tree) -> PathBuf {
    [MODULES, &tree.set, &tree.system.to_string()]
        .iter()
        .collect()
}
