//! Nodes that exist already: externals, installed entries and cached builds.

use std::sync::Arc;

use hstore_spec::{
    Build, DepTypes, Dependency, LANGUAGES, Link, Name, Node, Spec, TargetSet, Value, Wanted,
    target,
};

use super::{Catalog, GCC_RUNTIME, LIBC, PLATFORM};
use crate::{BuildOffer, ExternalOffer, Provider, Rules};

/// Where an existing node comes from, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Supply {
    External,
    Installed,
    Cached,
}

pub(crate) struct Offer {
    pub(crate) build: Arc<Build>,
    pub(crate) supply: Supply,
    /// The position of its version in [`Package::versions`](super::Package::versions).
    pub(crate) version: usize,
}

impl Offer {
    pub(crate) fn node(&self) -> &Node {
        &self.build.node
    }

    pub(crate) fn shared_links(&self) -> impl Iterator<Item = &Link> {
        self.build.deps.iter().filter(|link| is_shared(link))
    }

    /// The packages and virtuals that using it brings into the graph.
    pub(super) fn linked_names(&self) -> impl Iterator<Item = &Name> {
        self.shared_links()
            .flat_map(|link| link.virtuals.iter().chain([&link.name]))
    }

    /// Whether it was compiled as one of `languages`, or as any if there are none.
    pub(crate) fn uses_language(&self, languages: &[&str]) -> bool {
        let languages = if languages.is_empty() {
            &LANGUAGES
        } else {
            languages
        };
        self.build
            .deps
            .iter()
            .flat_map(|link| &link.virtuals)
            .any(|name| languages.contains(&name.as_str()))
    }

    /// Whether it meets `spec`, leaving aside dependencies.
    pub(crate) fn matches(&self, spec: &Spec) -> bool {
        self.node().satisfies(spec) && has_hash(&self.build.hash, spec)
    }
}

/// Whether `link` leads to the node that the whole graph uses for that package. Build tools do not,
/// and each build keeps its own libc and compiler runtime.
pub(crate) fn is_shared(link: &Link) -> bool {
    link.types.intersects(DepTypes::RUNTIME) && link.name != LIBC && link.name != GCC_RUNTIME
}

fn has_hash(hash: &hstore_spec::EntryHash, spec: &Spec) -> bool {
    spec.hash
        .as_deref()
        .is_none_or(|start| hash.to_string().starts_with(start))
}

/// Whether an existing build's `link` is what `wanted` asks for, as far as can be told without the
/// dependency's own record: a build tool may be long gone.
pub(crate) fn link_matches(catalog: &Catalog, link: &Link, wanted: &Dependency) -> bool {
    let spec = &wanted.spec;
    let by_name = spec.name.as_ref().is_none_or(|name| *name == link.name);
    if !(by_name
        || spec
            .name
            .as_ref()
            .is_some_and(|name| link.virtuals.contains(name)))
        || !link.types.contains(wanted.types)
        || !wanted
            .virtuals
            .iter()
            .all(|name| link.virtuals.contains(name))
    {
        return false;
    }
    match catalog.linked(link) {
        Some(offer) => offer.matches(spec),
        None => {
            (!by_name || spec.versions.contains(&link.version))
                && spec.variants.is_empty()
                && has_hash(&link.hash, spec)
        }
    }
}

/// What the provider has of one package.
#[derive(Default)]
pub(super) struct Found {
    externals: Vec<ExternalOffer>,
    builds: Vec<BuildOffer>,
}

