//! `hstore.lock`: the graphs that a project was solved to.

mod file;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use hstore_spec::{EntryHash, Graph, Spec};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::text;
use crate::{PinnedInclude, Project, Splice};

/// The size in bytes of the largest lock. One of ten thousand packages has about 10 MiB.
const MAX_LOCK_SIZE: u64 = 64 << 20;

/// What a project asked for, and the answers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lock {
    /// Each root's group and spec, in the order of every graph's roots.
    pub roots: Vec<(String, Spec)>,
    /// The project's [`fingerprints`](Project::fingerprints).
    pub settings: BTreeMap<String, String>,
    /// What the project includes from URLs and from git.
    pub includes: Vec<PinnedInclude>,
    /// The repositories that its recipes came from, each shadowing those after it.
    pub repositories: Vec<LockedRepository>,
    /// The splices that were asked for on the command line, and not in the project's file.
    pub splices: Vec<Splice>,
    /// The graph that was locked, then one for each machine that could not follow an earlier one.
    pub graphs: Vec<Graph>,
    /// What each build was made from.
    pub inputs: BTreeMap<EntryHash, Inputs>,
}

/// Where the recipes of one namespace came from. A relative path starts beside the lock.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedRepository {
    /// The namespace.
    pub namespace: String,
    /// Whether the project's own `repos` names it, and not the settings of whoever locked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declared: bool,
    /// The folder that was read, if it was one.
    pub path: Option<PathBuf>,
    /// The git repository that holds it.
    pub git: Option<String>,
    /// The branch or tag that was followed.
    pub rev: Option<String>,
    /// The commit that was read. A folder has one only if it was as that commit has it.
    pub commit: Option<String>,
    /// Its folder in that commit, unless it is the top.
    pub subdirectory: Option<PathBuf>,
}

/// What went into a build, besides its node and its dependencies.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Inputs {
    /// A digest of its recipe.
    pub recipe: Option<String>,
    /// The checksum or the commit of its source, then after a comma anything about its layout.
    /// See also [`Self::LOCAL`].
    pub source: Option<String>,
    /// The build interface number in its hash. A lock of version 1 names none, which means 1.
    pub interface: Option<u32>,
}

impl Inputs {
    /// Leads the digest of a source that is a folder or a file on the machine.
    pub const LOCAL: &str = "local,";

    /// The commit of its source, if that can be one.
    pub fn commit(&self) -> Option<&str> {
        let start = self.source.as_deref()?.split(',').next()?;
        (start.len() == 40 && start.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(start)
    }
}

impl Lock {
    /// A lock that holds one graph, whose roots answer those of `project`.
    pub fn new(project: &Project, graph: Graph, inputs: BTreeMap<EntryHash, Inputs>) -> Self {
        let mut lock = Self {
            roots: roots(project),
            settings: project.fingerprints.clone(),
            includes: project.includes.clone(),
            repositories: Vec::new(),
            splices: Vec::new(),
            graphs: Vec::new(),
            inputs: BTreeMap::new(),
        };
        lock.add(graph, inputs);
        lock
    }

    /// Reads a lock, if there is one.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        path.exists()
            .then(|| file::parse(&Self::read_text(path)?, &path.into()))
            .transpose()
    }

    /// Reads the text of a lock, and does not parse it.
    pub fn read_text(path: &Path) -> Result<String> {
        text::read(path, MAX_LOCK_SIZE)
    }

    /// The text of its file.
    pub fn to_text(&self) -> String {
        file::print(self)
    }

    /// Whether it holds a graph with the same roots.
    pub fn holds(&self, graph: &Graph) -> bool {
        self.graphs
            .iter()
            .any(|held| root_hashes(held).eq(root_hashes(graph)))
    }

    /// Records another machine's graph beside the others.
    pub fn add(&mut self, graph: Graph, mut inputs: BTreeMap<EntryHash, Inputs>) {
        if self.holds(&graph) {
            return;
        }
        for hash in graph.nodes.iter().map(|vertex| vertex.entry_hash()) {
            self.inputs
                .entry(hash)
                .or_insert_with(|| inputs.remove(&hash).unwrap_or_default());
        }
        self.graphs.push(graph);
    }

    /// What has changed in `project` since it was locked, in words. Order is no change.
    pub fn changes(&self, project: &Project) -> Vec<String> {
        let now = roots(project);
        let only_in = |these: &[(String, Spec)], those: &[(String, Spec)], verb: &str| {
            let those: HashSet<_> = those.iter().collect();
            let lone = these.iter().filter(|root| !those.contains(root));
            lone.map(|(_, spec)| format!("`{spec}` was {verb}"))
                .collect::<Vec<_>>()
        };
        let settings = self
            .changed_settings(project)
            .into_iter()
            .map(|key| format!("`{key}` has changed"));
        let includes = project
            .includes
            .iter()
            .filter(|include| !self.includes.contains(include));
        let includes = includes
            .map(|include| format!("the include `{}` is new, or has changed", include.source));
        [
            only_in(&now, &self.roots, "added"),
            only_in(&self.roots, &now, "removed"),
            settings.collect(),
            includes.collect(),
        ]
        .concat()
    }

    /// Puts the roots in the order of `project`, if it has no others.
    pub fn align(&mut self, project: &Project) {
        let roots = roots(project);
        let aligned = |graph: &Graph| {
            let answers = roots
                .iter()
                .map(|(group, spec)| self.answer(graph, group, spec));
            Some(graph.subgraph(&answers.collect::<Option<Vec<_>>>()?))
        };
        if self.changes(project).is_empty()
            && let Some(graphs) = self.graphs.iter().map(aligned).collect()
        {
            (self.roots, self.graphs) = (roots, graphs);
        }
    }

    /// The keys, such as `packages.zlib`, that `project` now sets otherwise.
    pub fn changed_settings<'a>(&'a self, project: &'a Project) -> Vec<&'a str> {
        let (then, now) = (&self.settings, &project.fingerprints);
        let keys = now
            .keys()
            .chain(then.keys().filter(|key| !now.contains_key(*key)));
        keys.filter(|key| then.get(*key) != now.get(*key))
            .map(String::as_str)
            .collect()
    }

    /// The position in `graph`, one of its own, of the answer to a root of a group.
    pub fn answer(&self, graph: &Graph, group: &str, spec: &Spec) -> Option<usize> {
        let index = self
            .roots
            .iter()
            .position(|root| root.0 == group && root.1 == *spec)?;
        Some(graph.roots[index])
    }
}

fn roots(project: &Project) -> Vec<(String, Spec)> {
    let groups = project.groups.iter();
    groups
        .flat_map(|group| {
            group
                .roots
                .iter()
                .map(|root| (group.name.clone(), root.spec.clone()))
        })
        .collect()
}

fn root_hashes(graph: &Graph) -> impl Iterator<Item = EntryHash> {
    graph.roots.iter().map(|&root| graph[root].entry_hash())
}
