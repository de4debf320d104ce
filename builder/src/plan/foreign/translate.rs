//! From a node of Spack's to a build of ours.
//!
//! It keeps what the build links and runs, and its compilers. Its externals become ours where the
//! settings declare the same ones, so that old and new builds can share a graph.

use std::sync::{Arc, Mutex, PoisonError};

use hstore_project::spack::{SpackLink, SpackNode};
use hstore_solver::{ExternalOffer, Rules};
use hstore_spack::{Listed, Supply};
use hstore_spec::{
    Build, DepTypes, EntryHash, LANGUAGES, Link, Name, Node, Spec, Version, VersionSet,
};
use hstore_store::format::{Digest, EntryId, Facts, Foreign, Record};
use rustc_hash::FxHashMap;

use crate::host::Installation;
use crate::plan::index::BuildIndex;
use crate::plan::toolchain::{LIBC, RUNTIME};
use crate::plan::{Result, externals};

/// The longest chain of dependencies that is followed. An index may come from anybody.
const MAX_DEPTH: usize = 200;

/// A node of Spack's, in our terms.
pub(in crate::plan) struct Translated {
    pub(in crate::plan) build: Arc<Build>,
    pub(in crate::plan) foreign: Foreign,
    /// The tree or cache that has it.
    pub(super) source: Option<Arc<str>>,
    /// The newest glibc that it, or anything that it needs to run, was linked against.
    pub(super) libc: Option<Version>,
    /// Whether only its operating system's name tells which libc it needs.
    pub(super) needs_own_os: bool,
    /// Why it cannot be used on this machine, whatever is asked for.
    pub(super) obstacle: Option<String>,
    /// Whether it is an external that the solver is offered anyway.
    pub(super) is_declared: bool,
    /// What each of its links leads to.
    pub(super) deps: Vec<Arc<Translated>>,
}

/// What has been translated, by Spack's hash.
#[derive(Default)]
pub(in crate::plan) struct Translations(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    nodes: FxHashMap<EntryHash, Option<Arc<Translated>>>,
    compilers: FxHashMap<(Name, Version), Arc<Translated>>,
    rules: FxHashMap<(Name, Name), Option<Arc<Rules>>>,
}

struct Translator<'a> {
    index: &'a BuildIndex,
    memory: &'a mut Memory,
}

impl Translated {
    /// Whether it comes from a tree, and not from a cache.
    pub(in crate::plan) fn is_installed(&self) -> bool {
        self.foreign.prefix.is_some()
    }

    /// Its record, as far as that can be told without its files.
    pub(in crate::plan) fn record(&self) -> Result<Record> {
        let (mut beneath, mut pending) = (FxHashMap::default(), Vec::from_iter(&self.deps));
        while let Some(next) = pending.pop() {
            if beneath.insert(next.build.hash, &*next.build).is_none() {
                pending.extend(&next.deps);
            }
        }
        let links = self.build.deps.iter();
        let needed =
            links.filter(|link| !link.external && link.types.intersects(DepTypes::RUNTIME));
        let (inputs, nothing) = (self.foreign.inputs(), Digest::of(b""));
        let record = Record::new(Facts {
            format: inputs.record_format(),
            build: Build::clone(&self.build),
            references: needed.map(EntryId::from).collect(),
            content_hash: nothing,
            metadata_hash: nothing,
            size: 0,
            bound: None,
            inputs,
            provenance: self.foreign.provenance(self.libc.clone()),
            run_environment: Vec::new(),
            extends: Vec::new(),
            beneath: beneath.into_values().cloned().collect(),
        });
        Ok(record.map_err(std::io::Error::other)?)
    }

    fn external(node: Node, hash: EntryHash, deps: Vec<Link>) -> Self {
        Self {
            libc: (node.name == LIBC).then(|| node.version.clone()),
            build: Arc::new(Build { hash, node, deps }),
            foreign: Foreign { hash, prefix: None },
            source: None,
            needs_own_os: false,
            obstacle: None,
            is_declared: false,
            deps: Vec::new(),
        }
    }

    fn link(&self, types: DepTypes, virtuals: Vec<Name>) -> Link {
        let node = &self.build.node;
        Link {
            name: node.name.clone(),
            version: node.version.clone(),
            hash: self.build.hash,
            external: node.external.is_some(),
            types,
            virtuals,
        }
    }
}