impl Found {
    pub(super) fn ask(provider: &dyn Provider, name: &str) -> Self {
        Self {
            externals: provider.externals(name),
            builds: provider.builds(name),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.externals.is_empty() && self.builds.is_empty()
    }

    /// The offers that this solve can use, each once, best first.
    pub(super) fn into_offers(self, catalog: &Catalog, rules: &Rules) -> Vec<Offer> {
        let externals = self
            .externals
            .into_iter()
            .filter_map(|offer| external(catalog, rules, offer));
        let mut offers: Vec<Offer> = externals
            .map(|build| Offer {
                build: Arc::new(build),
                supply: Supply::External,
                version: 0,
            })
            .collect();
        let usable = self
            .builds
            .into_iter()
            .filter(|offer| is_usable(catalog, &offer.build.node));
        offers.extend(usable.map(|BuildOffer { build, installed }| Offer {
            build,
            supply: if installed {
                Supply::Installed
            } else {
                Supply::Cached
            },
            version: 0,
        }));
        offers.sort_by_key(|offer| offer.supply);
        let mut seen = rustc_hash::FxHashSet::default();
        offers.retain(|offer| seen.insert(offer.build.hash));
        offers
    }
}

/// A build of a git reference, or for a CPU that this is not, is used only if the request says so.
fn is_usable(catalog: &Catalog, node: &Node) -> bool {
    let policy = catalog.policy;
    let asked = |spec: &Spec| spec.git_ref == node.git_ref || spec.hash.is_some();
    (node.git_ref.is_none() || catalog.request.about(&node.name).any(asked))
        && (node.target == policy.target
            || node.target == *policy.preferred_target(&node.name)
            || catalog.named_targets.contains(&node.target)
            || target::runs(&policy.cpu, &node.target))
}

/// An external as a whole node: what its spec leaves unsaid takes the recipe's default.
fn external(catalog: &Catalog, rules: &Rules, offer: ExternalOffer) -> Option<Build> {
    let (spec, policy) = (&offer.spec, catalog.policy);
    let mut node = Node::new(
        &rules.namespace,
        &rules.name,
        spec.versions.as_single()?.clone(),
    );
    node.os = spec.os().unwrap_or(&policy.os).into();
    node.platform = spec.platform().unwrap_or(PLATFORM).into();
    node.target = spec
        .target()
        .and_then(TargetSet::as_single)
        .unwrap_or(&policy.target)
        .into();
    node.flags = spec
        .flags
        .iter()
        .map(|flags| (flags.name.clone(), flags.flags.clone()))
        .collect();
    node.external = Some(Box::new(offer.external));
    fill_variants(&mut node, rules, |name| spec.variant(name));
    fill_provides(&mut node, rules);
    if !policy.completes_externals {
        node.variants.retain(|name, _| spec.variant(name).is_some());
    }
    Some(Build {
        hash: offer.hash,
        node,
        deps: offer.deps,
    })
}

/// Gives `node` each variant that it has by `rules`, with the `wanted` value or else the default.
pub(super) fn fill_variants<'a>(
    node: &mut Node,
    rules: &Rules,
    wanted: impl Fn(&str) -> Option<&'a Wanted>,
) {
    let fill = |node: &mut Node| {
        for rule in &rules.variants {
            if node.satisfies(&rule.when) {
                let value = match (wanted(&rule.name), &rule.default) {
                    (Some(&Wanted::Bool(on)), Value::Bool(_)) => Value::Bool(on),
                    (Some(&Wanted::Bool(on)), _) => {
                        Value::One(if on { "true" } else { "false" }.into())
                    }
                    (Some(Wanted::Any) | None, default) => default.clone(),
                    (Some(wanted), Value::One(_)) if wanted.names().len() == 1 => {
                        Value::One(wanted.names()[0].clone())
                    }
                    (Some(wanted), _) => Value::Many(wanted.names().to_vec()),
                };
                node.variants.insert(rule.name.clone(), value);
            }
        }
    };
    fill(node);
    // A condition may name a variant that is declared after it.
    if rules
        .variants
        .iter()
        .any(|rule| !rule.when.variants.is_empty())
    {
        fill(node);
    }
}

/// Gives `node` the virtuals that it provides by `rules`. Every directive that applies narrows
/// the versions.
pub fn fill_provides(node: &mut Node, rules: &Rules) {
    for rule in &rules.provides {
        if !node.satisfies(&rule.when) {
            continue;
        }
        for spec in &rule.virtuals {
            let Some(name) = &spec.name else { continue };
            let versions = node.provides.entry(name.clone()).or_default();
            *versions = versions
                .intersection(&spec.versions)
                .unwrap_or_else(|| spec.versions.clone());
        }
    }
}
