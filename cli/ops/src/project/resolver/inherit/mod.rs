//! Holding on to the answers of locks that are not the project's own `hstore.lock`: the
//! `spack.lock` that came before it, and those that it includes.
//!
//! Each is put into the form of our locks, so that it steers a solve as they do.

mod losses;

use std::collections::{BTreeMap, HashMap};

use hstore_builder::plan::{self, Plan};
use hstore_project::lock::{Inputs, Lock};
use hstore_project::spack::{SpackLock, SpackNode};
use hstore_project::{Group, INCLUDE_CONCRETE, IncludedLock};
use hstore_solver::{Lookup, Provider, Rules};
use hstore_spec::{Build, DepTypes, EntryHash, Graph, Link, Name, Node, Spec, Value};

use super::preferences::{LockPreferences, Purpose};
use super::{Resolver, Result};

/// Another lock's answers to the roots of some groups.
pub(super) struct Inherited<'a> {
    pub(super) groups: Vec<&'a Group>,
    lock: Lock,
    /// What it was made of, if that is Spack's, with Spack's hash for each of its own.
    spack: Option<(&'a SpackLock, HashMap<EntryHash, EntryHash>)>,
}

impl Inherited<'_> {
    pub(super) fn preferences(&self) -> LockPreferences<'_> {
        LockPreferences::new(&self.lock, &self.lock.graphs[0], Purpose::Inherit)
    }
}

impl<'a> Resolver<'a> {
    /// Makes a solve with no lock of ours keep to this one.
    pub(crate) fn inherit(&mut self, lock: &'a SpackLock) {
        self.spack_lock = Some(lock);
    }

    /// What steers the groups that our `earlier` lock does not.
    pub(super) fn inherited(&self, earlier: Option<&Lock>) -> Result<Vec<Inherited<'a>>> {
        let is_current = |lock: &Lock| {
            !lock
                .changed_settings(self.project)
                .contains(&INCLUDE_CONCRETE)
        };
        let (mut all, mut own) = (Vec::new(), Vec::new());
        for group in &self.project.groups {
            match group.included.as_deref() {
                None => own.push(group),
                Some(_) if earlier.is_some_and(is_current) => {}
                Some(IncludedLock::Spack(lock)) => all.push(self.of_spack(lock, vec![group])?),
                Some(IncludedLock::Own(lock)) => {
                    let mut lock = lock.clone();
                    (lock.roots.iter_mut()).for_each(|(name, _)| name.clone_from(&group.name));
                    all.push(Inherited {
                        groups: vec![group],
                        lock,
                        spack: None,
                    });
                }
            }
        }
        if let Some(lock) = self.spack_lock.filter(|_| earlier.is_none()) {
            all.push(self.of_spack(lock, own)?);
        }
        Ok(all)
    }

    /// Notes what `plan` does not keep of each lock of Spack's.
    pub(super) fn report_losses(&mut self, inherited: &[Inherited<'_>], plan: &Plan) -> Result<()> {
        for each in inherited {
            let note = losses::note(self, each, plan)?;
            self.notes.extend(note);
        }
        Ok(())
    }

    fn of_spack(&self, spack: &'a SpackLock, groups: Vec<&'a Group>) -> Result<Inherited<'a>> {
        // A build that a tree or a cache has is kept itself, under our hash for it.
        let mut ours = HashMap::new();
        for (&hash, SpackNode { node, .. }) in &spack.nodes {
            let found = match node.external {
                None => self.planner.foreign_hash(&node.name, hash)?,
                Some(_) => None,
            };
            ours.insert(hash, found.unwrap_or(hash));
        }
        let builds = self.with_provider(|provider| builds(provider, spack, &ours))?;
        let graph_of =
            |roots: &[EntryHash]| Graph::from_builds(roots, &builds).map_err(plan::Error::from);
        let mut everything = graph_of(&Vec::from_iter(
            spack.roots.iter().map(|root| ours[&root.hash]),
        ))?;

        let (mut roots, mut answers) = (Vec::new(), Vec::new());
        for group in &groups {
            for root in &group.roots {
                if let Some(answer) = answer(spack, &everything, group, &root.spec) {
                    roots.push((group.name.clone(), root.spec.clone()));
                    answers.push(answer);
                }
            }
        }
        everything.roots = answers;
        let commit = |node: &SpackNode| {
            let source = Some(node.commit.clone()?);
            Some((
                ours[&node.hash],
                Inputs {
                    source,
                    ..Inputs::default()
                },
            ))
        };
        let inputs: BTreeMap<_, _> = spack.nodes.values().filter_map(commit).collect();
        Ok(Inherited {
            groups,
            lock: Lock {
                roots,
                ..Lock::new(self.project, everything, inputs)
            },
            spack: Some((
                spack,
                ours.into_iter()
                    .map(|(theirs, ours)| (ours, theirs))
                    .collect(),
            )),
        })
    }
}

