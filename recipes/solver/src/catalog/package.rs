//! One package as a solve sees it: its recipe, ranked versions and existing nodes.

use std::{cmp::Reverse, sync::Arc};

use hstore_diagnostic::Diagnostic;
use hstore_spec::{EntryHash, Name, Spec, Version};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Catalog, Id, Offer, offer::Found};
use crate::{Lookup, Origin, Rules, VersionRule};

/// A package may have several nodes only if its recipe has one of these tags.
const TOOL_TAGS: [&str; 2] = ["build-tools", "compiler"];

pub(crate) struct Package {
    /// The recipe. It is empty if it is missing.
    pub(crate) rules: Arc<Rules>,
    pub(crate) missing: Option<Missing>,
    /// Every version that a node can have, best first.
    pub(crate) versions: Vec<Candidate>,
    pub(crate) variants: Vec<VariantGroup>,
    pub(crate) offers: Vec<Offer>,
    offers_by_hash: FxHashMap<EntryHash, usize>,
    /// The git reference that the request names, and the version that it stands for.
    pub(crate) git: Option<(Name, Version)>,
    /// The setting that forbids building it.
    pub(crate) forbidden_by: Option<String>,
    /// How many nodes it may have.
    pub(crate) copies: usize,
    /// How many of those may be new builds so far.
    pub(crate) expanded: usize,
    /// What a new build may depend on. Known once it is expanded.
    pub(crate) needs: Vec<Need>,
}

/// Why there is no recipe.
pub(crate) enum Missing {
    Unknown,
    Broken(Diagnostic),
}

pub(crate) struct Candidate {
    pub(crate) version: Version,
    /// Where the recipe declares it.
    pub(crate) origin: Option<Origin>,
    pub(crate) deprecated: bool,
    preferred: bool,
    /// Why it cannot be built.
    pub(crate) obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// Only an existing node has it.
    Undeclared,
    Deprecated,
    NoSource,
}

/// The definitions of one variant, as positions in [`Rules::variants`].
pub(crate) struct VariantGroup {
    pub(crate) name: Name,
    pub(crate) rules: SmallVec<[usize; 2]>,
}

/// The directives that depend on one name, as positions in [`Rules::dependencies`].
pub(crate) struct Need {
    pub(crate) id: Id,
    pub(crate) rules: SmallVec<[usize; 2]>,
}

impl Package {
    pub(super) fn read(catalog: &Catalog, name: &Name, found: Found) -> Self {
        let namespace = catalog
            .request
            .about(name)
            .find_map(|spec| spec.namespace.as_deref());
        let empty = || {
            Arc::new(Rules {
                name: name.clone(),
                ..Rules::default()
            })
        };
        let (rules, missing) = match catalog.provider.rules(name, namespace) {
            Lookup::Found(rules) => (rules, None),
            Lookup::Broken(reason) => (empty(), Some(Missing::Broken(reason))),
            Lookup::Unknown => (empty(), Some(Missing::Unknown)),
        };
        let is_tool = rules
            .tags
            .iter()
            .any(|tag| TOOL_TAGS.contains(&tag.as_str()));
        let copies = if is_tool {
            catalog.policy.most_copies(name)
        } else {
            1
        };
        let mut package = Self {
            versions: Vec::new(),
            variants: group_variants(&rules),
            offers: found.into_offers(catalog, &rules),
            git: catalog
                .request
                .about(name)
                .find_map(|spec| git_version(spec, &rules)),
            forbidden_by: forbidden_by(catalog, &rules),
            copies,
            expanded: 0,
            needs: Vec::new(),
            offers_by_hash: FxHashMap::default(),
            rules,
            missing,
        };
        package
            .offers
            .retain(|offer| namespace.is_none_or(|wanted| offer.node().namespace == wanted));
        package.offers_by_hash = package
            .offers
            .iter()
            .map(|offer| offer.build.hash)
            .zip(0..)
            .collect();
        package.rank_versions(catalog);
        package
    }

    pub(crate) fn name(&self) -> &Name {
        &self.rules.name
    }

    /// The position in `offers` of the node with this hash.
    pub(crate) fn find_offer(&self, hash: &EntryHash) -> Option<usize> {
        self.offers_by_hash.get(hash).copied()
    }

    /// Whether a new build is possible at all.
    pub(crate) fn is_buildable(&self) -> bool {
        self.forbidden_by.is_none()
            && self
                .versions
                .iter()
                .any(|version| version.obstacle.is_none())
    }

