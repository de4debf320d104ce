//! A project's generation: its roots, its views and its modules, which change and roll back as one.
//!
//! The default view is the top of the generation, so the project's profile works like any other.
//! The roots that the project's file names for views are links into the profile's stable path.
//! Those for modules lead to what `modules::release` makes of the generations.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Result, bail};
use hstore_project::modules::Tree;
use hstore_project::{Project, Subject, View};
use hstore_spec::{Graph, Spec};
use hstore_store::Entry;
use hstore_store::profile::{Draft, Generation, Packages, Profile, ProfileRoot};

use crate::modules::release::{self, Index, Place};
use crate::modules::{
    Files, InstalledGraph, InstalledPackages, Layout, Neighbours, Package, WrittenTree,
};
use crate::{Session, links};

const VIEWS: &str = ".views";
const MODULES: &str = ".modules";

/// Where the parts of a project go.
pub(crate) struct ProjectLayout<'a> {
    project: &'a Project,
    pub(super) profile: &'a Profile,
    /// The trees of modules to write.
    pub(crate) trees: Vec<&'a Tree>,
    /// What each root of a graph answers.
    pub(super) requests: Vec<Request>,
}

/// One root of a project, as it was asked for.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) group: String,
    pub(super) spec: Spec,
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
        let requests = project.groups.iter().flat_map(|group| {
            group.roots.iter().map(|root| Request {
                group: group.name.clone(),
                spec: root.spec.clone(),
            })
        });
        Self {
            project,
            profile,
            requests: requests.collect(),
            trees: project.modules.iter().filter(is_written).collect(),
        }
    }

    /// Fails if a link that the project's file asks for would take the place of something.
    pub(crate) fn check_links(&self) -> Result<()> {
        links::check(&self.links(), self.profile, Some(&self.project.file))
    }

    /// Each link that the project's file asks for, with where it leads.
    pub(crate) fn links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let link = |tree: &&Tree| Some((tree.root.clone()?, self.place_of(tree).link().to_owned()));
        let mut links = self.view_links();
        links.extend(self.trees.iter().filter_map(link));
        links
    }

    /// Those of its views.
    pub(super) fn view_links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let link = |view: &View| {
            let target = self.profile.path().join(view_folder(view));
            Some((view.root.clone()?, target.components().collect()))
        };
        self.project.views.iter().filter_map(link).collect()
    }

    /// Makes the project's links, and offers its modules, after a change of its profile.
    pub(super) fn publish(&self, session: &Session) -> Result<()> {
        links::make(&self.view_links())?;
        release::publish(session, self.profile)
    }

    /// Proves that each module of a graph has a name of its own, and can be reached.
    pub(super) fn prove_modules(&self, session: &Session, graph: &Graph) -> Result<()> {
        if self.trees.is_empty() {
            return Ok(());
        }
        let store = session.store()?;
        let planned = InstalledGraph::new(&store, graph.clone())?;
        self.each_layout(session, &planned, |_, layout| {
            layout
                .warnings
                .iter()
                .for_each(|warning| session.warn(warning.as_str()));
            Ok(())
        })
    }

    /// The same, and writes them for nobody, so that a faulty template fails before any build.
    pub(super) fn rehearse_modules(&self, session: &Session, graph: &Graph) -> Result<()> {
        if self.trees.is_empty() {
            return Ok(());
        }
        let store = session.store()?;
        let planned = InstalledGraph::new(&store, graph.clone())?;
        let packages = planned.packages(session)?;
        self.each_layout(session, &planned, |tree, layout| {
            self.files(tree, layout, (&planned, &packages), None)
                .map(drop)
        })
    }

    /// The next generation, and each tree in it. The graph's roots answer `requests`.
    pub(super) fn draft(
        &self,
        session: &Session,
        command: &str,
        installed: &InstalledGraph<'_>,
    ) -> Result<(Draft, Vec<WrittenTree>)> {
        let mut draft = Draft::new(command);
        draft.set_project(&fs_err::canonicalize(&self.project.file)?);
        draft.set_environment(self.project.environment.clone());
        for (request, &position) in self.requests.iter().zip(&installed.graph.roots) {
            draft.keep(
                ProfileRoot::new(request.spec.clone(), &installed.graph[position]),
                installed.entries[position].as_ref(),
            );
        }
        let mut views: Vec<_> = self.project.views.iter().collect();
        views.sort_by_key(|view| view.name != View::DEFAULT);
        for view in views {
            self.link_view(&mut draft, view, installed)?;
        }
        draft.complete_externals(|node| crate::host::add_run_environment(session, node))?;
        let (mut index, mut written) = (Index::default(), Vec::new());
        if self.trees.is_empty() {
            return Ok((draft, written));
        }
        let packages = installed.packages(session)?;
        let restrictions = release::Restrictions::read(session)?;
        self.each_layout(session, installed, |tree, layout| {
            layout
                .warnings
                .iter()
                .for_each(|warning| session.warn(warning.as_str()));
            let files = self.files(tree, layout, (installed, &packages), None)?;
            let (folder, root) = (self.folder(tree), self.root_of(tree));
            for (path, text) in files.texts() {
                draft.write(folder.join(path), text);
            }
            for (path, restriction) in restrictions.of_files(&files) {
                draft.restrict(folder.join(path), restriction);
            }
            index.add(&folder, &self.place_of(tree), &root, &files);
            written.push(WrittenTree::new(tree, &files, &root));
            Ok(())
        })?;
        index.kept = installed.kept();
        index.write(&mut draft)?;
        Ok((draft, written))
    }

    /// Writes trees in which the modules of a staged generation can be tried.
    pub(super) fn publish_trial(
        &self,
        session: &Session,
        staged: &Generation,
        installed: &InstalledGraph<'_>,
    ) -> Result<Vec<WrittenTree>> {
        let (packages, mut written) = (installed.packages(session)?, Vec::new());
        let mut trials: BTreeMap<Place, (Place, Files)> = BTreeMap::new();
        self.each_layout(session, installed, |tree, layout| {
            let own = || {
                (
                    Place::of_staged(self.profile, staged.number(), tree),
                    Files::default(),
                )
            };
            let (trial, all) = trials.entry(self.place_of(tree)).or_insert_with(own);
            let at = Some((trial.link(), staged));
            let files = self.files(tree, layout, (installed, &packages), at)?;
            written.push(WrittenTree::new(tree, &files, trial.link()));
            all.modules.extend(files.modules);
            Ok(())
        })?;
        for (place, (trial, files)) in &trials {
            release::publish_trial(session, self.profile, (place, trial), files)?;
        }
        Ok(written)
    }

    /// Lays out each tree, beside the modules that others have in its root.
    fn each_layout(
        &self,
        session: &Session,
        installed: &InstalledGraph<'_>,
        mut work: impl FnMut(&Tree, &Layout<'_>) -> Result<()>,
    ) -> Result<()> {
        let InstalledGraph {
            graph,
            prefixes,
            held_over,
            ..
        } = installed;
        let mut roots: BTreeMap<Place, Neighbours> = BTreeMap::new();
        for tree in &self.trees {
            let place = self.place_of(tree);
            let mut neighbours = match roots.remove(&place) {
                Some(known) => known,
                None => release::neighbours(session, self.profile, &place)?,
            };
            let layout = Layout::new(tree, graph, prefixes, held_over, &neighbours)?;
            work(tree, &layout)?;
            neighbours.add(&format!("the set `{}`", tree.set), layout.listings());
            roots.insert(place, neighbours);
        }
        Ok(())
    }

    /// The files of a tree, for its root or else for a `trial` of a staged generation at another.
    fn files(
        &self,
        tree: &Tree,
        layout: &Layout<'_>,
        (installed, packages): (&InstalledGraph<'_>, &[Package]),
        trial: Option<(&Path, &Generation)>,
    ) -> Result<Files> {
        let (root, staged) = trial.unzip();
        let installed = InstalledPackages {
            graph: &installed.graph,
            packages,
            prefixes: &self.prefixes(tree, installed, staged)?,
        };
        Ok(layout.files(&installed, root.unwrap_or(&self.root_of(tree)))?)
    }

    fn place_of(&self, tree: &Tree) -> Place {
        Place::of_project(self.profile, tree)
    }

    /// Where people reach a tree.
    fn root_of(&self, tree: &Tree) -> PathBuf {
        let root = tree.root.clone();
        root.unwrap_or_else(|| self.place_of(tree).link().to_owned())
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
        let answers = self.requests.iter().zip(&graph.roots);
        let chosen = answers
            .filter(|(request, _)| view.groups.is_empty() || view.groups.contains(&request.group));
        chosen.map(|(_, &root)| root).collect()
    }

    /// Where the modules of a tree say that each package is.
    fn prefixes(
        &self,
        tree: &Tree,
        installed: &InstalledGraph<'_>,
        staged: Option<&Generation>,
    ) -> Result<Vec<PathBuf>> {
        let mut prefixes = installed.prefixes.clone();
        if let Some(view) = self
            .project
            .views
            .iter()
            .find(|view| tree.use_view.as_ref() == Some(&view.name))
        {
            let root = match (staged, &view.root) {
                (Some(staged), _) => staged.path().join(view_folder(view)),
                (None, Some(root)) => root.clone(),
                (None, None) => self.profile.path().join(view_folder(view)),
            };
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
