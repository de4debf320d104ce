//! Testing concrete nodes against specs.

use crate::{DepTypes, Dependency, Edge, Graph, Name, Node, Spec, VariantSpec};

impl Node {
    /// Whether the node meets `spec`, leaving aside its hash and its dependencies.
    ///
    /// A spec may name a virtual that the node provides. Its versions are then the virtual's.
    pub fn satisfies(&self, spec: &Spec) -> bool {
        let identity = match spec.name.as_ref().filter(|name| **name != self.name) {
            None => spec.versions.contains(&self.version),
            Some(name) => self
                .provides
                .get(name)
                .is_some_and(|ours| ours.intersects(&spec.versions)),
        };
        identity
            && spec
                .namespace
                .as_ref()
                .is_none_or(|namespace| *namespace == self.namespace)
            && (spec.git_ref.is_none() || spec.git_ref == self.git_ref)
            && spec
                .platform()
                .is_none_or(|platform| platform == self.platform)
            && spec.os().is_none_or(|os| os == self.os)
            && spec
                .target()
                .is_none_or(|targets| targets.contains(&self.target))
            && spec
                .variants
                .iter()
                .all(|variant| self.has_variant(variant))
            && spec.flags.iter().all(|wanted| {
                let ours = self.flags.get(&wanted.name);
                wanted
                    .flags
                    .iter()
                    .all(|flag| ours.is_some_and(|ours| ours.contains(flag)))
            })
    }

    fn has_variant(&self, variant: &VariantSpec) -> bool {
        match self.variants.get(&variant.name) {
            Some(value) => value.satisfies(&variant.wanted),
            None if variant.name == "patches" => variant.wanted.names().iter().all(|start| {
                self.patches
                    .iter()
                    .any(|checksum| checksum.starts_with(start.as_str()))
            }),
            None => variant.propagate,
        }
    }
}

impl Graph {
    /// Whether the vertex at `position` meets `spec`.
    ///
    /// `%x` looks at its direct dependencies. `^x` also looks through its link and run closure.
    pub fn satisfies(&self, position: usize, spec: &Spec) -> bool {
        let vertex = &self[position];
        vertex.node.satisfies(spec)
            && spec.hash.as_deref().is_none_or(|start| {
                vertex
                    .hash
                    .is_some_and(|hash| hash.to_string().starts_with(start))
            })
            && spec
                .variants
                .iter()
                .filter(|variant| variant.propagate)
                .all(|variant| {
                    let beneath = self.closure(&[position], DepTypes::RUNTIME);
                    beneath
                        .into_iter()
                        .all(|other| self[other].node.has_variant(variant))
                })
            && spec
                .deps
                .iter()
                .all(|wanted| self.has_dependency(position, wanted))
    }

    fn has_dependency(&self, position: usize, wanted: &Dependency) -> bool {
        if wanted
            .when
            .as_ref()
            .is_some_and(|when| !self.satisfies(position, when))
        {
            return true;
        }
        let meets = |edge: &Edge| self.edge_meets(edge, wanted);
        self[position].deps.iter().any(meets)
            || !wanted.direct
                && self
                    .closure(&[position], DepTypes::RUNTIME)
                    .into_iter()
                    .any(|other| {
                        self[other]
                            .deps
                            .iter()
                            .any(|edge| edge.types.intersects(DepTypes::RUNTIME) && meets(edge))
                    })
    }

    fn edge_meets(&self, edge: &Edge, wanted: &Dependency) -> bool {
        let named = |name: &Name| self.leads_to(edge, name);
        wanted.spec.name.as_ref().is_none_or(named)
            && edge.types.contains(wanted.types)
            && wanted
                .virtuals
                .iter()
                .all(|name| edge.virtuals.contains(name))
            && self.satisfies(edge.node, &wanted.spec)
    }
}
