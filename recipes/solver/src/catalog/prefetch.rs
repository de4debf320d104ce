//! Guesses which packages an answer will need, so that few rounds of search end in finding one unread.
//!
//! A wrong guess costs time and never changes what is possible.

use std::collections::VecDeque;

use hstore_spec::{Dependency, Node, Spec};

use super::{Catalog, Id, Kind, Package, offer::fill_variants};
use crate::PackagePolicy;

/// What has been asked of a package, and the node that would meet it.
#[derive(Default)]
pub(super) struct Guess {
    asked: Spec,
    node: Option<Node>,
}

impl Guess {
    /// Adds what of `spec` agrees with all that was asked before.
    fn narrow(&mut self, spec: &Spec) {
        if let Some(versions) = self.asked.versions.intersection(&spec.versions) {
            self.asked.versions = versions;
        }
        for variant in &spec.variants {
            // Of two requests that contradict each other, the first stands.
            let _ = self.asked.add_variant(variant.clone());
        }
    }
}

impl Catalog<'_> {
    /// Reads each of `wanted`, and all that its best version and default variants depend on.
    pub(crate) fn prefetch(&mut self, wanted: Vec<(Id, Spec)>) {
        let mut queue = VecDeque::new();
        for (id, spec) in &wanted {
            self.ask(*id, spec, &mut queue);
        }
        while let Some(id) = queue.pop_front() {
            self.read(id);
            match &self.entry(id).kind {
                Kind::Package(_) => self.guess_package(id, &mut queue),
                Kind::Virtual(providers) => {
                    if let Some(provider) = self.likely_provider(id, providers) {
                        self.ask(provider, &Spec::default(), &mut queue);
                    }
                }
                _ => {}
            }
        }
    }

    /// The other providers of each virtual for which `id` is an unranked one. They rank the same, so
    /// the search would try each in turn.
    pub(crate) fn equally_ranked_providers(&self, id: Id) -> Vec<Id> {
        let name = &self.entry(id).name;
        let lists = self.entries.iter().filter_map(|entry| match &entry.kind {
            Kind::Virtual(providers)
                if providers.contains(&id)
                    && self.policy.provider_rank(&entry.name, name).is_none() =>
            {
                Some(providers)
            }
            _ => None,
        });
        lists.flatten().copied().collect()
    }

    /// Queues `id` if it is new, or if `spec` rules out what was guessed for it.
    fn ask(&mut self, id: Id, spec: &Spec, queue: &mut VecDeque<Id>) {
        let is_new = !self.guesses.contains_key(&id);
        let guess = self.guesses.entry(id).or_default();
        let before = guess
            .node
            .as_ref()
            .is_some_and(|node| !node.satisfies(spec))
            .then(|| guess.asked.clone());
        guess.narrow(spec);
        if is_new || before.is_some_and(|before| before != guess.asked) {
            queue.push_back(id);
        }
    }

    fn likely_provider(&self, id: Id, providers: &[Id]) -> Option<Id> {
        let name = |id: Id| &self.entry(id).name;
        let settings = self.policy.packages.get(name(id));
        let requirements = settings.into_iter().flat_map(PackagePolicy::wishes);
        let required =
            requirements.filter_map(|requirement| requirement.value.alternatives.first());
        let mut named = self
            .request
            .specs()
            .chain(required)
            .filter_map(|spec| self.find(spec.name.as_ref()?));
        let exists = |&provider: &Id| !self.offers(name(provider)).is_empty();
        named
            .find(|named| providers.contains(named))
            .or_else(|| providers.iter().copied().find(exists))
            .or(providers.first().copied())
    }

    fn guess_package(&mut self, id: Id, queue: &mut VecDeque<Id>) {
        let Some(package) = self.package(id) else {
            return;
        };
        let (asked, rules) = (&self.guesses[&id].asked, package.rules.clone());
        let existing = package
            .offers
            .iter()
            .map(super::Offer::node)
            .find(|node| node.satisfies(asked));
        let reused = existing.is_some();
        let Some(node) = existing.cloned().or_else(|| self.best_node(package, asked)) else {
            return;
        };
        if !reused {
            self.expand(id, 1);
            let needs = self
                .package(id)
                .into_iter()
                .flat_map(|package| &package.needs);
            let mut needed: Vec<(Id, usize)> = needs
                .flat_map(|need| need.rules.iter().map(|&rule| (need.id, rule)))
                .collect();
            needed.retain(|&(_, rule)| self.is_likely(&node, &rules.dependencies[rule].when));
            for (dependency, rule) in needed {
                self.ask(dependency, &rules.dependencies[rule].spec, queue);
            }
        }
        self.guesses.entry(id).or_default().node = Some(node);
    }

    fn best_node(&self, package: &Package, asked: &Spec) -> Option<Node> {
        let mut buildable = package
            .versions
            .iter()
            .filter(|candidate| candidate.obstacle.is_none());
        let best = buildable
            .clone()
            .find(|candidate| asked.versions.contains(&candidate.version));
        if !package.is_buildable() {
            return None;
        }
        let version = best.or(buildable.next())?.version.clone();
        let mut node = Node::new(&package.rules.namespace, package.name(), version);
        (node.os, node.target) = (self.policy.os.clone(), self.policy.target.clone());
        let own = self.policy.packages.get(package.name());
        let preferred = |name: &str| {
            own.and_then(|own| own.variants.variant(name)).or(self
                .policy
                .all
                .variants
                .variant(name))
        };
        fill_variants(&mut node, &package.rules, |name| {
            asked.variant(name).or_else(|| preferred(name))
        });
        Some(node)
    }

    fn is_likely(&self, node: &Node, when: &Spec) -> bool {
        node.satisfies(when)
            && when
                .deps
                .iter()
                .all(|dependency| self.is_likely_dependency(dependency))
    }

    fn is_likely_dependency(&self, Dependency { spec, .. }: &Dependency) -> bool {
        let Some(id) = spec.name.as_ref().and_then(|name| self.find(name)) else {
            return false;
        };
        match self.guesses.get(&id) {
            Some(guess) => guess
                .node
                .as_ref()
                .map_or(spec.versions.is_any(), |node| node.satisfies(spec)),
            None => self
                .offers(&self.entry(id).name)
                .iter()
                .any(|offer| offer.matches(spec)),
        }
    }
}
