//! From a graph and the `modules` settings to a tree of module files.

mod hierarchy;
mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::modules::syntax::{Language, Module};
use hstore_diagnostic::{Hint, hints};
use hstore_project::Subject;
use hstore_project::modules::{Autoload, Content, System, Tree};
use hstore_spec::{DepTypes, EnvOp, External, Graph, target};

use self::hierarchy::Levels;

/// Prefixes that are on every search path already. Putting them first would hide other modules.
const SYSTEM_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];
/// The variables that name an external compiler's programs.
const COMPILER_VARIABLES: [(&str, &str); 4] = [
    ("CC", "c"),
    ("CXX", "cxx"),
    ("FC", "fortran"),
    ("F77", "fortran"),
];

/// The packages that modules are written for. Each list has an item for each node of the graph.
pub(crate) struct InstalledPackages<'a> {
    /// A hashed graph.
    pub(crate) graph: &'a Graph,
    /// Where the files of each node are.
    pub(crate) contents: &'a [PathBuf],
    /// Where modules say that they are, which differs under `use_view`.
    pub(crate) prefixes: &'a [PathBuf],
    /// What each node's recipe asks for when it runs.
    pub(crate) environments: &'a [Vec<EnvOp>],
}

/// A tree of module files.
pub(crate) struct Files {
    /// The text of each, by its path inside the tree.
    pub(crate) texts: BTreeMap<PathBuf, String>,
    /// The folders that people put on `MODULEPATH`.
    pub(crate) module_paths: BTreeSet<PathBuf>,
}

/// Why modules cannot be written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Two packages get one name.
    #[error("two packages would be the {system} module {name}\n{first}\n{second}")]
    Clash {
        /// The module system.
        system: System,
        /// The name.
        name: String,
        /// One package, in words.
        first: String,
        /// The other.
        second: String,
    },
    /// A pattern cannot be filled in.
    #[error(transparent)]
    Pattern(#[from] hstore_project::Error),
    /// A file cannot carry some text.
    #[error(transparent)]
    Text(#[from] crate::modules::syntax::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Clash { .. } => hints![
                "tell them apart with `suffixes`, `projections` or `hash_length`, or `exclude` one"
            ],
            Self::Pattern(error) => error.hints(),
            Self::Text(error) => error.hints(),
        }
    }
}

/// Lays out `tree`. People will reach it at `root`.
pub(crate) fn files(
    tree: &Tree,
    installed: &InstalledPackages<'_>,
    root: &Path,
) -> Result<Files, Error> {
    let top = Subject {
        graph: installed.graph,
        prefixes: installed.prefixes,
        position: 0,
    };
    let levels = Levels::new(tree.hierarchy.as_ref(), top);
    let mut members = Vec::new();
    for position in levels.members() {
        let subject = top.at(position);
        let is_explicit =
            installed.graph.roots.contains(&position) || levels.opens_a_level(position);
        if tree.admits(subject, is_explicit) {
            let folder = arch_folder(tree, subject).join(levels.folder(position));
            members.push(Member {
                subject,
                is_explicit,
                folder,
                content: tree.content(subject)?,
            });
        }
    }
    let names = names::assign(tree, &members)?;
    let writer = ModuleWriter {
        tree,
        installed,
        levels: &levels,
        names: &names,
        root,
    };
    let modules: Vec<_> = members.iter().map(|member| writer.module(member)).collect();
    let language = match tree.system {
        System::Lmod => Language::Lua,
        System::Tcl => Language::Tcl,
    };
    let module_path = |member: &Member<'_>| {
        root.join(arch_folder(tree, member.subject))
            .join(levels.module_path())
    };
    Ok(Files {
        texts: crate::modules::syntax::files(language, &modules)?,
        module_paths: members
            .iter()
            .map(|member| module_path(member).components().collect())
            .collect(),
    })
}

/// A package that gets a module.
struct Member<'a> {
    subject: Subject<'a>,
    /// Whether people are meant to load it by name.
    is_explicit: bool,
    folder: PathBuf,
    content: Content,
}

/// A hierarchy must be in one folder, whatever its packages are tuned for.
fn arch_folder(tree: &Tree, subject: Subject<'_>) -> PathBuf {
    if !tree.arch_folder {
        return PathBuf::new();
    }
    let (node, cpu) = if tree.hierarchy.is_some() {
        let first = subject.at(subject.graph.roots[0]).node();
        (first, target::family(&first.target))
    } else {
        (subject.node(), subject.node().target.as_str())
    };
    format!("{}-{}-{cpu}", node.platform, node.os).into()
}