impl BuildIndex {
    /// The node to which Spack gave this hash, if a tree or cache of the settings knows of it.
    pub(in crate::plan) fn translate(
        &self,
        name: &str,
        hash: EntryHash,
    ) -> Result<Option<Arc<Translated>>> {
        let mut memory = self
            .translations
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut translator = Translator {
            index: self,
            memory: &mut memory,
        };
        translator.node(name, hash, 0)
    }
}

impl Translator<'_> {
    fn node(
        &mut self,
        name: &str,
        hash: EntryHash,
        depth: usize,
    ) -> Result<Option<Arc<Translated>>> {
        if let Some(known) = self.memory.nodes.get(&hash) {
            return Ok(known.clone());
        }
        // A cycle ends at this provisional answer.
        self.memory.nodes.insert(hash, None);
        let Some(listed) = self
            .index
            .context
            .spack
            .get(name, hash)
            .filter(|_| depth < MAX_DEPTH)
        else {
            return Ok(None);
        };
        let translated = Arc::new(match listed.spec.node.external {
            Some(_) => self.external(listed)?,
            None => self.build(listed, depth)?,
        });
        self.memory
            .nodes
            .insert(hash, Some(Arc::clone(&translated)));
        Ok(Some(translated))
    }

    fn build(&mut self, Listed { spec, supply }: Listed, depth: usize) -> Result<Translated> {
        let (compiler, mut node) = (spec.compiler_node(), spec.node);
        let rules = self.complete(&mut node);
        let (mut links, mut deps, mut runtime) = (Vec::new(), Vec::new(), Vec::new());
        let mut obstacle = (supply.is_none()).then(|| format!("no tree or cache has {node}"));
        let (mut libc, mut needs_own_os) = (None, false);
        for link in spec.deps.iter().filter(|link| is_kept(link)) {
            let is_needed = link.types.intersects(DepTypes::RUNTIME);
            let Some(dep) = self.node(&link.name, link.hash, depth + 1)? else {
                let lack = || {
                    format!(
                        "no tree or cache knows the {:?} that {node} needs",
                        link.name
                    )
                };
                obstacle = obstacle.or_else(|| is_needed.then(lack));
                continue;
            };
            let provides = dep.build.node.provides.keys();
            let virtuals = SpackNode::virtuals_of(link, rules.as_deref(), provides);
            links.push(dep.link(link.types, virtuals));
            if is_needed {
                obstacle = obstacle.or_else(|| dep.obstacle.clone());
                libc = libc.max(dep.libc.clone());
                needs_own_os |= dep.needs_own_os;
                runtime.push(dep.build.hash);
            }
            deps.push(dep);
        }
        if let Some(compiler) = compiler {
            needs_own_os |= libc.is_none();
            let languages = SpackNode::languages(rules.as_deref());
            if !languages.is_empty() {
                let compiler = self.compiler(compiler)?;
                links.push(compiler.link(DepTypes::BUILD, languages));
                deps.push(compiler);
            }
        }
        let (source, prefix) = supply
            .map(|Supply { source, prefix }| (source, prefix))
            .unzip();
        let foreign = Foreign {
            hash: spec.hash,
            prefix: prefix.flatten(),
        };
        Ok(Translated {
            // A compiler may come and go without changing what it has built.
            build: Arc::new(Build {
                hash: foreign.entry_hash(runtime),
                node,
                deps: links,
            }),
            foreign,
            source,
            libc,
            needs_own_os,
            obstacle,
            is_declared: false,
            deps,
        })
    }

    fn external(&mut self, Listed { spec, supply }: Listed) -> Result<Translated> {
        let SpackNode { hash, mut node, .. } = spec;
        let theirs = *node.external.clone().unwrap_or_default();
        let is_same = |ours: &ExternalOffer| {
            let is_there = ours.external.prefix == theirs.prefix
                || !theirs.modules.is_empty() && ours.external.modules == theirs.modules;
            ours.spec.versions.as_exact() == Some(&node.version) && (is_there || node.name == LIBC)
        };
        if let Some(ours) = self.index.externals(&node.name)?.into_iter().find(is_same) {
            return self.declared(ours);
        }
        let rules = self.complete(&mut node);
        let is_toolchain = node.name == LIBC || rules.is_some_and(|rules| rules.is_compiler());
        let in_tree = supply.and_then(|supply| supply.prefix);
        let mut installation = Installation {
            spec: node.to_spec(),
            external: theirs,
        };
        let lack = if node.name == "musl" {
            Some("is another kind of libc".to_owned())
        } else if node.name == LIBC {
            None
        } else if !installation.external.modules.is_empty() && in_tree.is_none() {
            Some("comes from a module that `hstore host add` has not declared".to_owned())
        } else if is_toolchain {
            None
        } else {
            match self.index.context.host.complete(installation.clone()) {
                Ok(complete) => {
                    installation = complete;
                    let prefix = &installation.external.prefix;
                    (!prefix.is_dir()).then(|| format!("is not in {}", prefix.display()))
                }
                Err(error) => Some(format!("cannot be used: {error}")),
            }
        };
        let offer = externals::offer(installation, Vec::new());
        node.external = Some(Box::new(offer.external));
        Ok(Translated {
            obstacle: lack.map(|lack| format!("it needs the external {node}, which {lack}")),
            foreign: Foreign {
                hash,
                prefix: in_tree,
            },
            ..Translated::external(node, offer.hash, Vec::new())
        })
    }

    /// One of our own externals, with those that it needs.
    fn declared(&mut self, offer: ExternalOffer) -> Result<Translated> {
        let mut deps = Vec::new();
        for link in &offer.deps {
            let mut namesakes = self.index.externals(&link.name)?.into_iter();
            if let Some(needed) = namesakes.find(|other| other.hash == link.hash) {
                deps.push(Arc::new(self.declared(needed)?));
            }
        }
        let mut node = externals::node(&offer.spec, &offer.external);
        node.namespace = Name::default();
        self.complete(&mut node);
        Ok(Translated {
            is_declared: true,
            deps,
            ..Translated::external(node, offer.hash, offer.deps)
        })
    }

    /// A compiler of which Spack noted only the name and the version.
    fn compiler(&mut self, mut node: Node) -> Result<Arc<Translated>> {
        let key = (node.name.clone(), node.version.clone());
        if let Some(known) = self.memory.compilers.get(&key) {
            return Ok(Arc::clone(known));
        }
        let mut ours = self.index.externals(&node.name)?.into_iter();
        let found = match ours.find(|it| it.spec.versions.as_exact() == Some(&node.version)) {
            Some(ours) => self.declared(ours)?,
            None => {
                let installation = Installation {
                    spec: Spec {
                        versions: VersionSet::exact(node.version.clone()),
                        ..Spec::named(&node.name)
                    },
                    external: Default::default(),
                };
                self.complete(&mut node);
                Translated::external(
                    node,
                    externals::offer(installation, Vec::new()).hash,
                    Vec::new(),
                )
            }
        };
        Ok(Arc::clone(
            self.memory.compilers.entry(key).or_insert(Arc::new(found)),
        ))
    }

    /// Gives `node` the namespace of its recipe here and what it provides by that, and returns it.
    fn complete(&mut self, node: &mut Node) -> Option<Arc<Rules>> {
        if node.platform == "cray" {
            node.platform = "linux".into();
        }
        if [LIBC, RUNTIME].contains(&node.name.as_str()) {
            node.namespace = hstore_loader::CORE.into();
            (node.provides).extend((node.name == LIBC).then(|| ("libc".into(), VersionSet::any())));
            return None;
        }
        let (recipes, key) = (
            &self.index.context.recipes,
            (node.namespace.clone(), node.name.clone()),
        );
        // A recipe that is missing or does not load is no reason to build again.
        let rules = self.memory.rules.entry(key).or_insert_with(|| {
            let names = [
                format!("{}.{}", node.namespace, node.name),
                node.name.to_string(),
            ];
            names.iter().find_map(|name| recipes.rules(name).ok()?)
        });
        if let Some(rules) = rules {
            node.namespace = rules.namespace.clone();
            hstore_solver::fill_provides(node, rules);
        }
        rules.clone()
    }
}

fn is_kept(link: &SpackLink) -> bool {
    let mut virtuals = link.virtuals.iter().flatten();
    link.types.intersects(DepTypes::RUNTIME) || virtuals.any(|it| LANGUAGES.contains(&it.as_str()))
}
