//! Which packages beneath a root should have its compiler.

use std::path::Path;

use hstore_project::Project;
use hstore_solver::{Hierarchy, Provider};
use hstore_spec::{Dependency, Name, Spec};

use super::stages::is_compiler;

const MPI: &str = "mpi";

/// What the project's trees of modules ask of its graphs, if any of them has levels.
pub(super) fn of_modules(provider: &dyn Provider, project: &Project) -> Option<Hierarchy> {
    let trees = project.modules.iter().filter(|tree| tree.enabled);
    let mut each = trees.filter_map(|tree| {
        let written = tree.hierarchy.as_ref()?;
        Some(Hierarchy {
            levels: written.levels.clone(),
            core_compilers: match written.core_compilers.as_slice() {
                [] => system_compilers(provider),
                listed => listed.to_vec(),
            },
            core_specs: written.core_specs.clone(),
        })
    });
    let mut all = each.next()?;
    for other in each {
        let is_in = |specs: &[Spec], spec: &Spec| specs.iter().any(|other| other.intersects(spec));
        all.levels.extend(other.levels);
        all.core_compilers
            .retain(|spec| is_in(&other.core_compilers, spec));
        all.core_specs.retain(|spec| is_in(&other.core_specs, spec));
    }
    Some(all)
}

/// Only the MPI and what uses it take the root's compiler.
pub(super) fn of_mpi() -> Hierarchy {
    Hierarchy {
        levels: vec![MPI.into()],
        core_compilers: vec![Spec::default()],
        core_specs: Vec::new(),
    }
}

/// The virtuals for which a root that is a provider is the project's choice.
pub(super) fn levels(hierarchy: Option<&Hierarchy>) -> Vec<Name> {
    let levels = hierarchy
        .into_iter()
        .flat_map(|hierarchy| hierarchy.levels.clone());
    levels.chain([MPI.into()]).collect()
}

/// The compilers that `spec` names for its own package.
pub(super) fn compilers<'a>(provider: &dyn Provider, spec: &'a Spec) -> Vec<&'a Spec> {
    let names_compiler = |dep: &&Dependency| {
        dep.direct
            && dep
                .spec
                .name
                .as_ref()
                .is_some_and(|name| is_compiler(provider, name))
    };
    spec.deps
        .iter()
        .filter(names_compiler)
        .map(|dep| &dep.spec)
        .collect()
}

/// The compilers that the project names for those of its roots that are MPIs.
pub(super) fn compilers_of_mpis<'a>(
    provider: &dyn Provider,
    project: &'a Project,
) -> Vec<&'a Spec> {
    let mpis = provider.providers(MPI);
    let is_mpi = |spec: &&Spec| {
        spec.name
            .as_ref()
            .is_some_and(|name| name == MPI || mpis.contains(name))
    };
    let roots = project.roots().map(|root| &root.spec);
    roots
        .filter(is_mpi)
        .flat_map(|spec| compilers(provider, spec))
        .collect()
}

fn system_compilers(provider: &dyn Provider) -> Vec<Spec> {
    let names = provider.providers("c");
    let offers = names.iter().flat_map(|name| provider.externals(name));
    offers
        .filter(|offer| offer.external.prefix == Path::new("/usr"))
        .map(|offer| offer.spec)
        .collect()
}
