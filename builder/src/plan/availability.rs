//! Which versions' sources are at hand, asked of a mirror on a server many at a time.
//!
//! The solver wants to know for every version that it reads. A solve first assumes that a server
//! has them all. If its answer builds nothing, that made no difference. Otherwise all of them are
//! looked up at once, and the solve is repeated until it has assumed nothing false.

use std::sync::Arc;

use hstore_loader::{Fetch, PatchSource, Recipe};
use hstore_solver::VersionRule;
use hstore_spec::{Spec, Version, VersionSet};
use hstore_store::disk::parallel;
use hstore_store::transport::MAX_REQUESTS;

use super::Planning;
use crate::source::{Report, Source, Sources};

/// A version whose source was taken to be at hand.
pub(super) type Assumption = (Arc<Recipe>, Version);

impl Planning<'_> {
    /// Looks the `assumed` versions up, and returns whether all are at hand.
    pub(super) fn confirm(&self, assumed: &[Assumption]) -> bool {
        let (sources, report) = (&*self.context.sources, &*self.context.report_source);
        let found = parallel::map(assumed, MAX_REQUESTS, |(recipe, version)| {
            is_at_hand(recipe, version, sources, report)
        });
        for (recipe, version) in assumed {
            self.learnt.note_looked_up(&recipe.rules, version);
        }
        found.into_iter().all(|is_at_hand| is_at_hand)
    }
}

/// Whether all that this version needs, whatever its variants, can be had with no recipe's URL.
pub(super) fn is_at_hand(
    recipe: &Recipe,
    version: &Version,
    sources: &Sources,
    report: Report<'_>,
) -> bool {
    let always = |when: &Spec| {
        let rest = Spec {
            versions: VersionSet::any(),
            ..when.clone()
        };
        when.versions.contains(version) && rest.is_empty()
    };
    let main = recipe.source(version).filter(|it| **it != Fetch::Nothing);
    // If no version could be fetched from anywhere, the attempt says why, with the recipe's line.
    let is_broken =
        |rule: &VersionRule| matches!(recipe.source(&rule.version), Some(Fetch::Unsupported(_)));
    if recipe.editable && recipe.rules.versions.iter().all(is_broken) {
        return true;
    }
    let main = main.filter(|_| super::folder::named_by(recipe, version).is_none());
    let main = main.map(|fetch| Source::new(recipe, version, fetch.clone()));
    let resources = recipe.resources.iter().filter(|it| always(&it.when));
    let resources = resources.map(|resource| Source::of_resource(recipe, version, resource));
    let patches = recipe.patches.iter().filter(|patch| always(&patch.when));
    let patches = patches.filter_map(|patch| match &patch.source {
        PatchSource::Download(archive) => Some(Source::of_patch(
            &recipe.rules.name,
            version.as_str(),
            archive,
        )),
        _ => None,
    });
    let mut needed = main.into_iter().chain(resources).chain(patches);
    needed.all(|source| sources.is_available(&source, report))
}
