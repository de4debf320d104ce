//! `spack.lock`, which is only ever read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hstore_spec::{EntryHash, Spec};
use serde_json::Value as Json;

use super::SpackNode;
use crate::error::{Position, Result};
use crate::text;

/// The newest version of the format that is read.
const FORMAT: u64 = 7;

/// The size in bytes of the largest lock. One of ten thousand packages has about 40 MiB.
const MAX_SIZE: u64 = 256 << 20;

/// What Spack solved an environment to, with the environments that it includes.
#[derive(Debug, Clone)]
pub struct SpackLock {
    /// Its file.
    pub path: PathBuf,
    /// A digest of its text.
    pub digest: String,
    /// Its own roots, and then those of what it includes.
    pub roots: Vec<SpackRoot>,
    /// Every node. Each link leads to one of them.
    pub nodes: BTreeMap<EntryHash, SpackNode>,
}

/// A request and its answer.
#[derive(Debug, Clone)]
pub struct SpackRoot {
    /// Its group, if the environment has groups.
    pub group: Option<String>,
    /// The request, or only the answer's name if today's syntax has no such request.
    pub spec: Spec,
    /// The answer.
    pub hash: EntryHash,
}

impl SpackLock {
    /// The name that Spack gives the file.
    pub const FILE_NAME: &str = "spack.lock";

    /// Where Spack would keep the lock of the project in `file`, if that has one of the usual names.
    pub fn path_for(file: &Path) -> Option<PathBuf> {
        let is_usual = crate::Project::lock_path(file).ends_with("hstore.lock");
        is_usual.then(|| file.with_file_name(Self::FILE_NAME))
    }

    /// Reads a lock of any version up to the newest.
    pub fn read(path: &Path) -> Result<Self> {
        let (whole, text) = (Position::File(path.into()), text::read(path, MAX_SIZE)?);
        let damaged = |cause: String| {
            let error = whole.error(format_args!("it is damaged: {cause}"));
            error.hint("restore it, or have `spack concretize --force` write it again")
        };
        let json: Json = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        match json["_meta"]["lockfile-version"].as_u64() {
            None => return Err(damaged("it states no version".into())),
            Some(..=FORMAT) => {}
            Some(found) => {
                let error = whole.error(format_args!(
                    "it has format {found}, and this hstore reads Spack's locks up to format {FORMAT}"
                ));
                return Err(error.hint("upgrade hstore"));
            }
        }
        let mut lock = Self {
            path: path.to_owned(),
            digest: format!("{:.12}", blake3::hash(text.as_bytes()).to_hex()),
            roots: Vec::new(),
            nodes: BTreeMap::new(),
        };
        lock.add(&json).map_err(damaged)?;
        for spec in lock.nodes.values() {
            if let Some(link) = (spec.deps.iter()).find(|it| !lock.nodes.contains_key(&it.hash)) {
                return Err(damaged(format!(
                    "it lacks the {:?} that {} needs",
                    link.name, spec.node
                )));
            }
        }
        match lock.circle() {
            Some(spec) => Err(damaged(format!(
                "{} leads to a circle of dependencies",
                spec.node
            ))),
            None => Ok(lock),
        }
    }

    /// A node that is left once each has been taken away whose dependencies have been.
    fn circle(&self) -> Option<&SpackNode> {
        let mut left: BTreeMap<_, _> = self.nodes.iter().collect();
        loop {
            let is_leaf =
                |spec: &&&SpackNode| spec.deps.iter().all(|it| !left.contains_key(&it.hash));
            let leaves = Vec::from_iter(left.values().filter(is_leaf).map(|spec| spec.hash));
            if leaves.is_empty() {
                return left.into_values().next();
            }
            for hash in leaves {
                left.remove(&hash);
            }
        }
    }

    fn add(&mut self, environment: &Json) -> std::result::Result<(), String> {
        let listed = environment["concrete_specs"].as_object();
        for (key, json) in listed.into_iter().flatten() {
            let node = SpackNode::parse(Some(key), json)?;
            self.nodes.insert(node.hash, node);
        }
        for root in environment["roots"].as_array().ok_or("it lists no roots")? {
            let text = root["spec"].as_str().unwrap_or_default();
            let answer = (root["hash"].as_str())
                .and_then(|hash| self.nodes.get(&hash.parse().ok()?))
                .ok_or_else(|| format!("it lacks the answer to {text:?}"))?;
            let is_usable = |spec: &Spec| spec.name.is_some() && spec.hash.is_none();
            let spec = text.parse().ok().filter(is_usable);
            self.roots.push(SpackRoot {
                group: root["group"].as_str().map(str::to_owned),
                spec: spec.unwrap_or_else(|| Spec::named(&answer.node.name)),
                hash: answer.hash,
            });
        }
        let included = environment["include_concrete"].as_object();
        (included.into_iter().flatten()).try_for_each(|(_, other)| self.add(other))
    }
}
