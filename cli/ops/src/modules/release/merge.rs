//! One tree out of the modules of several generations.
//!
//! Where two generations have a file of the same path, the tree's file holds both texts. A shell
//! that loaded the earlier one must unload that one, or its paths would stay. So each text sets a
//! variable to its own digest, and the file chooses by that when it is unloaded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use hstore_spec::EnvOp;
use hstore_store::format::Digest;

use super::index::{IndexedModule, IndexedTree};
use super::restricted::{Closed, Restrictions};
use crate::modules::syntax::{self, Listing, short_name};

/// The modules that one generation brings to a place.
pub(super) struct Source {
    /// Its project, in words.
    pub(super) owner: String,
    pub(super) profile: String,
    pub(super) is_current: bool,
    pub(super) tree: IndexedTree,
    pub(super) texts: Texts,
}

/// Where the texts of a source's modules are.
pub(super) enum Texts {
    /// In this folder.
    Stored(PathBuf),
    /// Here, by the paths of their files.
    Given(BTreeMap<PathBuf, String>),
}

/// A merged tree.
#[derive(Default)]
pub(super) struct Merged {
    pub(super) files: BTreeMap<PathBuf, String>,
    /// Those of them that not everybody may read.
    pub(super) closed: BTreeMap<PathBuf, Closed>,
    pub(super) warnings: Vec<String>,
}

/// One source's module.
#[derive(Clone, Copy)]
struct Offer<'a> {
    source: &'a Source,
    module: &'a IndexedModule,
}

/// Merges `sources` into a tree that people reach at `root`. Of two superseded modules with one
/// path, that of the earlier source is loaded.
pub(super) fn merge(sources: &[Source], root: &Path, restrictions: &Restrictions) -> Merged {
    let mut offers: BTreeMap<PathBuf, Vec<Offer<'_>>> = BTreeMap::new();
    for source in sources {
        for module in &source.tree.modules {
            let file = module.listing.file();
            offers
                .entry(file)
                .or_default()
                .push(Offer { source, module });
        }
    }
    for rivals in offers.values_mut() {
        rivals.sort_by_key(|offer| {
            let is_current = offer.source.is_current;
            (!is_current, is_current && !offer.module.listing.root)
        });
        // The file is as open as its first module, so it holds no text that is meant for others.
        let first = restrictions.of(&rivals[0].module.listing);
        rivals.retain(|offer| {
            let own = restrictions.of(&offer.module.listing);
            own.is_none() || own == first
        });
    }
    let visibility = Visibility::new(sources);
    let mut merged = Merged::default();
    // Current modules come first, since a superseded one may be in the way of their folders.
    let mut paths = Vec::from_iter(&offers);
    paths.sort_by_key(|(_, rivals)| !rivals[0].source.is_current);
    for (path, rivals) in paths {
        if merged.is_obstructed(path) {
            continue;
        }
        let text = file_text(path, rivals, root);
        let closed = restrictions
            .of(&rivals[0].module.listing)
            .map(|restriction| match &rivals[0].source.texts {
                Texts::Stored(folder) if text.is_none() || !restriction.is_within_our_rights() => {
                    Closed::Link(folder.join(path))
                }
                _ => Closed::File(restriction.or_owner()),
            });
        let Some(text) = text.or_else(|| closed.as_ref().map(|_| String::new())) else {
            let owner = &rivals[0].source.owner;
            let lost = format!("the module {} of {owner} is damaged", path.display());
            merged.warnings.push(lost);
            continue;
        };
        merged.files.insert(path.clone(), text);
        merged
            .closed
            .extend(closed.map(|closed| (path.clone(), closed)));
        let listing = &rivals[0].module.listing;
        let marks = match rivals[0].source.is_current {
            true => merged.agree(rivals).marks(),
            false => visibility.marks_of_superseded(listing, root),
        };
        listing.add_marks(marks, &mut merged.files);
    }
    merged
}

impl Merged {
    /// Whether `path` is the folder of some file, or lies beneath one.
    fn is_obstructed(&self, path: &Path) -> bool {
        let next = self.files.range(path.to_owned()..).next();
        next.is_some_and(|(other, _)| other.starts_with(path))
            || path.ancestors().any(|above| self.files.contains_key(above))
    }

