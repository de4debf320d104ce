//! From a graph and the `modules` settings to a tree of module files.
//!
//! A [`Layout`] names and places the modules, and needs nothing to be installed. A `ModuleWriter`
//! then fills each of them.

mod environment;
mod hierarchy;
mod names;
mod reach;
mod vendor;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Hint, hints};
use hstore_project::Subject;
use hstore_project::modules::{Content, System, Tree};
use hstore_spec::{Graph, target};

pub(super) use self::environment::system_manual;
pub(super) use self::hierarchy::CORE;
use self::hierarchy::Levels;
use self::names::Name;
use self::writer::ModuleWriter;
use super::graph::Package;
use super::syntax::{self, Language, Listing};
use super::template;

/// The packages that modules are written for. Each list has an item for each node of the graph.
pub(crate) struct InstalledPackages<'a> {
    /// A hashed graph.
    pub(crate) graph: &'a Graph,
    pub(crate) packages: &'a [Package],
    /// Where modules say that they are, which differs under `use_view`.
    pub(crate) prefixes: &'a [PathBuf],
}

/// The modules that other projects and other sets have in the same root.
#[derive(Default)]
pub(crate) struct Neighbours {
    /// Each with its owner in words, by the path of its file.
    modules: BTreeMap<PathBuf, (String, Listing)>,
}

impl Neighbours {
    pub(crate) fn add(&mut self, owner: &str, listings: impl IntoIterator<Item = Listing>) {
        let owned = |listing: Listing| (listing.file(), (owner.to_owned(), listing));
        self.modules.extend(listings.into_iter().map(owned));
    }

    /// Whether one of them stands for this part of a level.
    fn meet(&self, need: &str) -> bool {
        let mut met = self.modules.values().flat_map(|(_, other)| &other.meets);
        met.any(|met| met == need)
    }
}

/// A tree of module files.
#[derive(Default)]
pub(crate) struct Files {
    /// Each module, with the text of its file.
    pub(crate) modules: Vec<(Listing, String)>,
    /// The folders inside the tree that people put on `MODULEPATH`.
    pub(crate) module_paths: BTreeSet<PathBuf>,
}

impl Files {
    /// The text of each file, `.modulerc` among them, by its path inside the tree.
    pub(crate) fn texts(&self) -> BTreeMap<PathBuf, String> {
        let mut texts = BTreeMap::new();
        for (listing, text) in &self.modules {
            texts.insert(listing.file(), text.clone());
            listing.add_marks(listing.marks(), &mut texts);
        }
        texts
    }
}

/// Why modules cannot be written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Two packages get one name.
    #[error("two packages would be the {system} module {name}\n{first}\n{second}")]
    Clash {
        system: System,
        name: String,
        /// One package, in words.
        first: String,
        /// The other.
        second: String,
    },
    /// A neighbour has the name.
    #[error(
        "{owner} has the {system} module {name} in the same root, for another build than\n{package}"
    )]
    Taken {
        system: System,
        name: String,
        owner: String,
        package: String,
    },
    /// The modules that open its level cannot all be loaded.
    #[error("nobody could load the {system} module {name}: {reason}\n{package}")]
    Unreachable {
        system: System,
        name: String,
        package: String,
        reason: String,
        hint: String,
    },
    /// A pattern cannot be filled in.
    #[error(transparent)]
    Pattern(#[from] hstore_project::Error),
    /// A file cannot carry some text.
    #[error(transparent)]
    Text(#[from] syntax::Error),
    /// A site's template fails.
    #[error(transparent)]
    Template(#[from] template::Error),
}

impl Hint for Error {
    fn hints(&self) -> Vec<String> {
        match self {
            Self::Clash { .. } => hints![
                "tell them apart with `suffixes`, `projections` or `hash_length`, or `exclude` one"
            ],
            Self::Taken { .. } => hints![
                "leave the module to one of them with `exclude`, or tell them apart with `suffixes`, `projections` or `hash_length`"
            ],
            Self::Unreachable { hint, .. } => vec![hint.clone()],
            Self::Pattern(error) => error.hints(),
            Self::Text(error) => error.hints(),
            Self::Template(error) => error.hints(),
        }
    }
}

/// The modules of one tree, each with a name of its own and a way to load it.
pub(crate) struct Layout<'a> {
    tree: &'a Tree,
    levels: Levels<'a>,
    /// By their positions in the graph, as `names` are.
    members: BTreeMap<usize, Member<'a>>,
    names: BTreeMap<usize, Name>,
    /// What people should know of it.
    pub(crate) warnings: Vec<String>,
}

/// A package that gets a module.
struct Member<'a> {
    subject: Subject<'a>,
    /// Whether people are meant to load it by name.
    is_explicit: bool,
    /// Whether only roots kept from an earlier generation need it.
    is_held_over: bool,
    folder: PathBuf,
    content: Content,
}

