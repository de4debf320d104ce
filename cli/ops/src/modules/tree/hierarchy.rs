//! Which modules must be loaded before another appears.
//!
//! A package *needs* its compiler, unless that is a core one, and its provider of each level, such
//! as `mpi`. Packages with the same needs share a folder. Whichever of the needed modules is loaded
//! last puts that folder on `MODULEPATH`; it knows the others by a variable that each of them sets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::modules::syntax::Opening;
use hstore_project::Subject;
use hstore_project::modules::Hierarchy;
use hstore_spec::{DepTypes, EnvOp, LANGUAGES, Spec};

pub(crate) const CORE: &str = "Core";
const COMPILER: &str = "compiler";
/// What hstore adds to every compiled package, and nobody loads.
const TOOLCHAIN: [&str; 2] = ["gcc-runtime", "glibc"];

/// One module that must be loaded.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Need {
    /// `compiler`, or a level of the hierarchy.
    pub(super) family: String,
    /// Its part of the folder's path, such as `gcc/14.2.0`.
    pub(super) folder: String,
}

pub(super) struct Levels<'a> {
    hierarchy: Option<&'a Hierarchy>,
    top: Subject<'a>,
    /// The packages that only roots kept from an earlier generation need.
    held_over: &'a BTreeSet<usize>,
    /// For each package that may get a module, its needs in the order of the folder's path.
    needs: BTreeMap<usize, Vec<Need>>,
    /// The package that meets each need.
    openers: BTreeMap<Need, usize>,
}

impl<'a> Levels<'a> {
    pub(super) fn new(
        hierarchy: Option<&'a Hierarchy>,
        top: Subject<'a>,
        held_over: &'a BTreeSet<usize>,
    ) -> Self {
        let mut levels = Self {
            hierarchy,
            top,
            held_over,
            needs: BTreeMap::new(),
            openers: BTreeMap::new(),
        };
        let graph = top.graph;
        let mut waiting = graph.closure(&graph.roots, DepTypes::RUNTIME);
        waiting.retain(|position| {
            let node = &graph[*position].node;
            graph.roots.contains(position)
                || node.external.is_none()
                    && !TOOLCHAIN.contains(&node.name.as_str())
                    && levels.stand_in(top.at(*position)).position == *position
        });
        while let Some(position) = waiting.pop() {
            let needs = levels.find_needs(top.at(position));
            for (need, opener) in &needs {
                if !levels.openers.contains_key(need) {
                    levels.openers.insert(need.clone(), *opener);
                    waiting.push(*opener);
                }
            }
            levels
                .needs
                .insert(position, needs.into_iter().map(|(need, _)| need).collect());
        }
        levels
    }

    /// The roots, what they need to run from the store, and whatever opens a level.
    pub(super) fn members(&self) -> impl Iterator<Item = usize> {
        self.needs.keys().copied()
    }

    pub(super) fn needs(&self, position: usize) -> &[Need] {
        &self.needs[&position]
    }

    /// The package that meets a need.
    pub(super) fn opener(&self, need: &Need) -> usize {
        self.openers[need]
    }

    pub(super) fn opens_a_level(&self, position: usize) -> bool {
        self.openers.values().any(|&opener| opener == position)
    }

    /// The folder of the modules that need nothing.
    pub(super) fn module_path(&self) -> PathBuf {
        self.path(&[])
    }

    pub(super) fn folder(&self, position: usize) -> PathBuf {
        self.path(&self.needs[&position])
    }

    /// The variables by which a module shows that it is loaded.
    pub(super) fn markers(&self, position: usize) -> Vec<EnvOp> {
        let marker = |role: Need| EnvOp::Set {
            name: role.variable(),
            value: role.folder,
        };
        self.roles(position).into_iter().map(marker).collect()
    }

    /// The folders under `top` that a module puts on `MODULEPATH`, the most specific last so that it
    /// is first there. Its own level is among them even while that is empty.
    pub(super) fn openings(&self, position: usize, top: &Path) -> Vec<Opening> {
        let roles = self.roles(position);
        let is_met = |need: &&Need| roles.contains(need) || self.needs[&position].contains(need);
        let comes_later = |need: &&Need| {
            self.needs[&self.openers[*need]]
                .iter()
                .any(|its| roles.contains(its))
        };
        let mut own: Vec<_> = self.needs[&position]
            .iter()
            .chain(&roles)
            .cloned()
            .collect();
        own.sort_by_key(|need| self.rank(need));
        let folders: BTreeSet<_> = self
            .needs
            .values()
            .chain([&own])
            .filter(|needs| needs.iter().any(|need| roles.contains(need)))
            .map(|needs| (needs.len(), needs))
            .collect();
        let opening = |(_, needs): (usize, &Vec<Need>)| {
            let others: Vec<_> = needs.iter().filter(|need| !is_met(need)).collect();
            (!others.iter().any(comes_later)).then(|| Opening {
                folder: top.join(self.path(needs)),
                when: others
                    .iter()
                    .map(|need| (need.variable(), need.folder.clone()))
                    .collect(),
            })
        };
        folders.into_iter().filter_map(opening).collect()
    }

