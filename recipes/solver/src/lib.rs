//! Turns a request into a concrete graph, or into the reason why there is none.

mod policy;
mod provider;
mod rules;

pub use policy::{PackagePolicy, Policy, Sourced};
pub use provider::{BuildOffer, ExternalOffer, Lookup, Provider};
pub use rules::{
    ConflictRule, DependencyRule, Origin, ProvidesRule, Requirement, RequirementRule, Rules,
    ValueRule, VariantRule, VersionRule,
};
