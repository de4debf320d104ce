//! A generation and its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use hstore_spec::{EnvOp, Node, Spec, Vertex};
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::format::{Digest, EntryId, FormatError, METADATA_DIRECTORY, parse_versioned};
use crate::{Entry, Error, Result, disk};

/// The manifest is the one thing in a generation that cannot be made again, so there are two.
pub(super) const MANIFESTS: [&str; 2] = ["generation.json", "generation.copy"];

/// One state of a profile. It derefs to its [`Manifest`].
#[derive(Debug, Clone)]
pub struct Generation {
    pub(super) number: u64,
    pub(super) path: PathBuf,
    pub(super) manifest: Manifest,
}

/// The record of a generation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of the format.
    pub format: u32,
    /// The generation that was current when it was made.
    pub parent: Option<u64>,
    /// When it was made, in seconds since 1970.
    pub created: i64,
    /// What made it, such as `install hdf5`.
    pub command: String,
    /// The project whose `sync` made it, and that alone may change it.
    pub project: Option<PathBuf>,
    /// Each request, with the entry that satisfies it.
    pub roots: Vec<ProfileRoot>,
    /// The merged trees in it.
    pub views: Vec<View>,
    /// The variables that its project sets.
    pub variables: Vec<EnvOp>,
    /// What a shell needs for its first view, by way of the profile's stable path; then those.
    pub(super) environment: Vec<EnvOp>,
    /// The digest of each file that was written and not linked, such as a module file.
    pub files: BTreeMap<PathBuf, Digest>,
    /// Every entry that it needs, each after its references.
    pub closure: Vec<EntryId>,
    /// The paths of those that lie in other stores.
    pub upstream: Vec<PathBuf>,
    /// The digest of all of its links and files.
    pub tree: Digest,
    /// The digest of each folder that a later generation may [borrow](super::borrow).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) lendable: BTreeMap<PathBuf, Digest>,
}

/// A package that was asked for by name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileRoot {
    /// The request, which `upgrade` solves again.
    pub request: Spec,
    /// The entry that satisfies it.
    pub id: EntryId,
    /// The answer's variants and flags, each as in a spec.
    pub variants: Vec<String>,
    /// The answer's node, if the host supplies it and so no entry records it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external: Option<Box<Node>>,
}

/// The merged tree of some entries.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// Where it is in the generation. This is empty for an ordinary profile.
    pub directory: PathBuf,
    /// The entries that it links, with the first to be preferred in a harmless clash.
    pub linked: Vec<EntryId>,
    /// The externals that were asked for along with them.
    pub externals: Vec<Node>,
}

/// How one package differs between two generations.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// What it was, unless it is new.
    pub before: Option<EntryId>,
    /// What it is, unless it is gone.
    pub after: Option<EntryId>,
    /// Whether it is a root in either, and not just a dependency.
    pub is_root: bool,
}

impl ProfileRoot {
    /// The vertex of a hashed graph that answers a request.
    pub fn new(request: Spec, vertex: &Vertex) -> Self {
        let external = vertex
            .node
            .external
            .as_ref()
            .map(|_| Box::new(vertex.node.clone()));
        Self {
            request,
            id: vertex.into(),
            variants: variants_of(&vertex.node),
            external,
        }
    }
}

pub(super) fn variants_of(node: &Node) -> Vec<String> {
    let Spec {
        variants, flags, ..
    } = node.to_spec();
    let variants = variants.into_iter().map(|variant| Spec {
        variants: vec![variant],
        ..Spec::default()
    });
    let flags = flags.into_iter().map(|flag| Spec {
        flags: vec![flag],
        ..Spec::default()
    });
    variants
        .chain(flags)
        .map(|part| part.to_string().trim().to_owned())
        .collect()
}

impl Difference {
    /// How two lists of roots differ, by name.
    pub fn of_roots(old: &[ProfileRoot], new: &[ProfileRoot]) -> Vec<Self> {
        let ids = |roots: &[ProfileRoot]| roots.iter().map(|root| root.id.clone()).collect();
        pair_up(&ids(old), &ids(new), true)
    }
}

impl Manifest {
    /// The version of the format for a generation that holds all of its folders itself.
    pub const FORMAT: u32 = 1;
    /// The version for one that borrows some. An hstore that is too old for it would delete the lender.
    pub(super) const BORROWING_FORMAT: u32 = 2;

