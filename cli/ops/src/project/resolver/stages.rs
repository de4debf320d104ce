//! The order in which the roots of a group are solved.

use hstore_solver::{Lookup, Policy, Provider};
use hstore_spec::{LANGUAGES, Spec};

/// A root on its way through a solve.
#[derive(Clone)]
pub(super) struct PendingRoot {
    /// Its place among all the roots of the project.
    pub(super) index: usize,
    pub(super) spec: Spec,
    /// The position of its answer in the lock, if it has one.
    pub(super) answer: Option<usize>,
    /// Whether it names a compiler.
    pub(super) names_compiler: bool,
    /// Whether the project also has an MPI with that compiler as a root.
    pub(super) has_own_mpi: bool,
}

/// Whether a package can compile some language.
pub(super) fn is_compiler(provider: &dyn Provider, name: &str) -> bool {
    matches!(provider.rules(name, None), Lookup::Found(rules) if rules.is_compiler())
}

/// Takes out the compilers that other roots are to be built with, each after any that builds it.
///
/// A solve never builds its own compiler, so these are solved first.
pub(super) fn take_compilers(
    provider: &dyn Provider,
    policy: &Policy,
    requests: &mut Vec<PendingRoot>,
) -> Vec<PendingRoot> {
    let settings = [&policy.all].into_iter().chain(policy.packages.values());
    let rules = settings.flat_map(|package| package.require.iter().chain(&package.prefer));
    let preferred = LANGUAGES
        .iter()
        .filter_map(|&language| policy.providers.get(language)?.first())
        .filter(|spec| **spec != Spec::named("gcc"));
    let mut wanted: Vec<Spec> = rules
        .flat_map(|rule| &rule.value.alternatives)
        .chain(preferred)
        .cloned()
        .collect();
    wanted.extend(
        requests
            .iter()
            .flat_map(|request| &request.spec.deps)
            .map(|dep| dep.spec.clone()),
    );

    let is_used = |request: &mut PendingRoot| {
        wanted.iter().any(|spec| mentions(spec, &request.spec))
            && request
                .spec
                .name
                .as_ref()
                .is_some_and(|name| is_compiler(provider, name))
    };
    let mut waiting: Vec<_> = requests.extract_if(.., is_used).collect();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let waits = |request: &PendingRoot| {
            let others = || waiting.iter().filter(|other| other.index != request.index);
            request
                .spec
                .deps
                .iter()
                .any(|dep| others().any(|other| mentions(&dep.spec, &other.spec)))
        };
        ordered.push(
            waiting.remove(
                waiting
                    .iter()
                    .position(|request| !waits(request))
                    .unwrap_or(0),
            ),
        );
    }
    ordered
}

/// Lifts the settings that ask for `compiler`, which cannot hold for its own build.
pub(super) fn exempt(policy: &mut Policy, compiler: &Spec) {
    let others = policy
        .packages
        .iter_mut()
        .filter(|(name, _)| compiler.name.as_ref() != Some(name));
    for package in others.map(|(_, package)| package).chain([&mut policy.all]) {
        package.require.retain(|rule| {
            !rule
                .value
                .alternatives
                .iter()
                .any(|spec| mentions(spec, compiler))
        });
    }
}

fn mentions(spec: &Spec, compiler: &Spec) -> bool {
    spec.parts()
        .iter()
        .any(|part| part.name == compiler.name && part.versions.intersects(&compiler.versions))
}
