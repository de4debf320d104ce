//! The compiler, MPI and target of builds, which are shown only where builds differ in them.

use std::collections::{BTreeMap, BTreeSet};

use hstore_spec::{Build, DepTypes, Graph, LANGUAGES, Link, Name};
use hstore_store::Entry;

/// What one build was made with, and for.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Toolchain {
    /// By language.
    compilers: BTreeMap<Name, String>,
    mpi: Option<String>,
    target: Option<Name>,
}

/// The parts in which some builds differ.
#[derive(Clone, Copy, Default)]
pub(crate) struct Differences {
    compilers: bool,
    mpi: bool,
    target: bool,
}

impl Toolchain {
    pub(crate) fn of(graph: &Graph, position: usize) -> Self {
        let beneath = graph.closure(&[position], DepTypes::RUNTIME);
        let mut edges = beneath.iter().flat_map(|&below| &graph[below].deps);
        let mpi = edges.find(|edge| is_mpi(edge.types, &edge.virtuals));
        Self {
            mpi: mpi.map(|edge| graph[edge.node].node.to_string()),
            ..Self::of_build(&graph.build(position))
        }
    }

    /// As far as its direct dependencies tell.
    pub(crate) fn of_build(Build { node, deps, .. }: &Build) -> Self {
        // gcc's libraries are for the oldest CPU, whatever uses them.
        if node.external.is_some() || node.name == "gcc-runtime" {
            return Self::default();
        }
        let name = |link: &Link| format!("{}@{}", link.name, link.version);
        let mut compilers = BTreeMap::new();
        for link in deps {
            let languages = link
                .virtuals
                .iter()
                .filter(|name| LANGUAGES.contains(&name.as_str()));
            compilers.extend(languages.map(|language| (language.clone(), name(link))));
        }
        Self {
            compilers,
            mpi: deps
                .iter()
                .find(|link| is_mpi(link.types, &link.virtuals))
                .map(name),
            target: Some(node.target.clone()),
        }
    }

    pub(crate) fn of_entry(entry: &Entry) -> Self {
        let record = entry.record();
        let direct = Self::of_build(&record.build);
        // Joining the graph takes longer than all else that `list` does with an entry.
        let mut links = record.beneath.iter().flat_map(|build| &build.deps);
        if direct.mpi.is_some() || !links.any(|link| is_mpi(link.types, &link.virtuals)) {
            return direct;
        }
        record.graph().map_or(direct, |graph| Self::of(&graph, 0))
    }

    /// `text`, and then the parts that are `shown`, as a spec has them.
    pub(crate) fn after(&self, text: &str, shown: Differences) -> String {
        let mut words = Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));
        words.extend(
            self.target
                .iter()
                .filter(|_| shown.target)
                .map(|target| format!("target={target}")),
        );
        for compiler in self.compilers.values().filter(|_| shown.compilers) {
            let word = format!("%{compiler}");
            words.extend((!words.contains(&word)).then_some(word));
        }
        words.extend(
            self.mpi
                .iter()
                .filter(|_| shown.mpi)
                .map(|mpi| format!("^{mpi}")),
        );
        words.join(" ")
    }
}

impl Differences {
    pub(crate) fn among<'a>(builds: impl IntoIterator<Item = &'a Toolchain>) -> Self {
        let (mut mpis, mut targets) = (BTreeSet::new(), BTreeSet::new());
        let mut compilers: BTreeMap<&Name, BTreeSet<&String>> = BTreeMap::new();
        for build in builds {
            mpis.extend(&build.mpi);
            targets.extend(&build.target);
            for (language, compiler) in &build.compilers {
                compilers.entry(language).or_default().insert(compiler);
            }
        }
        Self {
            compilers: compilers.values().any(|rivals| rivals.len() > 1),
            mpi: mpis.len() > 1,
            target: targets.len() > 1,
        }
    }
}

fn is_mpi(types: DepTypes, virtuals: &[Name]) -> bool {
    types.intersects(DepTypes::RUNTIME) && virtuals.iter().any(|name| name == "mpi")
}