    /// The listing of a current module, which is shown if any project that has it shows it.
    fn agree(&mut self, rivals: &[Offer<'_>]) -> Listing {
        let mut listing = rivals[0].module.listing.clone();
        for rival in rivals[1..].iter().filter(|rival| rival.source.is_current) {
            let other = &rival.module.listing;
            if other
                .build
                .zip(listing.build)
                .is_some_and(|(theirs, ours)| theirs != ours)
            {
                self.warnings.push(format!(
                    "{} and {} have the module {} for different builds, and it loads that of the first",
                    rivals[0].source.owner, rival.source.owner, listing.name
                ));
            }
            listing.hidden &= other.hidden;
            listing.default |= other.default;
        }
        listing
    }
}

/// The file that loads the first of `rivals`, and unloads any of them.
fn file_text(path: &Path, rivals: &[Offer<'_>], root: &Path) -> Option<String> {
    let syntax = rivals[0].module.listing.language.syntax();
    let digest = Digest::of(path.as_os_str().as_encoded_bytes());
    let variable = format!("_HSTORE_MODULE_{digest:.8}").to_uppercase();
    let code = |offer: &Offer<'_>| {
        let (listing, text) = (&offer.module.listing, offer.text(path, root)?);
        let mut code = text
            .strip_prefix(syntax.heading())
            .unwrap_or(&text)
            .to_owned();
        // Other projects and generations may have filled levels that it knows nothing of.
        let mut opens = listing.opens.clone();
        for other in rivals.iter().map(|rival| &rival.module.listing) {
            for opening in other.opens.iter().filter(|_| other.meets == listing.meets) {
                if !opens.contains(opening) {
                    opens.push(opening.clone());
                    code += &syntax::text([syntax.open(opening, root)]);
                }
            }
        }
        let marker = EnvOp::Set {
            name: variable.clone(),
            value: offer.label(),
        };
        Some(code + &syntax::text(syntax.change(&marker)))
    };
    let current = code(&rivals[0])?;
    let mut seen = BTreeSet::from([rivals[0].label()]);
    let others = rivals.iter().filter(|offer| seen.insert(offer.label()));
    let mut earlier =
        Vec::from_iter(others.filter_map(|offer| Some((offer.label(), code(offer)?))));
    // What an earlier release offered set no variable.
    let unmarked = rivals
        .iter()
        .find(|offer| offer.module.listing.build.is_none());
    let unmarked = unmarked.filter(|offer| offer.label() != rivals[0].label());
    earlier.extend(unmarked.and_then(code).map(|code| (String::new(), code)));
    let body = match earlier.as_slice() {
        [] => current,
        earlier => syntax.choose(&variable, earlier, &current),
    };
    Some(format!("{}{body}", syntax.heading()))
}

impl Offer<'_> {
    /// What the variable holds while its text is loaded.
    fn label(&self) -> String {
        format!("{:.12}", self.module.digest)
    }

    /// Its text, with the levels that it opens under `root`, unless the file is damaged.
    fn text(&self, path: &Path, root: &Path) -> Option<String> {
        let text = match &self.source.texts {
            Texts::Stored(folder) => fs_err::read_to_string(folder.join(path)).ok()?,
            Texts::Given(texts) => texts.get(path)?.clone(),
        };
        if Digest::of(&text) != self.module.digest {
            return None;
        }
        let listing = &self.module.listing;
        let spelt = |root: &Path, folder: &Path| {
            let path = root.join(folder).display().to_string();
            let quoted = listing.language.syntax().quote(&path);
            quoted[1..quoted.len() - 1].to_owned()
        };
        let folders = BTreeSet::from_iter(listing.opens.iter().map(|opening| &opening.folder));
        Some(folders.into_iter().fold(text, |text, folder| {
            text.replace(&spelt(&self.source.tree.root, folder), &spelt(root, folder))
        }))
    }
}

/// What decides how a superseded module shows.
struct Visibility<'a> {
    /// The parts of levels that are in use.
    parts: BTreeSet<&'a String>,
    /// The current modules, by their names without versions.
    current: HashMap<&'a str, Vec<&'a Listing>>,
    /// The latest superseded module of each level and such name.
    latest: HashMap<(&'a Path, &'a str), &'a Listing>,
}

impl<'a> Visibility<'a> {
    fn new(sources: &'a [Source]) -> Self {
        let (mut parts, mut latest) = (BTreeSet::new(), HashMap::new());
        let mut current: HashMap<_, Vec<_>> = HashMap::new();
        for source in sources {
            let mut listings = Vec::from_iter(source.tree.modules.iter().map(|m| &m.listing));
            listings.sort_by_key(|listing| (!listing.default, !listing.root));
            for listing in listings {
                let short = short_name(&listing.name);
                if source.is_current {
                    current.entry(short).or_default().push(listing);
                } else {
                    latest
                        .entry((listing.level.as_path(), short))
                        .or_insert(listing);
                }
            }
            if source.is_current {
                parts.extend(source.tree.level_parts());
            }
        }
        Self {
            parts,
            current,
            latest,
        }
    }

    fn marks_of_superseded(&self, listing: &Listing, root: &Path) -> Vec<String> {
        // Only somebody who has loaded a superseded compiler or MPI sees such a level at all.
        if listing.needs.iter().any(|need| !self.parts.contains(need)) {
            return listing.marks();
        }
        let (syntax, short) = (listing.language.syntax(), short_name(&listing.name));
        let within = |inner: &Listing, outer: &Listing| {
            inner.needs.iter().all(|need| outer.needs.contains(need))
        };
        // These can be on `MODULEPATH` along with it, and marks go by name.
        let mut namesakes = self.current.get(short).cloned().unwrap_or_default();
        namesakes.retain(|other| within(other, listing) || within(listing, other));
        let latest = self.latest.get(&(listing.level.as_path(), short));
        let marked = Listing {
            hidden: namesakes.iter().all(|other| other.name != listing.name),
            // A name with no version finds a hidden module only if that is the default.
            default: namesakes.is_empty()
                && latest.is_some_and(|latest| latest.name == listing.name),
            ..listing.clone()
        };
        // Some sites put a folder inside a level on `MODULEPATH`, which gives its modules other names.
        let by_file = syntax.hide_file(&without_parents(&root.join(listing.file())));
        marked.marks().into_iter().chain(by_file).collect()
    }
}

/// A path as Lmod spells it, with each `..` taken out along with the folder before it.
fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
