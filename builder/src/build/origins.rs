//! What an entry notes of its making, for a bill of materials.

use hstore_loader::{Fetch, PatchSource};
use hstore_spec::Graph;
use hstore_store::format::{Ingredient, IngredientKind, Origins};

use crate::plan::{Code, Inputs};
use crate::source::locked::{Lock, Locked};

/// The origins of the root of `graph`. They name no local path, so they are the same in every home.
pub(super) fn origins(graph: &Graph, inputs: &Inputs, locked: &Locked) -> Origins {
    let (recipe, name) = (&inputs.recipe, &graph[0].node.name);
    let mut ingredients = Vec::from_iter(inputs.source.as_ref().map(|code| match code {
        Code::Remote(source) => fetched(IngredientKind::Source, name, &source.fetch),
        Code::Local(_) => Ingredient::new(IngredientKind::Source, name),
    }));
    for (number, (resource, source)) in (1..).zip(&inputs.resources) {
        let name = match resource.name.as_str() {
            "" => format!("{name} resource {number}"),
            given => given.to_owned(),
        };
        ingredients.push(fetched(IngredientKind::Resource, &name, &source.fetch));
    }
    for (_, patch) in &inputs.patches {
        let mut item = Ingredient::new(IngredientKind::Patch, "");
        let place = match &patch.source {
            PatchSource::File(path) | PatchSource::Missing(path) => path.display().to_string(),
            PatchSource::Download(archive) => archive.urls.first().cloned().unwrap_or_default(),
        };
        item.set_url(&place);
        let place = item.url.as_deref().unwrap_or(&place);
        item.name = place.rsplit('/').next().unwrap_or(place).to_owned();
        item.checksum = Some(patch.sha256.clone());
        ingredients.push(item);
    }
    let mut packages = Vec::from_iter(locked.locks.iter().flat_map(Lock::ingredients));
    packages.sort();
    packages.dedup();
    ingredients.extend(packages);

    let mut licenses = Vec::new();
    for (license, when) in &recipe.license_rules {
        if graph.satisfies(0, when) && !licenses.contains(license) {
            licenses.push(license.clone());
        }
    }
    Origins {
        format: Origins::FORMAT,
        licenses,
        homepage: recipe.about.homepage.clone(),
        ingredients,
    }
}

fn fetched(kind: IngredientKind, name: &str, fetch: &Fetch) -> Ingredient {
    let mut item = Ingredient::new(kind, name);
    match fetch {
        Fetch::Archive(archive) => {
            item.set_url(archive.urls.first().map_or("", String::as_str));
            item.checksum = archive.checksum.as_ref().map(ToString::to_string);
        }
        Fetch::Git(git) => {
            item.set_url(&git.url);
            item.commit.clone_from(&git.commit);
        }
        Fetch::Nothing | Fetch::Unsupported(_) => {}
    }
    item
}
