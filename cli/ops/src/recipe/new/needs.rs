//! From the names in build files to those of recipes.

use hstore_author::survey::{Kind, Need};
use hstore_author::{Dependency, Draft, names};
use hstore_builder::build::MissingRequirement;
use hstore_diagnostic::{Diagnostic, diagnostic};
use hstore_loader::Recipes;
use hstore_spec::{DepTypes, Spec};

/// Gives `draft` a dependency for each need that a recipe meets, and returns warnings about the rest.
pub(super) fn declare(recipes: &Recipes, needs: &[Need], draft: &mut Draft) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for need in needs {
        let Some(package) = package_for(recipes, need) else {
            if need.is_required && !draft.unknown.contains(&need.name) {
                draft.unknown.push(need.name.clone());
            }
            continue;
        };
        // A virtual's versions are those of a standard, which build files do not mean.
        let rules = recipes.rules(&package).ok().flatten();
        let spec = format!("{package}{}", need.versions).parse::<Spec>().ok();
        let is_met = rules.as_ref().zip(spec).map(|(rules, spec)| {
            rules
                .versions
                .iter()
                .any(|rule| spec.versions.contains(&rule.version))
        });
        if is_met == Some(false) && need.is_required && !need.versions.is_empty() {
            warnings.push(diagnostic!(
                "the source asks for {package}{}, which its recipe does not have, so any version is taken",
                need.versions,
                hint = "`hstore recipe checksum {package}` adds versions"
            ));
        }
        draft.add(Dependency {
            versions: if is_met == Some(true) {
                need.versions.clone()
            } else {
                String::new()
            },
            types: if package == "cuda" {
                DepTypes::BUILD | DepTypes::LINK
            } else {
                need.types
            },
            package,
            when: need.when.clone(),
            is_required: need.is_required,
        });
    }
    if !draft.unknown.is_empty() {
        let step = match super::has_spacks(recipes) {
            false => "`hstore repo add spack` adds many more",
            true => {
                "`hstore search` may find one under another name, and `hstore recipe new` writes one"
            }
        };
        warnings.push(diagnostic!(
            "no recipe is known for `{}`",
            draft.unknown.join("`, `"),
            hint = "{step}"
        ));
    }
    warnings
}

fn package_for(recipes: &Recipes, need: &Need) -> Option<String> {
    let name = need.name.clone();
    let requirement = match need.kind {
        Kind::Package => MissingRequirement::Package(name),
        Kind::Library => MissingRequirement::Library(name),
        Kind::Header => MissingRequirement::Header(name),
        Kind::Tool => MissingRequirement::Tool(name),
        Kind::Recipe => return Some(name).filter(|name| recipes.knows(name)),
        Kind::Python => {
            let name = names::package(&name);
            let plain = name.strip_prefix("python-").unwrap_or(&name);
            let guesses = [format!("py-{name}"), format!("py-{plain}")].into_iter();
            // PyPI's copies of these programs have recipes under their own names.
            let program = matches!(&*name, "cmake" | "meson" | "ninja").then(|| name.clone());
            return program
                .into_iter()
                .chain(guesses)
                .find(|guess| recipes.knows(guess));
        }
    };
    let package = requirement.likely_packages(recipes).into_iter().next()?;
    // Any provider of zlib's interface will do, and one graph can link only one.
    let is_zlib = package == "zlib" && recipes.knows("zlib-api");
    Some(if is_zlib {
        "zlib-api".into()
    } else {
        package.into()
    })
}