    /// Whether a dependency's module appears wherever the dependent's does. A compiler is never
    /// loaded unasked, since it would replace the user's.
    pub(super) fn can_load(&self, dependent: usize, dependency: usize) -> bool {
        let appears = |needs: &Vec<Need>| {
            needs
                .iter()
                .all(|need| self.needs[&dependent].contains(need))
        };
        self.needs.get(&dependency).is_some_and(appears) && !self.is_compiler(dependency)
    }

    /// Where a need comes in the path of a folder.
    fn rank(&self, need: &Need) -> usize {
        let levels = self
            .hierarchy
            .map_or(&[][..], |hierarchy| &hierarchy.levels);
        let rank = levels.iter().position(|level| family(level) == need.family);
        rank.unwrap_or(levels.len())
    }

    /// The package whose module opens levels for this one. When a kept root needs an earlier build
    /// of a provider, people still load that provider by its name, and so get today's build.
    pub(super) fn stand_in(&self, provider: Subject<'a>) -> Subject<'a> {
        let graph = self.top.graph;
        if !self.held_over.contains(&provider.position)
            || graph.roots.contains(&provider.position)
            || self.roles(provider.position).is_empty()
        {
            return provider;
        }
        let identity = |subject: Subject<'_>| {
            let compiler = subject.compiler().map(|its| its.node().to_string());
            (subject.node().to_string(), compiler)
        };
        (0..graph.nodes.len())
            .filter(|other| !self.held_over.contains(other))
            .map(|other| self.top.at(other))
            .find(|other| identity(*other) == identity(provider))
            .unwrap_or(provider)
    }

    fn path(&self, needs: &[Need]) -> PathBuf {
        let is_core = self.hierarchy.is_some() && needs.iter().all(|need| need.family != COMPILER);
        needs
            .iter()
            .map(|need| need.folder.as_str())
            .chain(is_core.then_some(CORE))
            .collect()
    }

    /// The needs that a package meets.
    pub(super) fn roles(&self, position: usize) -> Vec<Need> {
        let subject = self.top.at(position);
        let levels = self
            .hierarchy
            .into_iter()
            .flat_map(|hierarchy| &hierarchy.levels);
        let provided = levels.filter(|level| subject.satisfies(&Spec::named(level)));
        let compiler = self.is_compiler(position).then(|| Need::compiler(subject));
        provided
            .map(|level| Need::level(level, subject))
            .chain(compiler)
            .collect()
    }

    /// Whether it is in the hierarchy as a compiler, and not only as a library, as llvm may be.
    fn is_compiler(&self, position: usize) -> bool {
        let (graph, node) = (self.top.graph, self.top.at(position).node());
        let compiles = |other| {
            self.top
                .at(other)
                .compiler()
                .is_some_and(|its| its.position == position)
        };
        self.hierarchy.is_some()
            && LANGUAGES
                .iter()
                .any(|&language| node.provides.contains_key(language))
            && (graph.roots.contains(&position) || (0..graph.nodes.len()).any(compiles))
    }

    fn find_needs(&self, subject: Subject<'a>) -> Vec<(Need, usize)> {
        let Some(hierarchy) = self.hierarchy else {
            return Vec::new();
        };
        if self.is_compiler(subject.position)
            || hierarchy
                .core_specs
                .iter()
                .any(|spec| subject.satisfies(spec))
        {
            return Vec::new();
        }
        let others = hierarchy
            .levels
            .iter()
            .filter(|level| !subject.satisfies(&Spec::named(level)));
        let providers = others.filter_map(|level| {
            subject
                .runtime_dependency(level)
                .map(|provider| self.stand_in(provider))
                .map(|provider| (Need::level(level, provider), provider.position))
        });
        let compiler = compiler_needed(hierarchy, subject)
            .map(|compiler| self.stand_in(compiler))
            .map(|compiler| (Need::compiler(compiler), compiler.position));
        providers.chain(compiler).collect()
    }
}

/// A package that compiles nothing belongs with the compiled ones that it runs on.
fn compiler_needed<'a>(hierarchy: &Hierarchy, subject: Subject<'a>) -> Option<Subject<'a>> {
    let is_core = |compiler: &Subject<'_>| match hierarchy.core_compilers.as_slice() {
        [] => compiler
            .node()
            .external
            .as_ref()
            .is_some_and(|external| external.prefix == Path::new("/usr")),
        listed => listed.iter().any(|spec| compiler.satisfies(spec)),
    };
    if let Some(own) = subject.compiler() {
        return Some(own).filter(|own| !is_core(own));
    }
    let beneath = subject
        .graph
        .closure(&[subject.position], DepTypes::RUNTIME);
    beneath
        .into_iter()
        .filter_map(|other| subject.at(other).compiler())
        .find(|compiler| !is_core(compiler))
}

/// The name of a level as that of a family.
fn family(level: &str) -> String {
    level.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl Need {
    fn compiler(compiler: Subject<'_>) -> Self {
        let node = compiler.node();
        Self {
            family: COMPILER.into(),
            folder: format!("{}/{}", node.name, node.version),
        }
    }

    fn level(level: &str, provider: Subject<'_>) -> Self {
        let (node, hash) = (
            provider.node(),
            provider.graph[provider.position].entry_hash(),
        );
        Self {
            family: family(level),
            folder: format!("{}/{}-{}", node.name, node.version, hash.short()),
        }
    }

    fn variable(&self) -> String {
        format!("HSTORE_LOADED_{}", self.family.to_uppercase())
    }
}
