//! Compilers. Each exists already, so whether one meets a spec is known before the search, and
//! every node picks its own for each language.

use hstore_spec::{DepTypes, Dependency, LANGUAGES, Spec, Version};
use smallvec::SmallVec;

use super::{
    Problem, SpecContext,
    criteria::Criterion,
    edges::SlotEdge,
    virtuals::{UNRANKED, provides_reason},
};
use crate::{
    Fact, Reason,
    catalog::{Catalog, Compiler, GCC_RUNTIME, Id, Kind, LIBC, Offer, link_matches},
    sat::{Lit, Lits},
};

/// The compiler whose runtime libraries must be as new as any that a dependency was built with.
pub(super) const GCC: &str = "gcc";

/// Whether `compiler` is what `spec` asks for.
pub(super) fn is_wanted(catalog: &Catalog, compiler: &Offer, spec: &Spec) -> bool {
    if spec.name.as_deref() == Some(GCC_RUNTIME) {
        return compiler.node().name == GCC && spec.versions.contains(&compiler.node().version);
    }
    let has = |wanted| {
        compiler
            .build
            .deps
            .iter()
            .any(|link| link_matches(catalog, link, wanted))
    };
    compiler.matches(spec) && spec.deps.iter().all(has)
}

fn known_compilers(catalog: &Catalog, language: Id) -> Reason {
    let entry = catalog.entry(language);
    let compilers = if let Kind::Language(compilers) = &entry.kind {
        compilers.as_slice()
    } else {
        &[]
    };
    let compilers = compilers
        .iter()
        .map(|&compiler| catalog.compiler(compiler).node().to_string())
        .collect();
    Fact::Compilers {
        language: entry.name.clone(),
        compilers,
    }
    .at(None)
}

impl<'a> Problem<'a> {
    pub(super) fn choose_compiler(
        &mut self,
        language: Id,
        needed: Lit,
        compilers: &[Compiler],
    ) -> SmallVec<[(Compiler, Lit); 1]> {
        let catalog = self.catalog;
        let another = self.ruled_out(|| known_compilers(catalog, language));
        let needed = self.sat.and([needed, !another]);
        compilers
            .iter()
            .copied()
            .zip(self.sat.choice(needed, compilers.len()))
            .collect()
    }

    pub(super) fn impose_on_compilers(
        &mut self,
        [holds, guard]: [Lit; 2],
        compilers: &[(Compiler, Lit)],
        spec: &Spec,
    ) {
        for &(compiler, chosen) in compilers {
            if !is_wanted(self.catalog, self.catalog.compiler(compiler), spec) {
                self.sat.implies(&[holds, guard], !chosen);
            }
        }
    }

    pub(super) fn language_edges(&self, slot: usize) -> impl Iterator<Item = &SlotEdge> {
        let edges = self.slots[slot]
            .edges
            .iter()
            .filter(move |edge| self.hidden != Some((slot, edge.to)));
        edges.filter(|edge| matches!(self.catalog.entry(edge.to).kind, Kind::Language(_)))
    }