    /// Reads a manifest.
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        parse_versioned(bytes, Self::BORROWING_FORMAT, |manifest: &Self| {
            manifest.format
        })
    }

    /// The changes to the environment that put it to use.
    pub fn environment(&self) -> &[EnvOp] {
        &self.environment
    }

    /// What differs from `earlier`, or from nothing: the roots by name, then their dependencies.
    pub fn differences(&self, earlier: Option<&Self>) -> Vec<Difference> {
        let old_roots = earlier.map_or(&[][..], |earlier| &earlier.roots);
        let roots: BTreeSet<_> = old_roots
            .iter()
            .chain(&self.roots)
            .map(|root| &root.id)
            .collect();
        let others = |manifest: &Self| {
            manifest
                .closure
                .iter()
                .filter(|id| !roots.contains(id))
                .cloned()
                .collect()
        };
        let mut differences = Difference::of_roots(old_roots, &self.roots);
        differences.extend(pair_up(
            &earlier.map(others).unwrap_or_default(),
            &others(self),
            false,
        ));
        differences
    }

    /// The root that is this entry.
    pub fn root(&self, id: &EntryId) -> Option<&ProfileRoot> {
        self.roots.iter().find(|root| root.id == *id)
    }
}

/// Matches what has gone with what has come, by name.
fn pair_up(old: &BTreeSet<EntryId>, new: &BTreeSet<EntryId>, is_root: bool) -> Vec<Difference> {
    let mut by_name: BTreeMap<&str, [Vec<&EntryId>; 2]> = BTreeMap::new();
    for (side, ids) in [old.difference(new), new.difference(old)]
        .into_iter()
        .enumerate()
    {
        ids.for_each(|id| by_name.entry(id.name()).or_default()[side].push(id));
    }
    let pairs = by_name.into_values().flat_map(|[gone, come]| {
        (0..gone.len().max(come.len())).map(move |index| Difference {
            before: gone.get(index).copied().cloned(),
            after: come.get(index).copied().cloned(),
            is_root,
        })
    });
    pairs.collect()
}

impl Generation {
    pub(super) fn read(profile: &Profile, number: u64) -> Result<Self> {
        let path = profile.generation_path(number);
        for name in MANIFESTS {
            if let Some(manifest) = read_manifest(&path, name)? {
                return Ok(Self {
                    number,
                    path,
                    manifest,
                });
            }
        }
        let name = profile.name().to_owned();
        Err(match disk::optional(fs_err::read_dir(&path))? {
            Some(_) => Error::DamagedGeneration {
                profile: name,
                number,
            },
            None => Error::NoGeneration {
                profile: name,
                number,
            },
        })
    }

    /// Its number.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Its own path, which stays its own whichever generation is current.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path of its profile, which leads here while it is the current one.
    pub(super) fn stable_path(&self) -> PathBuf {
        let mut above = self.path.ancestors().skip(1);
        let name = above.next().and_then(Path::file_name).unwrap_or_default();
        above.nth(1).unwrap_or(&self.path).join(name)
    }

    /// Its [environment](Manifest::environment) by way of its own path, which no change of the
    /// profile affects.
    pub fn own_environment(&self) -> Vec<EnvOp> {
        let (stable, mut operations) = (self.stable_path(), self.environment.clone());
        for value in operations.iter_mut().filter_map(EnvOp::value_mut) {
            if let Ok(within) = Path::new(value).strip_prefix(&stable) {
                *value = self
                    .path
                    .join(within)
                    .components()
                    .as_path()
                    .display()
                    .to_string();
            }
        }
        operations
    }

    /// The files of its views that stand in for an entry's programs, and may be copies of them.
    pub fn stand_ins(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        let names = disk::names(&entry.path().join("bin"))?;
        let views = self
            .views
            .iter()
            .filter(|view| view.linked.contains(entry.id()));
        let folders = views.map(|view| self.path.join(&view.directory).join("bin"));
        let own = folders.filter(|bin| !bin.is_symlink());
        let files = own.flat_map(|bin| names.iter().map(move |name| bin.join(name)));
        Ok(files
            .filter(|file| !file.is_symlink() && file.is_file())
            .collect())
    }

    /// The entries that it uses in other stores, and that those have collected.
    pub fn collected_upstream(&self) -> Vec<&EntryId> {
        let gone = self.upstream.iter().filter(|path| !path.exists());
        let id = |path: &PathBuf| {
            self.closure
                .iter()
                .find(|id| path.ends_with(id.directory()))
        };
        gone.filter_map(id).collect()
    }
}

/// One of the two manifests, unless it is missing or damaged.
pub(super) fn read_manifest(generation: &Path, name: &str) -> Result<Option<Manifest>> {
    let path = generation.join(METADATA_DIRECTORY).join(name);
    match disk::optional(fs_err::read(&path))?
        .as_deref()
        .map(Manifest::parse)
    {
        Some(Err(source @ FormatError::Newer { .. })) => Err(Error::Format { path, source }),
        parsed => Ok(parsed.and_then(Result::ok)),
    }
}

impl Deref for Generation {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}
