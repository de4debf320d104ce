//! The text of a lock: TOML with one fact to a line, sorted so that a change makes a small diff.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hstore_spec::{
    Build, DepTypes, EntryHash, External, Graph, Link, Name, Node, Spec, Value, Version, VersionSet,
};
use serde::{Deserialize, Serialize};

use super::{Inputs, Lock, LockedRepository, root_hashes};
use crate::error::{Error, Position, Result};
use crate::text::Lines;
use crate::{PinnedInclude, Splice};

/// The newest version of the format. It added `interface`, `include`, `repository` and `splice`, and a lock
/// with none is still written as version 1.
const FORMAT: u32 = 2;
const HEADING: &str =
    "# Written by `hstore lock`. Keep it under version control, and do not edit it.\n";
const START_AGAIN: &str = "restore it from version control, or remove it and run `hstore lock`";

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    settings: BTreeMap<String, String>,
    #[serde(default, rename = "include", skip_serializing_if = "Vec::is_empty")]
    includes: Vec<PinnedInclude>,
    #[serde(default, rename = "repository", skip_serializing_if = "Vec::is_empty")]
    repositories: Vec<LockedRepository>,
    #[serde(default, rename = "splice", skip_serializing_if = "Vec::is_empty")]
    splices: Vec<Splice>,
    #[serde(default, rename = "root")]
    roots: Vec<LockedRoot>,
    #[serde(default, rename = "package")]
    packages: Vec<Package>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockedRoot {
    spec: Spec,
    group: String,
    /// Its answer in each graph.
    hashes: Vec<EntryHash>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Package {
    name: Name,
    version: Version,
    hash: EntryHash,
    namespace: Name,
    platform: Name,
    os: Name,
    target: Name,
    git_ref: Option<Name>,
    source: Option<String>,
    recipe: Option<String>,
    interface: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    patches: Vec<String>,
    /// Each is `NAME HASH TYPES`, then the virtuals that it stands for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    variants: BTreeMap<Name, Value>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    flags: BTreeMap<Name, Vec<Name>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    provides: BTreeMap<Name, VersionSet>,
    external: Option<Box<External>>,
}

pub(super) fn print(lock: &Lock) -> String {
    let answers: Vec<Vec<_>> = lock
        .graphs
        .iter()
        .map(|graph| root_hashes(graph).collect())
        .collect();
    let roots = lock
        .roots
        .iter()
        .enumerate()
        .map(|(index, (group, spec))| LockedRoot {
            spec: spec.clone(),
            group: group.clone(),
            hashes: answers.iter().map(|hashes| hashes[index]).collect(),
        });
    let builds = lock
        .graphs
        .iter()
        .flat_map(|graph| (0..graph.nodes.len()).map(|position| graph.build(position)));
    let mut packages: Vec<_> = builds
        .map(|build| Package::new(build, &lock.inputs))
        .collect();
    packages.sort_by(|a, b| (&a.name, &a.version, a.hash).cmp(&(&b.name, &b.version, b.hash)));
    packages.dedup_by_key(|package| package.hash);

    let has_interface = packages.iter().any(|package| package.interface.is_some());
    let has_splices = !lock.splices.is_empty() || lock.settings.contains_key("splice");
    let file = File {
        format: if has_interface
            || has_splices
            || !lock.includes.is_empty()
            || !lock.repositories.is_empty()
        {
            FORMAT
        } else {
            1
        },
        settings: lock.settings.clone(),
        includes: lock.includes.clone(),
        repositories: lock.repositories.clone(),
        splices: lock.splices.clone(),
        roots: roots.collect(),
        packages,
    };
    format!(
        "{HEADING}{}",
        toml::to_string_pretty(&file).expect("a lock holds only text, lists and tables")
    )
}

pub(super) fn parse(text: &str, path: &Arc<Path>) -> Result<Lock> {
    let whole = Position::File(path.clone());
    let malformed = |error: toml::de::Error| -> Error {
        let line = Lines::of(text).at(error.span().unwrap_or_default().start);
        Position::Line(path.clone(), line)
            .error(error.message())
            .hint(START_AGAIN)
    };
    // A newer format may not parse as this one, and should be refused for what it is.
    let file = toml::from_str::<File>(text);
    let format = match &file {
        Ok(file) => file.format,
        Err(_) => toml::from_str::<Header>(text).map_err(malformed)?.format,
    };
    if format > FORMAT {
        let error = whole.error(format_args!(
            "this lock has format {format}, and this hstore reads format {FORMAT}"
        ));
        return Err(error.hint("upgrade hstore"));
    }
    file.map_err(malformed)?
        .into_lock()
        .map_err(|cause| whole.error(cause).hint(START_AGAIN))
}

impl File {
    fn into_lock(self) -> std::result::Result<Lock, String> {
        let links: BTreeMap<_, _> = self
            .packages
            .iter()
            .map(|package| (package.hash, package.link()))
            .collect();
        let mut inputs = BTreeMap::new();
        let mut builds = Vec::new();
        for mut package in self.packages {
            inputs.insert(
                package.hash,
                Inputs {
                    recipe: package.recipe.take(),
                    source: package.source.take(),
                    interface: package.interface,
                },
            );
            builds.push(package.into_build(&links)?);
        }
        let count = self.roots.first().map_or(1, |root| root.hashes.len());
        if let Some(root) = self
            .roots
            .iter()
            .find(|root| root.hashes.len() != count || count == 0)
        {
            return Err(format!(
                "the root `{}` does not have one hash for each graph",
                root.spec
            ));
        }
        let graph = |index: usize| {
            let hashes: Vec<_> = self.roots.iter().map(|root| root.hashes[index]).collect();
            Graph::from_builds(&hashes, &builds).map_err(|error| error.to_string())
        };
        Ok(Lock {
            graphs: (0..count)
                .map(graph)
                .collect::<std::result::Result<_, _>>()?,
            roots: self
                .roots
                .into_iter()
                .map(|root| (root.group, root.spec))
                .collect(),
            settings: self.settings,
            includes: self.includes,
            repositories: self.repositories,
            splices: self.splices,
            inputs,
        })
    }
}

impl Package {
    fn new(build: Build, inputs: &BTreeMap<EntryHash, Inputs>) -> Self {
        let Inputs {
            recipe,
            source,
            interface,
        } = inputs.get(&build.hash).cloned().unwrap_or_default();
        let Node {
            name,
            namespace,
            version,
            git_ref,
            variants,
            flags,
            platform,
            os,
            target,
            provides,
            patches,
            external,
        } = build.node;
        let dependency = |link: &Link| {
            let types: Vec<_> = link.types.names().collect();
            let words = [
                link.name.to_string(),
                link.hash.to_string(),
                types.join(","),
            ];
            words
                .into_iter()
                .chain(link.virtuals.iter().map(Name::to_string))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let dependencies = build.deps.iter().map(dependency).collect();
        Self {
            name,
            version,
            hash: build.hash,
            namespace,
            platform,
            os,
            target,
            git_ref,
            source,
            recipe,
            interface,
            patches,
            dependencies,
            variants,
            flags,
            provides,
            external,
        }
    }

    /// What any edge to it says of it.
    fn link(&self) -> Link {
        Link {
            name: self.name.clone(),
            version: self.version.clone(),
            hash: self.hash,
            external: self.external.is_some(),
            types: DepTypes::NONE,
            virtuals: Vec::new(),
        }
    }

    fn into_build(self, links: &BTreeMap<EntryHash, Link>) -> std::result::Result<Build, String> {
        let Self {
            name,
            version,
            hash,
            namespace,
            platform,
            os,
            target,
            git_ref,
            patches,
            dependencies,
            variants,
            flags,
            provides,
            external,
            ..
        } = self;
        // The name becomes part of a path, and a lock is untrusted input.
        if name.parse::<Spec>().ok() != Some(Spec::named(&name)) {
            return Err(format!("`{name}` is not the name of a package"));
        }
        let link = |text: &String| {
            let words: Vec<_> = text.split(' ').collect();
            let [name, hash, types, virtuals @ ..] = words.as_slice() else {
                return None;
            };
            let link = links
                .get(&hash.parse().ok()?)
                .filter(|link| link.name == *name)?;
            Some(Link {
                types: types.parse().ok()?,
                virtuals: virtuals.iter().copied().map(Name::from).collect(),
                ..link.clone()
            })
        };
        let deps = dependencies
            .iter()
            .map(|text| {
                link(text)
                    .ok_or_else(|| format!("{name} depends on `{text}`, which is not in the lock"))
            })
            .collect::<std::result::Result<_, _>>()?;
        let node = Node {
            name,
            namespace,
            version,
            git_ref,
            variants,
            flags,
            platform,
            os,
            target,
            provides,
            patches,
            external,
        };
        Ok(Build { hash, node, deps })
    }
}
