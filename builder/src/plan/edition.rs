//! Editions: how a later solve tells that a recipe was edited since a build.
//!
//! The hash cannot tell, since it needs the whole graph and the base that built it. An edition needs
//! only the node. It changes more readily than the hash, which is harmless: a solve that cannot
//! reuse a build arrives at the same hash, and finds it installed.

use hstore_loader::Recipe;
use hstore_spec::Node;
use hstore_store::format::Encoder;

use super::{Planner, Result, inputs::describe};

/// Ends the edition of a build that holds something of the user's own.
pub(super) const PERSONAL: &str = ".personal";

impl Planner {
    /// The edition that a build of `node` would have today. It starts with the recipe's own.
    pub(super) fn edition(&self, recipe: &Recipe, node: &Node) -> String {
        let mut encoder = Encoder::new("hstore edition 1");
        encoder
            .bytes(&node.namespace)
            .bytes(&node.name)
            .bytes(node.version.as_str());
        let added = self
            .world
            .packages
            .dependencies
            .get(&node.name)
            .map_or(&[][..], Vec::as_slice);
        encoder.list(added, |encoder, added| {
            encoder.strings([
                added.spec.to_string(),
                added.when.to_string(),
                added.types.to_string(),
            ])
        });
        let local = self.options.local_sources.get(&node.name);
        encoder.bytes(local.map_or_else(
            || describe(&recipe.source_of(node)),
            |local| local.digest().into(),
        ));
        let is_personal = local.is_some() || self.files.contains_key(&node.name);
        let rest = encoder.finish().to_string();
        format!(
            "{}.{rest:.32}{}",
            recipe.edition(),
            if is_personal { PERSONAL } else { "" }
        )
    }

    /// Whether a build of `node` with this edition came from another state of its recipe.
    pub(super) fn has_older_recipe(&self, node: &Node, edition: &str) -> Result<bool> {
        let recipe = self
            .find_recipe(node)?
            .filter(|_| !edition.ends_with(PERSONAL));
        Ok(recipe.is_some_and(|recipe| self.edition(&recipe, node) != edition))
    }
}
