//! Recipe fingerprints: how a later solve tells that a recipe was edited since a build.
//!
//! The hash cannot tell, since it needs the whole graph and the base that built it. A fingerprint
//! needs only the node. It changes more readily than the hash, which is harmless: a solve that cannot
//! reuse a build arrives at the same hash, and finds it installed.

use hstore_loader::Recipe;
use hstore_spec::Node;
use hstore_store::format::{Encoder, Foreign};

use super::{Planning, Result, inputs::describe};

/// Ends the fingerprint of a build from a local source, or with a file that the request named.
pub(super) const PERSONAL: &str = ".personal";

impl Planning<'_> {
    /// The fingerprint that a build of `node` would have today. It starts with the recipe's own.
    pub(super) fn fingerprint(&self, recipe: &Recipe, node: &Node) -> String {
        let mut encoder = Encoder::new("hstore edition 1");
        encoder
            .bytes(&node.namespace)
            .bytes(&node.name)
            .bytes(node.version.as_str());
        encoder.list(&self.added_dependencies(&node.name), |encoder, added| {
            encoder.strings([
                added.spec.to_string(),
                added.when.to_string(),
                added.types.to_string(),
            ])
        });
        // A folder that cannot be read matches no build, and is reported when it is to be built.
        let local = self.local_source(recipe, node).ok().flatten();
        encoder.bytes(local.map_or_else(
            || describe(&recipe.source_of(node)),
            |local| local.digest().into(),
        ));
        let is_personal = self.request.local_sources.contains_key(&node.name)
            || self.files.contains_key(&node.name);
        let rest = encoder.finish().to_string();
        format!(
            "{}.{rest:.32}{}",
            recipe.fingerprint(),
            if is_personal { PERSONAL } else { "" }
        )
    }

    /// Whether a build of `node` with this fingerprint came from another state of its recipe.
    pub(super) fn has_older_recipe(&self, node: &Node, fingerprint: &str) -> Result<bool> {
        if fingerprint.ends_with(PERSONAL) || Foreign::from_fingerprint(fingerprint).is_some() {
            return Ok(false);
        }
        let recipe = self.find_recipe(node)?;
        Ok(recipe.is_some_and(|recipe| self.fingerprint(&recipe, node) != fingerprint))
    }
}
