//! Spack's builds, in plans.

mod translate;

use std::borrow::Cow;
use std::sync::Arc;

use hstore_spack::{Refusal, Signed};
use hstore_spec::{DepTypes, EntryHash, Graph, Name, Spec, target};
use hstore_store::cache::{self, Fault, Offer};
use hstore_store::disk::parallel;
use hstore_store::format::{EntryId, Foreign};
use hstore_store::transport::MAX_REQUESTS;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::translate::{Translated, Translations};
use super::index::{BuildIndex, ExistingBuild, Location, PackageBuilds};
use super::planner::Solve;
use super::provider::{Objection, SolverProvider};
use super::{Action, Error, Note, Plan, Planning, Result, Reuse};

/// The error for a build that a cache of Spack's lists and does not deliver.
pub(crate) fn refused(entry: EntryId, Refusal { source, error }: Refusal) -> cache::Error {
    cache::Error::Refused {
        entry: entry.into(),
        cache: source.to_string(),
        fault: Fault::Foreign(error.flatten()).into(),
    }
}

/// Some of Spack's builds, by package.
pub(super) type Shortlist = FxHashMap<Name, Vec<Arc<Translated>>>;

impl PackageBuilds {
    pub(super) fn add_foreign(&mut self, builds: &[Arc<Translated>]) {
        for found in builds.iter().filter(|found| !found.is_declared) {
            self.add(ExistingBuild {
                build: Arc::clone(&found.build),
                fingerprint: found.foreign.fingerprint(),
                libc: found.libc.clone(),
                location: Location::Spack(Arc::clone(found)),
            });
        }
    }
}

impl BuildIndex {
    /// What Spack's trees and caches have of a package.
    pub(super) fn foreign_builds(&self, name: &str) -> Result<Vec<Arc<Translated>>> {
        let hashes = self.context.spack.hashes(name).into_iter();
        hashes
            .filter_map(|hash| self.translate(name, hash).transpose())
            .collect()
    }

    /// Whether an entry stands for a build in place that no tree of the settings has any longer.
    pub(super) fn has_left_its_tree(&self, found: &ExistingBuild) -> bool {
        let Some(Foreign { hash, prefix }) = Foreign::from_fingerprint(&found.fingerprint) else {
            return false;
        };
        let today = || {
            self.context
                .spack
                .get(&found.build.node.name, hash)?
                .supply?
                .prefix
        };
        prefix.is_some() && prefix != today()
    }
}