    /// A new build has the dependency `wanted` by way of its compilers.
    pub(super) fn has_compiler(
        &mut self,
        slot: usize,
        wanted: &'a Dependency,
        context: SpecContext,
    ) -> Lit {
        let (catalog, name) = (self.catalog, wanted.spec.name.as_deref());
        if matches!(name, Some(LIBC | "libc")) {
            return self.has_libc(slot, wanted);
        }
        let languages: SmallVec<[&str; 3]> =
            wanted.virtuals.iter().map(|name| name.as_str()).collect();
        if !languages
            .iter()
            .all(|language| LANGUAGES.contains(language))
            || !DepTypes::BUILD.contains(wanted.types)
        {
            return Lit::FALSE;
        }
        let names_compiler = || name.is_none_or(|name| catalog.is_compiler(name));
        let names_language = name.is_some_and(|name| LANGUAGES.contains(&name));
        let is_lenient = context == SpecContext::Setting && !names_language && names_compiler();
        let is_blamed = self.is_explaining() && !names_language && names_compiler();

        let concerns = |edge: &&SlotEdge| {
            languages.is_empty() || languages.contains(&catalog.entry(edge.to).name.as_str())
        };
        let mut edges: SmallVec<[(Id, Lit, Lits); 3]> = SmallVec::new();
        for edge in self.language_edges(slot).filter(concerns) {
            let fitting = edge.compilers.iter().filter(|(compiler, _)| {
                is_wanted(catalog, catalog.compiler(*compiler), &wanted.spec)
            });
            if !names_language || name == Some(&catalog.entry(edge.to).name) {
                edges.push((
                    edge.to,
                    edge.any,
                    fitting.map(|&(_, chosen)| chosen).collect(),
                ));
            }
        }
        let mut met = Lits::new();
        for (language, used, fitting) in &mut edges {
            if is_blamed && fitting.is_empty() {
                let another = self.ruled_out(|| known_compilers(catalog, *language));
                fitting.push(self.sat.and([another, *used]));
            }
            let unused = if is_lenient && !languages.is_empty() {
                !*used
            } else {
                Lit::FALSE
            };
            met.push(self.sat.or(fitting.iter().copied().chain([unused])));
        }

        let compiled_before = if is_lenient {
            self.any_offer(slot, |offer| offer.uses_language(&languages))
        } else {
            Lit::FALSE
        };
        if !languages.is_empty() {
            return self.sat.and(met.into_iter().chain([
                (is_lenient || edges.len() == languages.len()).into(),
                !compiled_before,
            ]));
        }
        if is_lenient {
            met.push(
                self.sat
                    .and(edges.iter().map(|edge| !edge.1).chain([!compiled_before])),
            );
        }
        self.sat.or(met)
    }

    /// Whatever is compiled links the host's libc.
    fn has_libc(&mut self, slot: usize, wanted: &Dependency) -> Lit {
        let fits = self
            .catalog
            .offers(LIBC)
            .first()
            .is_some_and(|libc| libc.matches(&wanted.spec));
        if !fits || wanted.virtuals.iter().any(|name| name != "libc") {
            return Lit::FALSE;
        }
        let used: Lits = self.language_edges(slot).map(|edge| edge.any).collect();
        self.sat.or(used)
    }

    pub(super) fn state_compilers(&mut self) {
        for slot in 0..self.slots.len() {
            let uses: Vec<(Id, Lit, Compiler, Lit)> = self
                .language_edges(slot)
                .flat_map(|edge| {
                    edge.compilers
                        .iter()
                        .map(|&(compiler, chosen)| (edge.to, edge.any, compiler, chosen))
                })
                .collect();
            for &(language, _, compiler, chosen) in &uses {
                self.unify_with_dependency(slot, compiler, chosen);
                for &(other, other_used, rival, rival_chosen) in uses
                    .iter()
                    .filter(|usage| usage.0 != language && usage.2 != compiler)
                {
                    let together = self.must_go_together(compiler, [language, other], rival);
                    self.sat
                        .implies(&[together, chosen, other_used], !rival_chosen);
                    if language < other {
                        let mixed = self.sat.and([chosen, rival_chosen]);
                        let criteria = [Criterion::RootMixedCompilers, Criterion::MixedCompilers];
                        self.charge_node(slot, criteria, mixed, 1);
                    }
                }
            }
            for of_language in uses
                .chunk_by(|a, b| a.0 == b.0)
                .filter(|uses| uses.len() > 1)
            {
                let name = |id: Id| self.catalog.entry(id).name.as_str();
                let rank = |language, package| {
                    self.catalog
                        .policy
                        .provider_rank(name(language), name(package))
                        .unwrap_or(UNRANKED)
                };
                let ranks: Vec<_> = of_language
                    .iter()
                    .map(|usage| (usage.3, rank(usage.0, usage.2.package)))
                    .collect();
                // The best compiler must cost nothing, or the search would drop nodes to save its cost.
                let best = ranks[0].1;
                self.charge_one_of(
                    Criterion::Compilers,
                    ranks
                        .into_iter()
                        .map(|(lit, rank)| (lit, rank.saturating_sub(best)))
                        .collect(),
                );
                self.charge_one_of(
                    Criterion::CompilerVersions,
                    of_language.iter().map(|usage| usage.3).zip(0..).collect(),
                );
            }
        }
        self.state_runtime_ages();
    }