impl Member<'_> {
    fn is_root(&self) -> bool {
        self.subject.graph.roots.contains(&self.subject.position)
    }
}

impl<'a> Layout<'a> {
    /// Lays out `tree` for a graph whose nodes are, or will be, at `prefixes`.
    pub(crate) fn new(
        tree: &'a Tree,
        graph: &'a Graph,
        prefixes: &'a [PathBuf],
        held_over: &'a BTreeSet<usize>,
        neighbours: &Neighbours,
    ) -> Result<Self, Error> {
        let top = Subject {
            graph,
            prefixes,
            position: 0,
        };
        let levels = Levels::new(tree.hierarchy.as_ref(), top, held_over);
        let mut members = Vec::new();
        for position in levels.members() {
            let subject = top.at(position);
            let is_explicit = graph.roots.contains(&position) || levels.opens_a_level(position);
            if tree.admits(subject, is_explicit) {
                members.push(Member {
                    subject,
                    is_explicit,
                    is_held_over: held_over.contains(&position),
                    folder: arch_folder(tree, subject).join(levels.folder(position)),
                    content: tree.content(subject)?,
                });
            }
        }
        let mut warnings = Vec::new();
        let names = names::assign(tree, &members, neighbours, &mut warnings)?;
        let by_position = |member: Member<'a>| (member.subject.position, member);
        let mut layout = Self {
            tree,
            levels,
            members: members.into_iter().map(by_position).collect(),
            names,
            warnings,
        };
        let doubts = layout.prove_reach(neighbours)?;
        layout.warnings.extend(doubts);
        Ok(layout)
    }

    pub(crate) fn listings(&self) -> impl Iterator<Item = Listing> {
        self.members.values().map(|member| self.listing(member))
    }

    /// Writes each module. People will reach the tree at `root`.
    pub(crate) fn files(
        &self,
        installed: &InstalledPackages<'_>,
        root: &Path,
    ) -> Result<Files, Error> {
        let writer = ModuleWriter::new(self, installed, root)?;
        let mut files = Files::default();
        for member in self.members.values() {
            files.modules.push(writer.write(member)?);
            let top = arch_folder(self.tree, member.subject).join(self.levels.module_path());
            files.module_paths.insert(top.components().collect());
        }
        Ok(files)
    }

    fn listing(&self, member: &Member<'_>) -> Listing {
        let (tree, subject, position) = (self.tree, member.subject, member.subject.position);
        let name = &self.names[&position];
        let is_default = tree.defaults.iter().any(|spec| subject.satisfies(spec));
        let (needs, meets) = (self.levels.needs(position), self.levels.roles(position));
        Listing {
            language: Language::of(tree.system),
            level: member.folder.components().collect(),
            name: name.text.clone(),
            build: subject.graph[position].hash,
            root: member.is_root(),
            hidden: name.gave_way || tree.hide_implicits && !member.is_explicit,
            default: is_default && !name.gave_way,
            needs: needs.iter().map(|need| need.folder.clone()).collect(),
            meets: meets.into_iter().map(|need| need.folder).collect(),
            opens: self.levels.openings(position, &arch_folder(tree, subject)),
        }
    }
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
