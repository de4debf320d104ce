//! The request: an edge to each root, and what is asked of it.

use hstore_spec::{DepTypes, Spec};

use super::{Problem, Purpose, REQUEST, SpecContext};
use crate::{Fact, sat::Lit};

impl Problem<'_> {
    pub(super) fn connect_roots(&mut self, purpose: Purpose) {
        let catalog = self.catalog;
        let id = |spec: &Spec| spec.name.as_ref().and_then(|name| catalog.find(name));
        for root in catalog.request.roots.iter().filter_map(id) {
            let wanted = if purpose == Purpose::Solve {
                Lit::TRUE
            } else {
                self.sat.variable()
            };
            self.add_edge(REQUEST, root, wanted, &[DepTypes::ALL]);
        }
        // `^x` needs a slot even while no recipe that leads to it has been read.
        let dependencies = catalog.request.roots.iter().flat_map(|root| &root.deps);
        for named in dependencies
            .filter(|dependency| !dependency.direct)
            .filter_map(|dependency| id(&dependency.spec))
        {
            if !matches!(catalog.entry(named).kind, crate::catalog::Kind::Language(_)) {
                self.declare(named);
            }
        }
    }

    /// The provider of a virtual root is a root too.
    pub(super) fn mark_roots(&mut self) {
        for (slot, picked) in self.dependencies(REQUEST, |edge| edge.any) {
            self.slots[slot].root = self.sat.or([self.slots[slot].root, picked]);
        }
    }

    pub(super) fn state_request(&mut self) {
        let (catalog, request) = (self.catalog, self.catalog.request);
        for (root, edge) in self.slots[REQUEST].edges.clone().into_iter().enumerate() {
            let asked = |part: &Spec| {
                Fact::Requested {
                    root,
                    part: part.clone(),
                }
                .at(None)
            };
            if self.is_explaining() {
                let guard = self.guard(|| asked(&Spec::named(&catalog.entry(edge.to).name)));
                self.sat.implies(&[guard], edge.any);
            }
            for part in &request.parts[root] {
                let guard = self.guard(|| asked(part));
                for &(slot, pick) in &edge.picks {
                    self.impose([pick, guard, Lit::TRUE], slot, part, SpecContext::Request);
                }
                self.impose_on_compilers([edge.any, guard], &edge.compilers, part);
            }
        }
        self.charge_replacements();
    }
}