/// The position in `graph`, whose roots are those of `spack`, of the answer to one of ours. A root
/// that was edited since Spack solved it keeps what it can of its package's.
fn answer(spack: &SpackLock, graph: &Graph, group: &Group, spec: &Spec) -> Option<usize> {
    let mut candidates = Vec::from_iter(spack.roots.iter().zip(graph.roots.iter().copied()));
    candidates.retain(|(root, at)| {
        root.spec == *spec || spec.name.as_ref() == Some(&graph[*at].node.name)
    });
    let best = candidates.into_iter().min_by_key(|(root, at)| {
        let is_elsewhere = root.group.as_deref().unwrap_or("default") != group.name;
        (
            root.spec != *spec,
            !graph.satisfies(*at, spec),
            is_elsewhere,
        )
    });
    best.map(|(_, position)| position)
}

/// The nodes of a lock as builds, with only the variants that today's recipes can give them.
fn builds(
    provider: &dyn Provider,
    spack: &SpackLock,
    ours: &HashMap<EntryHash, EntryHash>,
) -> Vec<Build> {
    let rules = |name: &str| match provider.rules(name, None) {
        Lookup::Found(rules) => Some(rules),
        _ => None,
    };
    let mut nodes = HashMap::new();
    for (hash, SpackNode { node, .. }) in &spack.nodes {
        let mut node = node.clone();
        if let Some(rules) = rules(&node.name) {
            hstore_solver::fill_provides(&mut node, &rules);
            let whole = node.clone();
            (node.variants).retain(|name, value| lack(&rules, &whole, name, value).is_none());
        }
        nodes.insert(*hash, node);
    }
    let link = |node: &Node, hash, types, virtuals| Link {
        name: node.name.clone(),
        version: node.version.clone(),
        hash,
        external: node.external.is_some(),
        types,
        virtuals,
    };
    let mut builds = Vec::new();
    for (hash, theirs) in &spack.nodes {
        let (rules, mut deps) = (rules(&theirs.node.name), Vec::new());
        for dep in &theirs.deps {
            let node = &nodes[&dep.hash];
            let virtuals = SpackNode::virtuals_of(dep, rules.as_deref(), node.provides.keys());
            deps.push(link(node, ours[&dep.hash], dep.types, virtuals));
        }
        let languages = SpackNode::languages(rules.as_deref());
        if let Some(node) = theirs.compiler_node().filter(|_| !languages.is_empty()) {
            let digest = hstore_store::format::Digest::of(node.to_string());
            let hash = EntryHash::from_digest(digest.as_bytes());
            deps.push(link(&node, hash, DepTypes::BUILD, languages));
            let deps = Vec::new();
            builds.push(Build { hash, node, deps });
        }
        let (hash, node) = (ours[hash], nodes[hash].clone());
        builds.push(Build { hash, node, deps });
    }
    builds
}

/// Why today's recipe cannot give `node` this value of a variant, if it cannot.
fn lack(rules: &Rules, node: &Node, name: &Name, value: &Value) -> Option<String> {
    let mut declared = rules
        .variants
        .iter()
        .filter(|rule| rule.name == *name)
        .peekable();
    if declared.peek().is_none() {
        return Some(format!("its recipe no longer has the variant `{name}`"));
    }
    // A condition may name a variant that is newer than the lock, so only the version decides.
    let declared =
        Vec::from_iter(declared.filter(|rule| rule.when.versions.contains(&node.version)));
    let Some(last) = declared.last() else {
        return Some(format!(
            "its recipe no longer has the variant `{name}` for this version"
        ));
    };
    if matches!(value, Value::Bool(_)) != matches!(last.default, Value::Bool(_)) {
        return Some(format!(
            "its variant `{name}` now has another kind of value"
        ));
    }
    let is_allowed = |wanted: &&Name| {
        (declared.iter()).any(|rule| rule.open || rule.values.iter().any(|it| it.value == **wanted))
    };
    let gone = value.names().iter().find(|wanted| !is_allowed(wanted))?;
    Some(format!("its recipe no longer has `{name}={gone}`"))
}