impl Planning<'_> {
    /// The plan, if it builds nothing. Such a plan can only use the builds of its roots and what
    /// lies beneath those, which is a small part of a large index.
    pub(super) fn plan_from_shortlist(&self, solve: Solve<'_>) -> Option<Plan> {
        let is_plain = self.request.reuse != Reuse::Never && self.replacements.is_empty();
        if self.context.spack.is_empty() || !is_plain {
            return None;
        }
        let narrow = Planning {
            shortlist: Some(self.shortlist().ok()??),
            specs: self.specs.clone(),
            policy: Cow::Borrowed(&*self.policy),
            files: self.files.clone(),
            with_planned: Default::default(),
            replacements: Vec::new(),
            asked_for: Default::default(),
            ..*self
        };
        // Whatever goes wrong is met again by the solve that is offered everything.
        let provider = SolverProvider::new(&narrow).assuming();
        let graph = solve(&provider, &narrow.policy, &narrow.specs).ok()?;
        let exists = graph.nodes.iter().all(|vertex| vertex.hash.is_some());
        provider.finish().ok().filter(|()| exists)?;
        narrow.require_vouched_externals(&graph).ok()?;
        narrow.complete(graph).ok()
    }

    /// Spack's builds of the roots with all beneath them, unless some root has no build at all.
    fn shortlist(&self) -> Result<Option<Shortlist>> {
        let mut pending = Vec::new();
        for spec in &self.specs {
            let Some(name) = &spec.name else {
                return Ok(None);
            };
            let mut builds = self.index.foreign_builds(name)?;
            builds.retain(|found| found.build.node.satisfies(spec));
            if builds.is_empty() && self.index.own_builds(name)?.builds.is_empty() {
                return Ok(None);
            }
            pending.append(&mut builds);
        }
        let (mut shortlist, mut seen) = (Shortlist::default(), FxHashSet::default());
        while let Some(found) = pending.pop() {
            if seen.insert(found.build.hash) {
                pending.extend(found.deps.iter().cloned());
                let name = found.build.node.name.clone();
                shortlist.entry(name).or_default().push(found);
            }
        }
        // The order breaks ties, and must not depend on the request.
        for builds in shortlist.values_mut() {
            builds.sort_by_key(|found| (!found.is_installed(), found.foreign.hash));
        }
        Ok(Some(shortlist))
    }

    /// Why a build of Spack's cannot run here, beyond its libc's version and its target.
    pub(super) fn foreign_objection(&self, found: &Translated) -> Option<Objection> {
        let os = &found.build.node.os;
        let reason = found.obstacle.clone().or_else(|| {
            (found.needs_own_os && *os != self.policy.os)
                .then(|| format!("it was built on {os}, and Spack did not note its libc"))
        });
        reason.map(Objection::Foreign)
    }

    /// Whether a build of Spack's that is wanted by its hash can be had, and can run here.
    pub(super) fn is_usable(&self, found: &ExistingBuild, theirs: &Translated) -> bool {
        !self.learnt.excludes_build(found.build.hash) && self.foreign_objection(theirs).is_none()
    }

    /// The offer of a build of Spack's, once its signature has been checked.
    pub(super) fn foreign_offer(&self, found: &Translated) -> Result<Offer> {
        let (build, foreign) = (&found.build, &found.foreign);
        let Signed { source, size } =
            match (&found.source, &foreign.prefix) {
                (Some(source), Some(_)) => Signed {
                    source: Arc::clone(source),
                    size: 0,
                },
                _ => (self.context.spack.verify(&build.node.name, foreign.hash)).map_err(
                    |refusal| Error::Withdrawn {
                        hash: build.hash,
                        error: refused(EntryId::from(&**build), refusal).into(),
                    },
                )?,
            };
        Ok(Offer::of_record(found.record()?, size, source))
    }

    /// Checks the signatures of all that a graph takes from Spack's caches at once, which a server
    /// would otherwise be asked for one after another. What is wrong is found again later.
    pub(super) fn prefetch_signatures(&self, graph: &Graph) -> Result<()> {
        let spack = &*self.context.spack;
        let mut wanted = Vec::new();
        for vertex in graph.nodes.iter().filter(|_| !spack.is_empty()) {
            if vertex.node.external.is_none()
                && let Some(found) = self.foreign(&vertex.node.name, vertex.hash)?
                && found.foreign.prefix.is_none()
            {
                wanted.push((vertex.node.name.as_str(), found.foreign.hash));
            }
        }
        parallel::map(&wanted, MAX_REQUESTS, |(name, hash)| {
            spack.verify(name, *hash).is_ok()
        });
        Ok(())
    }

    /// An external that only a cache's index speaks of is there for that cache's builds, whose
    /// signatures cover it. This fails if the solver has chosen one for anything else.
    pub(super) fn require_vouched_externals(&self, graph: &Graph) -> Result<()> {
        for (position, vertex) in graph.nodes.iter().enumerate() {
            let is_linked_by_a_reused_build = || {
                let mut reused = graph.nodes.iter().filter(|other| other.hash.is_some());
                reused.any(|other| other.deps.iter().any(|edge| edge.node == position))
            };
            if vertex.node.external.is_some()
                && let Some(found) = self.foreign(&vertex.node.name, vertex.hash)?
                && !found.is_installed()
                && !is_linked_by_a_reused_build()
            {
                return Err(Error::Unavailable {
                    node: vertex.node.to_string(),
                    hash: found.build.hash,
                });
            }
        }
        Ok(())
    }

    /// Whether a build of the vertex at `position` would use something that Spack built.
    pub(super) fn uses_foreign(&self, graph: &Graph, position: usize) -> Result<bool> {
        for vertex in graph
            .build_inputs(position)
            .into_iter()
            .map(|it| &graph[it])
        {
            if let Some(hash) = vertex.hash.filter(|_| vertex.node.external.is_none())
                && let Some(found) = self.builds_with(&vertex.node.name, hash)?.get(hash)
                && Foreign::from_fingerprint(&found.fingerprint).is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Turns the start of one of Spack's hashes into ours for the same build.
    pub(super) fn resolve_foreign_hash(&self, spec: &mut Spec, start: &str) -> Result<bool> {
        let spack = &self.context.spack;
        let names = spec
            .name
            .as_ref()
            .map_or_else(|| spack.names(), |name| [name].into());
        let mut matches = Vec::new();
        for name in names {
            for hash in spack.hashes(name) {
                if hash.to_string().starts_with(start) {
                    matches.extend(self.index.translate(name, hash)?);
                }
            }
        }
        match matches.as_slice() {
            [] => return Ok(false),
            [found] => {
                spec.name = Some(found.build.node.name.clone());
                spec.hash = Some(found.build.hash.to_string().into());
            }
            _ => {
                let describe =
                    |it: &Arc<Translated>| format!("{}/{:.12}", it.build.node, it.foreign.hash);
                return Err(Error::AmbiguousHash {
                    start: start.into(),
                    entries: matches.iter().map(describe).collect(),
                });
            }
        }
        Ok(true)
    }

    /// For each package that is to be built though Spack has built its version, why.
    pub(super) fn passed_over(&self, plan: &Plan) -> Result<Vec<Note>> {
        if self.context.spack.is_empty() {
            return Ok(Vec::new());
        }
        let (provider, mut notes) = (SolverProvider::new(self), Vec::new());
        let reason = |found: &ExistingBuild| match provider.objection(found) {
            Some(objection @ (Objection::Foreign(_) | Objection::NewerLibc(_))) => {
                Some(objection.to_string())
            }
            _ => Some(&found.build.node.target)
                .filter(|built_for| !target::runs(&self.policy.cpu, built_for))
                .map(|built_for| format!("this machine cannot run {built_for}")),
        };
        for position in plan.graph.closure(&plan.graph.roots, DepTypes::RUNTIME) {
            let node = &plan.graph[position].node;
            if !matches!(plan.steps[position].action, Action::Build(_)) {
                continue;
            }
            let builds = self.builds_of(&node.name)?;
            let theirs = builds.builds.iter().filter(|found| {
                matches!(found.location, Location::Spack(_))
                    && found.build.node.external.is_none()
                    && (found.build.node.version == node.version
                        || plan.graph.roots.contains(&position))
            });
            let reasons: Option<Vec<_>> = theirs.map(|it| Some((it, reason(it)?))).collect();
            if let Some((found, reason)) = reasons.into_iter().flatten().next() {
                notes.push(Note::PassedOver(found.build.node.to_string(), reason));
            }
        }
        Ok(notes)
    }

    fn foreign(&self, name: &str, hash: Option<EntryHash>) -> Result<Option<Arc<Translated>>> {
        let Some(hash) = hash.filter(|_| !self.context.spack.is_empty()) else {
            return Ok(None);
        };
        Ok(
            match self
                .builds_with(name, hash)?
                .get(hash)
                .map(|it| &it.location)
            {
                Some(Location::Spack(found)) => Some(Arc::clone(found)),
                _ => None,
            },
        )
    }
}