struct ModuleWriter<'a> {
    tree: &'a Tree,
    installed: &'a InstalledPackages<'a>,
    levels: &'a Levels<'a>,
    names: &'a BTreeMap<usize, String>,
    root: &'a Path,
}

impl ModuleWriter<'_> {
    fn module(&self, member: &Member<'_>) -> Module {
        let Member {
            subject, content, ..
        } = member;
        let position = subject.position;
        let mut environment = [
            self.inspections(*subject),
            self.run_environment(*subject),
            content.environment.clone(),
        ]
        .concat();
        environment.retain(|change| {
            !content
                .excluded_variables
                .iter()
                .any(|name| name == change.name())
        });
        environment.extend(self.levels.markers(position));
        Module {
            level: member.folder.clone(),
            name: self.names[&position].clone(),
            summary: names::describe(*subject),
            hidden: self.tree.hide_implicits && !member.is_explicit,
            default: self
                .tree
                .defaults
                .iter()
                .any(|spec| subject.satisfies(spec)),
            families: self.levels.families(position),
            conflicts: content.conflicts.clone(),
            prerequisites: self.dependencies(position, content.prerequisites),
            loads: [
                self.dependencies(position, content.autoload),
                content.load.clone(),
            ]
            .concat(),
            environment,
            opens: self
                .levels
                .openings(position, &self.root.join(arch_folder(self.tree, *subject))),
        }
    }

    /// The modules of its dependencies, as far as they exist and can be loaded from where it is.
    fn dependencies(&self, position: usize, which: Autoload) -> Vec<String> {
        let graph = self.installed.graph;
        let direct = |types| {
            graph[position]
                .deps
                .iter()
                .filter(move |edge| edge.types.intersects(types))
                .map(|edge| edge.node)
        };
        let positions: Vec<_> = match which {
            Autoload::None => Vec::new(),
            Autoload::Run => direct(DepTypes::RUN).collect(),
            Autoload::Direct => direct(DepTypes::RUNTIME).collect(),
            Autoload::All => graph
                .closure(&[position], DepTypes::RUNTIME)
                .into_iter()
                .skip(1)
                .rev()
                .collect(),
        };
        let loadable = positions
            .into_iter()
            .filter(|&dependency| self.levels.can_load(position, dependency));
        loadable
            .filter_map(|dependency| self.names.get(&dependency).cloned())
            .collect()
    }

    fn inspections(&self, subject: Subject<'_>) -> Vec<EnvOp> {
        let (contents, prefix) = self.paths(subject);
        if SYSTEM_PREFIXES
            .iter()
            .any(|system| contents == Path::new(system))
        {
            return Vec::new();
        }
        let mut changes = Vec::new();
        for (folder, name) in self
            .tree
            .inspections
            .iter()
            .filter(|(folder, _)| contents.join(folder).is_dir())
        {
            let value = prefix
                .join(folder)
                .components()
                .as_path()
                .display()
                .to_string();
            changes.push(EnvOp::Prepend {
                name: name.clone(),
                value,
                separator: ":".into(),
            });
        }
        // `man` looks in its own folders only while the list has an empty item.
        if changes.iter().any(|change| change.name() == "MANPATH") {
            changes.push(EnvOp::Append {
                name: "MANPATH".into(),
                value: String::new(),
                separator: ":".into(),
            });
        }
        changes
    }

    fn run_environment(&self, subject: Subject<'_>) -> Vec<EnvOp> {
        if let Some(external) = &subject.node().external {
            return external_environment(external);
        }
        let (contents, prefix) = self.paths(subject);
        let mut changes = self.installed.environments[subject.position].clone();
        for value in changes.iter_mut().filter_map(EnvOp::value_mut) {
            *value = value.replace(&*contents.to_string_lossy(), &prefix.to_string_lossy());
        }
        changes
    }

    fn paths(&self, subject: Subject<'_>) -> (&Path, &Path) {
        (
            &self.installed.contents[subject.position],
            &self.installed.prefixes[subject.position],
        )
    }
}

fn external_environment(external: &External) -> Vec<EnvOp> {
    let programs = COMPILER_VARIABLES
        .into_iter()
        .filter_map(|(name, language)| {
            let value = external.compilers.get(language)?.display().to_string();
            Some(EnvOp::Set {
                name: name.into(),
                value,
            })
        });
    external
        .environment
        .iter()
        .cloned()
        .chain(programs)
        .collect()
}
