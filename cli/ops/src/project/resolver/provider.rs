//! What the solver is offered for one batch of roots: the planner's offers, narrowed.

use std::collections::HashSet;
use std::sync::Arc;

use hstore_project::{Group, Project};
use hstore_solver::{BuildOffer, ExternalOffer, Lookup, Origin, Provider, Rules, VersionRule};
use hstore_spec::{Build, EntryHash, Name, Spec, Version};

use super::preferences::LockPreferences;

#[derive(Clone, Copy)]
pub(super) struct GroupProvider<'a> {
    pub(super) all: &'a dyn Provider,
    pub(super) project: &'a Project,
    pub(super) group: &'a Group,
    pub(super) request: &'a [Spec],
    pub(super) preferences: Option<&'a LockPreferences<'a>>,
    /// What earlier stages and the lock hand on, which no setting about reuse bars.
    pub(super) always_reusable: &'a HashSet<EntryHash>,
    /// What those stages know of, but will not realise.
    pub(super) unneeded: &'a HashSet<EntryHash>,
}

impl GroupProvider<'_> {
    fn admits(&self, offer: &BuildOffer) -> bool {
        let (build, reuse) = (&offer.build, &self.group.solving.reuse);
        let is_root = self
            .request
            .iter()
            .any(|spec| spec.name.as_ref() == Some(&build.node.name));
        let is_forgotten = self.preferences.is_some_and(|preferences| {
            preferences.released.contains(&build.node.name) || preferences.upgrade.rules_out(build)
        });
        self.always_reusable.contains(&build.hash)
            || !self.unneeded.contains(&build.hash)
                && !is_forgotten
                && (reuse.roots || !is_root)
                && reuse.admits(offer.installed, |spec| matches(build, spec))
    }
}

/// Tests a build against a spec, of whose dependencies only names and versions are looked at.
fn matches(build: &Build, spec: &Spec) -> bool {
    let has = |wanted: &Spec| {
        let name = wanted.name.as_ref();
        build.deps.iter().any(|link| {
            name.is_some_and(|name| {
                link.virtuals.contains(name)
                    || *name == link.name && wanted.versions.contains(&link.version)
            })
        })
    };
    build.node.satisfies(spec) && spec.deps.iter().all(|dep| has(&dep.spec))
}

impl Provider for GroupProvider<'_> {
    /// A tree under development may have a version that its recipe lacks.
    fn rules(&self, name: &str, namespace: Option<&str>) -> Lookup {
        let mut found = self.all.rules(name, namespace);
        let tree = self.project.develop.iter().find(|tree| tree.name == name);
        if let Lookup::Found(rules) = &mut found
            && let Some(version) = tree.and_then(|tree| tree.spec.versions.as_single())
            && let Err(position) = rules
                .versions
                .binary_search_by(|rule| version.cmp(&rule.version))
        {
            let rule = VersionRule {
                version: version.clone(),
                preferred: true,
                deprecated: false,
                origin: Origin::default(),
            };
            Arc::make_mut(rules).versions.insert(position, rule);
        }
        found
    }

    fn providers(&self, name: &str) -> Vec<Name> {
        self.all.providers(name)
    }

    fn names(&self) -> Vec<Name> {
        self.all.names()
    }

    /// The planner knows the externals of every group, and those of another's `override` are hidden.
    fn externals(&self, name: &str) -> Vec<ExternalOffer> {
        let mut offers = self.all.externals(name);
        offers.retain(|offer| {
            let declares = |group: &Group| {
                let mut declared = group.packages.externals.iter();
                declared.any(|declared| {
                    declared.spec.name == offer.spec.name
                        && declared.external.prefix == offer.external.prefix
                })
            };
            let reuse = &self.group.solving.reuse;
            let is_admitted =
                name == "glibc" || reuse.admits_external(|spec| offer.spec.satisfies(spec));
            is_admitted && (declares(self.group) || !self.project.groups.iter().any(declares))
        });
        offers
    }

    fn builds(&self, name: &str) -> Vec<BuildOffer> {
        let mut offers = self.all.builds(name);
        offers.retain(|offer| {
            let (is_admitted, Build { node, hash, .. }) = (self.admits(offer), &*offer.build);
            if !is_admitted {
                tracing::debug!("not reusing {node} /{hash}: the project's `reuse` setting or its lock rules it out");
            }
            is_admitted
        });
        offers
    }

    fn can_fetch(&self, rules: &Rules, version: &Version) -> bool {
        self.all.can_fetch(rules, version)
            || self
                .preferences
                .is_some_and(|preferences| preferences.holds(&rules.name, version))
    }

    fn accepts(&self, rules: &Rules, variant: &str, value: &str) -> bool {
        self.all.accepts(rules, variant, value)
    }
}
