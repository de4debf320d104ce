//! A request, cut into the parts that a refusal can blame one by one.

use hstore_spec::{Arch, Dependency, Spec};

/// The specs that a user asked for.
pub(crate) struct Request<'a> {
    pub(crate) roots: &'a [Spec],
    /// For each root, specs of that name that together say all that it does.
    pub(crate) parts: Vec<Vec<Spec>>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(roots: &'a [Spec]) -> Self {
        Self {
            roots,
            parts: roots.iter().map(split).collect(),
        }
    }

    /// Every root, and every dependency that a root names.
    pub(crate) fn specs(&self) -> impl Iterator<Item = &'a Spec> + use<'a> {
        self.roots.iter().flat_map(Spec::parts)
    }

    /// The specs that name `package`.
    pub(crate) fn about(&self, package: &str) -> impl Iterator<Item = &'a Spec> {
        self.specs()
            .filter(move |spec| spec.name.as_deref() == Some(package))
    }
}

/// One spec for each thing that `spec` says. Each has its name.
pub(crate) fn split(spec: &Spec) -> Vec<Spec> {
    let blank = || Spec {
        name: spec.name.clone(),
        namespace: spec.namespace.clone(),
        ..Spec::default()
    };
    let (versions, git_ref) = (spec.versions.clone(), spec.git_ref.clone());
    let arch = spec.arch.clone().filter(|arch| **arch != Arch::default());
    let mut parts = vec![Spec {
        versions,
        git_ref,
        ..blank()
    }];
    parts.extend(spec.variants.iter().map(|variant| Spec {
        variants: vec![variant.clone()],
        ..blank()
    }));
    parts.extend(spec.flags.iter().map(|flags| Spec {
        flags: vec![flags.clone()],
        ..blank()
    }));
    parts.push(Spec { arch, ..blank() });
    parts.push(Spec {
        hash: spec.hash.clone(),
        ..blank()
    });
    parts.retain(|part| *part != blank());
    let dependencies = spec.deps.iter().flat_map(split_dependency);
    parts.extend(dependencies.map(|dependency| Spec {
        deps: vec![dependency],
        ..blank()
    }));
    parts
}

fn split_dependency(whole: &Dependency) -> Vec<Dependency> {
    let parts = split(&whole.spec);
    if parts.is_empty() || whole.spec.name.is_none() || whole.propagate {
        return vec![whole.clone()];
    }
    parts
        .into_iter()
        .map(|spec| Dependency {
            spec,
            ..whole.clone()
        })
        .collect()
}
