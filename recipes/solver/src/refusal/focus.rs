//! Makes a refusal speak of what was asked for.

use hstore_spec::{Dependency, Name, Spec, Version, VersionSet};

use super::fact::MAX_ITEMS_LISTED;
use crate::{Fact, Lookup, Provider, Reason, request::Request};

/// So many versions are named on each side of one that does not exist.
const NEIGHBOURS: usize = 2;

/// Two packages that one root asks for with `^`, and that provide `name` and nothing else.
pub(crate) fn rival_providers(
    provider: &dyn Provider,
    request: &Request,
    name: &str,
) -> Option<Vec<Reason>> {
    let providers = provider.providers(name);
    let rival = |part: &Spec| {
        let [
            Dependency {
                spec,
                direct: false,
                when: None,
                virtuals,
                ..
            },
        ] = &part.deps[..]
        else {
            return None;
        };
        let package = spec.name.as_ref().filter(|it| providers.contains(it))?;
        let Lookup::Found(rules) = provider.rules(package, spec.namespace.as_deref()) else {
            return None;
        };
        let mut provided = rules.provides.iter().flat_map(|rule| &rule.virtuals);
        let has_one_use = provided.all(|spec| spec.name.as_deref() == Some(name));
        let mut conditions = rules.provides.iter().map(|rule| &rule.when);
        let is_optional = conditions.all(|when| !when.variants.is_empty());
        (virtuals.is_empty() && has_one_use && !is_optional).then(|| package.clone())
    };
    request.parts.iter().enumerate().find_map(|(root, parts)| {
        let mut rivals = parts.iter().filter_map(|part| Some((rival(part)?, part)));
        let first = rivals.next()?;
        let second = rivals.find(|(package, _)| *package != first.0)?;
        let asked = [first.1, second.1].map(|part| Fact::Requested {
            root,
            part: part.clone(),
        });
        let clash = Fact::Rivals {
            name: name.into(),
            providers: [first.0, second.0],
        };
        let facts = asked.into_iter().chain([clash]);
        Some(facts.map(|fact| Reason { fact, place: None }).collect())
    })
}

/// Where `reasons` come down to two providers of one virtual, says just that. The rest would only
/// prove that no other way leads to either.
pub(crate) fn blame_rivals(
    provider: &dyn Provider,
    request: &Request,
    reasons: Vec<Reason>,
) -> Vec<Reason> {
    let is_blamed =
        |reason: &Reason| matches!(reason.fact, Fact::Rivals { .. }) || reasons.contains(reason);
    let rivals = reasons.iter().find_map(|reason| match &reason.fact {
        Fact::Providers { name, .. } => {
            rival_providers(provider, request, name).filter(|found| found.iter().all(is_blamed))
        }
        _ => None,
    });
    rivals.unwrap_or(reasons)
}

/// Cuts each list of versions down to those in or near the ranges that the other reasons ask for.
pub(crate) fn narrow_versions(reasons: &mut [Reason]) {
    for position in 0..reasons.len() {
        let narrower = match &reasons[position].fact {
            Fact::Deprecated { package, versions } => deprecated(reasons, package, versions),
            Fact::Versions { package, versions } if versions.len() > MAX_ITEMS_LISTED + 1 => {
                nearest(reasons, package, versions)
            }
            _ => None,
        };
        if let Some(fact) = narrower {
            reasons[position].fact = fact;
        }
    }
}

fn deprecated(reasons: &[Reason], package: &Name, versions: &[Version]) -> Option<Fact> {
    let asked = asked_of(reasons, package);
    let is_asked = |version: &&Version| asked.iter().all(|range| range.contains(version));
    let versions = Vec::from_iter(versions.iter().filter(is_asked).cloned());
    (!versions.is_empty()).then(|| Fact::Deprecated {
        package: package.clone(),
        versions,
    })
}

/// `versions` has the newest first.
fn nearest(reasons: &[Reason], package: &Name, versions: &[Version]) -> Option<Fact> {
    let is_empty = |range: &&VersionSet| !versions.iter().any(|version| range.contains(version));
    let asked = asked_of(reasons, package).into_iter().find(is_empty)?;
    let floor = asked.ranges()[0].low();
    let newer = versions.partition_point(|version| Some(version) > floor);
    let near = newer.saturating_sub(NEIGHBOURS)..versions.len().min(newer + NEIGHBOURS);
    Some(Fact::NoVersion {
        package: package.clone(),
        asked: asked.clone(),
        nearest: versions[near].to_vec(),
    })
}

fn asked_of<'a>(reasons: &'a [Reason], package: &Name) -> Vec<&'a VersionSet> {
    let demands = reasons.iter().filter_map(|reason| match &reason.fact {
        Fact::Requested { part: spec, .. } | Fact::Depends { spec, .. } => Some(spec),
        _ => None,
    });
    demands
        .flat_map(Spec::parts)
        .filter(|spec| spec.name.as_ref() == Some(package) && !spec.versions.is_any())
        .map(|spec| &spec.versions)
        .collect()
}
