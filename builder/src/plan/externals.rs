//! The host's packages, as the solver is offered them.

use std::collections::BTreeMap;

use hstore_loader::CORE;
use hstore_solver::ExternalOffer;
use hstore_spec::{External, Node, Spec, Value, Version, VersionSet, Wanted};
use hstore_store::format::HashInputs;

use super::{Planning, Result};
use crate::host::{self, Installation};

impl Planning<'_> {
    /// The externals called `name`: those that the settings declare, then those that are found.
    pub(super) fn externals(&self, name: &str) -> Result<Vec<ExternalOffer>> {
        let mut offers: Vec<ExternalOffer> = Vec::new();
        for declared in &self.context.packages.externals {
            if declared.spec.name.as_deref() == Some(name) {
                let installation = Installation {
                    spec: declared.spec.clone(),
                    external: declared.external.clone(),
                };
                offers.push(offer(self.context.host.complete(installation)?));
            }
        }
        for found in self
            .index
            .system
            .iter()
            .filter(|found| found.spec.name.as_deref() == Some(name))
        {
            let is_same = |declared: &ExternalOffer| {
                declared.external.prefix == found.external.prefix
                    && declared.spec.versions == found.spec.versions
            };
            if !offers.iter().any(is_same) {
                offers.push(offer(found.clone()));
            }
        }
        Ok(offers)
    }
}

/// An external's hash covers only what was declared, so it is the same in every solve.
fn offer(Installation { mut spec, external }: Installation) -> ExternalOffer {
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
    .hash(&node, &[]);
    ExternalOffer {
        spec,
        external,
        hash,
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
