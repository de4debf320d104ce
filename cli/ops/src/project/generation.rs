//! A project's generation: its roots, its views and its modules, which change and roll back as one.
//!
//! The default view is the top of the generation, so the project's profile works like any other.
//! The roots that the project's file names are links into the profile's stable path.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Result, bail};
use hstore_project::modules::Tree;
use hstore_project::{Project, Subject, View};
use hstore_spec::Graph;
use hstore_store::Entry;
use hstore_store::profile::{Draft, Packages, Profile, ProfileRoot};

use crate::modules::{Files, InstalledGraph};

const VIEWS: &str = ".views";
const MODULES: &str = ".modules";

/// Where the parts of a project go.
pub(crate) struct ProjectLayout<'a> {
    project: &'a Project,
    profile: &'a Profile,
    /// The trees of modules to write.
    pub(crate) trees: Vec<&'a Tree>,
}

impl<'a> ProjectLayout<'a> {
    /// The layout with the trees that are enabled, are `wanted`, or were written before.
    pub(crate) fn new(
        project: &'a Project,
        profile: &'a Profile,
        wanted: impl Fn(&Tree) -> bool,
    ) -> Self {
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
    pub(crate) fn links(&self) -> BTreeMap<PathBuf, PathBuf> {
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
    pub(crate) fn draft(
        &self,
        command: &str,
        installed: &InstalledGraph<'_>,
    ) -> Result<(Draft, Vec<Files>)> {
        let mut draft = Draft::new(command);
        draft.set_project(&fs_err::canonicalize(&self.project.file)?);
        draft.set_environment(self.project.environment.clone());
        for (root, &position) in self.project.roots().zip(&installed.graph.roots) {
            draft.keep(
                ProfileRoot::new(root.spec.clone(), &installed.graph[position]),
                installed.entries[position].as_ref(),
            );
        }
        let mut views: Vec<_> = self.project.views.iter().collect();
        views.sort_by_key(|view| view.name != View::DEFAULT);
        for view in views {
            self.link_view(&mut draft, view, installed)?;
        }
        let mut trees = Vec::new();
        for tree in &self.trees {
            let folder = self.folder(tree);
            let root = tree
                .root
                .clone()
                .unwrap_or_else(|| self.profile.path().join(&folder));
            let files = installed.modules_at(tree, &root, &self.prefixes(tree, installed)?)?;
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

    fn link_view(
        &self,
        draft: &mut Draft,
        view: &View,
        installed: &InstalledGraph<'_>,
    ) -> Result<()> {
        let mut folders: BTreeMap<PathBuf, Vec<Entry>> =
            BTreeMap::from([(PathBuf::new(), Vec::new())]);
        for (position, folder) in self.place(view, installed)? {
            folders
                .entry(folder)
                .or_default()
                .extend(installed.entries[position].clone());
        }
        let roots = self
            .roots_of(view, &installed.graph)
            .into_iter()
            .map(|root| &installed.graph[root].node);
        let mut externals: Vec<_> = roots
            .filter(|node| node.external.is_some())
            .cloned()
            .collect();
        for (folder, entries) in folders {
            let packages =
                Packages::exactly(installed.store, &entries, &std::mem::take(&mut externals))?;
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
    fn place(&self, view: &View, installed: &InstalledGraph<'_>) -> Result<Vec<(usize, PathBuf)>> {
        let (graph, roots) = (&installed.graph, self.roots_of(view, &installed.graph));
        let mut taken = HashSet::new();
        let mut places = Vec::new();
        for position in view.members(graph, &roots) {
            let subject = Subject {
                graph,
                prefixes: &installed.prefixes,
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
                bail!(
                    "the view `{}` cannot hold two builds of {name}",
                    view.name,
                    hint = "set `view` to false and use modules, or part them with the view's `select` or `projections`"
                );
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
    fn prefixes(&self, tree: &Tree, installed: &InstalledGraph<'_>) -> Result<Vec<PathBuf>> {
        let mut prefixes = installed.prefixes.clone();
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
            for (position, folder) in self.place(view, installed)? {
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
