//! The host's packages, as the solver is offered them.

use std::collections::BTreeMap;

use hstore_loader::CORE;
use hstore_project::{DeclaredExternal, ExternalDependency};
use hstore_solver::ExternalOffer;
use hstore_spec::{
    DepTypes, External, LANGUAGES, Link, Node, Spec, Value, Version, VersionSet, Wanted,
};
use hstore_store::format::HashInputs;

use super::{BuildIndex, Planning, Result};
use crate::host::{self, Installation};

impl Planning<'_> {
    pub(super) fn externals(&self, name: &str) -> Result<Vec<ExternalOffer>> {
        self.index.externals(name)
    }
}

impl BuildIndex {
    /// The externals called `name`: those that the settings declare, then those that are found.
    pub(super) fn externals(&self, name: &str) -> Result<Vec<ExternalOffer>> {
        let mut offers: Vec<ExternalOffer> = Vec::new();
        for declared in &self.context.packages.externals {
            if declared.spec.name.as_deref() == Some(name) {
                offers.push(self.declared_offer(declared)?);
            }
        }
        for found in self
            .system
            .iter()
            .filter(|found| found.spec.name.as_deref() == Some(name))
        {
            let is_same = |declared: &ExternalOffer| {
                declared.external.prefix == found.external.prefix
                    && declared.spec.versions == found.spec.versions
            };
            if !offers.iter().any(is_same) {
                offers.push(offer(found.clone(), Vec::new()));
            }
        }
        Ok(offers)
    }

    fn declared_offer(&self, declared: &DeclaredExternal) -> Result<ExternalOffer> {
        let links = declared
            .dependencies
            .iter()
            .map(|dependency| self.link(declared, dependency));
        let installation = Installation {
            spec: declared.spec.clone(),
            external: declared.external.clone(),
        };
        Ok(offer(
            self.context.host.complete(installation)?,
            links.collect::<Result<_>>()?,
        ))
    }

    /// What the declaration of a dependency leaves out is as the dependent's recipe has it.
    fn link(&self, dependent: &DeclaredExternal, dependency: &ExternalDependency) -> Result<Link> {
        let recipes = &self.context.recipes;
        let needed = self.declared_offer(&dependency.external)?;
        let Node { name, version, .. } = node(&needed.spec, &needed.external);
        let (mut types, mut virtuals) = (DepTypes::NONE, Vec::new());
        // A recipe that does not load is the solver's to report.
        let rules = recipes
            .rules(dependent.spec.name.as_deref().unwrap_or_default())
            .ok()
            .flatten();
        for rule in rules.iter().flat_map(|rules| &rules.dependencies) {
            let Some(wanted) = rule.spec.name.as_ref() else {
                continue;
            };
            let is_provided = *wanted != name
                && !LANGUAGES.contains(&wanted.as_str())
                && recipes.providers(wanted)?.contains(&name);
            if *wanted == name || is_provided {
                types |= rule.types;
                virtuals.extend(is_provided.then(|| wanted.clone()));
            }
        }
        if !dependency.virtuals.is_empty() {
            virtuals.clone_from(&dependency.virtuals);
        }
        virtuals.sort_unstable();
        virtuals.dedup();
        let mut known = [dependency.types, types].into_iter();
        let types = known.find(|types| types.intersects(DepTypes::RUNTIME));
        Ok(Link {
            name,
            version,
            hash: needed.hash,
            external: true,
            types: types.unwrap_or(DepTypes::BUILD | DepTypes::LINK),
            virtuals,
        })
    }
}

/// An external's hash covers only what was declared, so it is the same in every solve.
pub(super) fn offer(
    Installation { mut spec, external }: Installation,
    deps: Vec<Link>,
) -> ExternalOffer {
    let range = &spec.versions.ranges()[0];
    let unknown = || "0".parse::<Version>().expect("0 is a version");
    spec.versions = VersionSet::exact(
        range
            .low()
            .or(range.high())
            .cloned()
            .unwrap_or_else(unknown),
    );
    let node = node(&spec, &external);
    let host = BTreeMap::from([("external".into(), host::external_identity(&node))]);
    let hash = HashInputs {
        host,
        ..HashInputs::default()
    }
    .hash(&node, &deps);
    ExternalOffer {
        spec,
        external,
        hash,
        deps,
    }
}

/// What is known of an offered external, as a node.
pub(super) fn node(spec: &Spec, external: &External) -> Node {
    let variants = spec.variants.iter().map(|variant| {
        let value = match &variant.wanted {
            Wanted::Bool(on) => Value::Bool(*on),
            wanted => Value::Many(wanted.names().to_vec()),
        };
        (variant.name.clone(), value)
    });
    let version = spec
        .versions
        .as_exact()
        .expect("an offer has one version")
        .clone();
    Node {
        variants: variants.collect(),
        external: Some(Box::new(external.clone())),
        ..Node::new(CORE, spec.name.as_deref().unwrap_or_default(), version)
    }
}
