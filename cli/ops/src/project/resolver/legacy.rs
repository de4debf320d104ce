//! Specs as Spack 0.x meant them.
//!
//! There, every package had a compiler, and `%gcc` was one more attribute of it. Now a compiler is
//! a dependency, which not every package has, and what follows `%gcc` is said of gcc.

use std::sync::Arc;

use hstore_solver::{Lookup, Policy, Provider, Rules};
use hstore_spec::{Dependency, LANGUAGES, Name, Spec};

use super::Note;
use super::stages::is_compiler;

pub(super) fn update_root(provider: &dyn Provider, spec: &mut Spec, notes: &mut Vec<Note>) {
    if let Some(name) = spec.name.clone() {
        update(provider, &name, spec, notes);
    }
}

/// Gives each `^dependency` of a root the root's compiler, if the project has it as a root with that
/// compiler too. In a stack of compilers by MPIs, programs then use the MPI that their users load.
pub(super) fn share_compiler<'a>(
    provider: &dyn Provider,
    spec: &mut Spec,
    roots: impl Iterator<Item = &'a Spec> + Clone,
) {
    let Some(compiler) = spec
        .deps
        .iter()
        .find(|dep| compiler_of(provider, dep).is_some())
        .cloned()
    else {
        return;
    };
    let uses_it = |dep: &Dependency| {
        dep.direct
            && dep.spec.name == compiler.spec.name
            && dep.spec.versions == compiler.spec.versions
    };
    for dep in spec
        .deps
        .iter_mut()
        .filter(|dep| !dep.direct && dep.spec.deps.is_empty())
    {
        let is_twin = |root: &Spec| {
            root.name == dep.spec.name
                && root.versions.intersects(&dep.spec.versions)
                && root.deps.iter().any(uses_it)
        };
        if roots.clone().any(is_twin) {
            dep.spec.deps.push(compiler.clone());
        }
    }
}

pub(super) fn update_policy(provider: &dyn Provider, policy: &mut Policy, notes: &mut Vec<Note>) {
    let named = policy
        .packages
        .iter_mut()
        .map(|(name, package)| (name.as_str(), package));
    for (name, package) in named.chain([("all", &mut policy.all)]) {
        for rule in package.require.iter_mut().chain(&mut package.prefer) {
            for spec in &mut rule.value.alternatives {
                let owner = spec.name.clone().unwrap_or_else(|| name.into());
                update(provider, &owner, spec, notes);
            }
        }
    }
}

fn update(provider: &dyn Provider, package: &Name, spec: &mut Spec, notes: &mut Vec<Note>) {
    let mut note = |note: Note| {
        if !notes.contains(&note) {
            notes.push(note);
        }
    };
    let mut deps = std::mem::take(&mut spec.deps);
    deps.retain_mut(|dep| {
        let Some(compiler) = compiler_of(provider, dep) else {
            return true;
        };
        let own = rules(provider, package);
        let before = dep.spec.clone();
        let moved = take_strays(
            &mut dep.spec,
            rules(provider, &compiler).as_deref(),
            own.as_deref(),
        );
        let mut whole = spec.clone();
        if whole.constrain(&moved).is_err() {
            dep.spec = before;
        } else if !moved.is_empty() {
            *spec = whole;
            note(Note::Moved {
                package: package.clone(),
                compiler: compiler.clone(),
                moved,
            });
        }
        let is_idle = !dep.propagate
            && dep.when.is_none()
            && own.is_some_and(|own| !can_use(&own, &compiler));
        if is_idle {
            note(Note::Dropped {
                package: package.clone(),
                compiler,
            });
        }
        !is_idle
    });
    deps.iter_mut()
        .filter(|dep| !dep.direct)
        .for_each(|dep| update_root(provider, &mut dep.spec, notes));
    spec.deps = deps;
}

/// The compiler in a plain `%name`.
fn compiler_of(provider: &dyn Provider, dep: &Dependency) -> Option<Name> {
    dep.spec
        .name
        .clone()
        .filter(|name| dep.direct && dep.virtuals.is_empty() && is_compiler(provider, name))
}

/// Takes from a compiler's spec its flags, its target, and the variants that only the package has.
fn take_strays(spec: &mut Spec, compiler: Option<&Rules>, package: Option<&Rules>) -> Spec {
    let has = |rules: &Rules, name: &Name| rules.variants.iter().any(|rule| rule.name == *name);
    let strays = spec.variants.extract_if(.., |variant| {
        !compiler.is_some_and(|rules| has(rules, &variant.name))
            && package.is_none_or(|rules| has(rules, &variant.name))
    });
    Spec {
        variants: strays.collect(),
        flags: std::mem::take(&mut spec.flags),
        arch: spec.arch.take(),
        ..Spec::default()
    }
}

fn can_use(package: &Rules, compiler: &Name) -> bool {
    let mut names = package
        .dependencies
        .iter()
        .filter_map(|rule| rule.spec.name.as_ref());
    names.any(|name| name == compiler || LANGUAGES.contains(&name.as_str()))
}

fn rules(provider: &dyn Provider, name: &str) -> Option<Arc<Rules>> {
    match provider.rules(name, None) {
        Lookup::Found(rules) => Some(rules),
        Lookup::Broken(_) | Lookup::Unknown => None,
    }
}