    /// The premise under which a node that uses `compiler` for the first of `languages` may not use
    /// `rival` for the second.
    fn must_go_together(&mut self, compiler: Compiler, languages: [Id; 2], rival: Compiler) -> Lit {
        let catalog = self.catalog;
        let Some(package) = catalog.package(compiler.package) else {
            return Lit::FALSE;
        };
        if rival.package == compiler.package {
            return self.guard(|| {
                Fact::OneCopy {
                    package: package.name().clone(),
                }
                .at(None)
            });
        }
        let joint = package.rules.provides.iter().find(|rule| {
            let provides = |language: Id| {
                rule.virtuals
                    .iter()
                    .any(|spec| spec.name.as_ref() == Some(&catalog.entry(language).name))
            };
            languages.into_iter().all(provides) && catalog.compiler(compiler).matches(&rule.when)
        });
        joint.map_or(Lit::FALSE, |rule| {
            self.guard(|| provides_reason(package, rule))
        })
    }

    /// A node that also depends on its compiler's package, directly or through what it links or
    /// runs, depends on that very compiler.
    fn unify_with_dependency(&mut self, slot: usize, compiler: Compiler, chosen: Lit) {
        if slot == super::REQUEST {
            return;
        }
        let name = &self.catalog.entry(compiler.package).name;
        for copy in self.copies[compiler.package.index()].clone() {
            let ways = [
                self.is_direct(slot, copy, DepTypes::NONE),
                self.reaches(slot, copy),
            ];
            let depends = self.sat.or(ways);
            if depends != Lit::FALSE {
                let guard = self.guard(|| {
                    Fact::OneCopy {
                        package: name.clone(),
                    }
                    .at(None)
                });
                self.sat.implies(
                    &[guard, chosen, depends],
                    self.slots[copy].offers[compiler.offer],
                );
            }
        }
    }

    /// The versions of gcc that may compile a slot, or have compiled it.
    fn gcc_versions(&self, slot: usize) -> Vec<(&'a Version, Lit)> {
        let catalog = self.catalog;
        let uses = self.language_edges(slot).flat_map(|edge| &edge.compilers);
        let nodes = uses.map(|&(compiler, chosen)| (catalog.compiler(compiler).node(), chosen));
        let mut versions: Vec<_> = nodes
            .filter(|(node, _)| node.name == GCC)
            .map(|(node, chosen)| (&node.version, chosen))
            .collect();
        let offers = self.slots[slot]
            .package
            .into_iter()
            .flat_map(|package| &package.offers);
        for (offer, &lit) in offers.zip(&self.slots[slot].offers) {
            let runtime = offer
                .build
                .deps
                .iter()
                .find(|link| link.name == GCC_RUNTIME);
            versions.extend(runtime.map(|link| (&link.version, lit)));
        }
        versions
    }

    /// A program loads one copy of gcc's libraries, its own, so they must be new enough for all
    /// that it links.
    fn state_runtime_ages(&mut self) {
        let versions: Vec<_> = (0..self.slots.len())
            .map(|slot| self.gcc_versions(slot))
            .collect();
        let mut distinct: Vec<&Version> = versions
            .iter()
            .flatten()
            .map(|&(version, _)| version)
            .collect();
        distinct.sort_unstable();
        distinct.dedup();
        let Some((_, older)) = distinct.split_last().filter(|(_, older)| !older.is_empty()) else {
            return;
        };
        let guard = self.guard(|| Fact::OlderRuntime.at(None));
        for &limit in older {
            let mut any = |slot: &Vec<(&Version, Lit)>, test: &dyn Fn(&Version) -> bool| {
                self.sat.or(slot
                    .iter()
                    .filter(|usage| test(usage.0))
                    .map(|usage| usage.1))
            };
            let newer: Vec<Lit> = versions
                .iter()
                .map(|slot| any(slot, &|version| version > limit))
                .collect();
            let exactly: Vec<Lit> = versions
                .iter()
                .map(|slot| any(slot, &|version| version == limit))
                .collect();
            for (slot, links_newer) in self
                .above(&newer, DepTypes::LINK, false)
                .into_iter()
                .enumerate()
            {
                self.sat.implies(
                    &[guard, self.slots[slot].built, exactly[slot]],
                    !links_newer,
                );
            }
        }
    }
}