    fn rank_versions(&mut self, catalog: &Catalog) {
        let (name, policy) = (&self.rules.name, catalog.policy);
        let mut versions: Vec<_> = self
            .rules
            .versions
            .iter()
            .map(|rule| self.declared(catalog, rule))
            .collect();
        let exact = catalog
            .request
            .about(name)
            .filter_map(|spec| spec.versions.as_exact());
        let supplied = if policy.own_source.contains(name) {
            exact.collect()
        } else {
            Vec::new()
        };
        let requested = supplied
            .into_iter()
            .chain(self.git.as_ref().map(|(_, version)| version));
        let existing = self
            .offers
            .iter()
            .map(|offer| (&offer.node().version, Some(Obstacle::Undeclared)));
        for (version, obstacle) in requested.map(|version| (version, None)).chain(existing) {
            match versions.iter_mut().find(|known| known.version == *version) {
                Some(known) => known.obstacle = obstacle.and(known.obstacle),
                None => {
                    let version = version.clone();
                    versions.push(Candidate {
                        version,
                        origin: None,
                        deprecated: false,
                        preferred: false,
                        obstacle,
                    });
                }
            }
        }

        let preferences = policy.own(name, |own| &own.versions).unwrap_or_default();
        versions.sort_by(|a, b| a.order(preferences).cmp(&b.order(preferences)));
        for offer in &mut self.offers {
            offer.version = versions
                .iter()
                .take_while(|known| known.version != offer.build.node.version)
                .count();
        }
        self.versions = versions;
    }

    fn declared(&self, catalog: &Catalog, rule: &VersionRule) -> Candidate {
        let obstacle = if rule.deprecated && !catalog.policy.allow_deprecated {
            Some(Obstacle::Deprecated)
        } else {
            (!catalog.provider.can_fetch(&self.rules, &rule.version)).then_some(Obstacle::NoSource)
        };
        let &VersionRule {
            deprecated,
            preferred,
            origin,
            ..
        } = rule;
        Candidate {
            version: rule.version.clone(),
            origin: Some(origin),
            deprecated,
            preferred,
            obstacle,
        }
    }
}

impl Candidate {
    /// A key by which the best version sorts first.
    fn order(&self, preferences: &[hstore_spec::VersionSet]) -> impl Ord {
        let version = &self.version;
        let preference = preferences
            .iter()
            .take_while(|preference| !preference.contains(version))
            .count();
        (
            preference,
            !self.preferred,
            self.deprecated,
            version.is_develop(),
            version.is_prerelease(),
            Reverse(version),
        )
    }
}

fn group_variants(rules: &Rules) -> Vec<VariantGroup> {
    let mut order: Vec<usize> = (0..rules.variants.len()).collect();
    let name = |index: usize| &rules.variants[index].name;
    order.sort_by_key(|&index| name(index));
    let groups = order.chunk_by(|&a, &b| name(a) == name(b));
    groups
        .map(|group| VariantGroup {
            name: name(group[0]).clone(),
            rules: group.into(),
        })
        .collect()
}

/// `@git.REF=1.2` is version 1.2. A bare reference is the version of that name, or else the newest.
fn git_version(spec: &Spec, rules: &Rules) -> Option<(Name, Version)> {
    let reference = spec.git_ref.as_ref()?;
    let declared = || rules.versions.iter().map(|rule| &rule.version);
    let named = || declared().find(|version| version.as_str() == reference.trim_start_matches('v'));
    let version = spec
        .versions
        .as_single()
        .or_else(named)
        .or_else(|| declared().max())?;
    Some((reference.clone(), version.clone()))
}

/// The package's own setting wins over that of a virtual it provides, and that over the one for all.
fn forbidden_by(catalog: &Catalog, rules: &Rules) -> Option<String> {
    let policy = catalog.policy;
    let setting = |name: &Name| policy.packages.get(name)?.buildable.as_ref();
    let virtuals = rules.provides.iter().flat_map(|rule| &rule.virtuals);
    let as_provider = || {
        virtuals
            .filter_map(|spec| setting(spec.name.as_ref()?))
            .min_by_key(|setting| setting.value)
    };
    let buildable = setting(&rules.name)
        .or_else(as_provider)
        .or(policy.all.buildable.as_ref())?;
    (!buildable.value).then(|| buildable.source.clone())
}
