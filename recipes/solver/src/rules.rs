//! What a recipe's directives say about solving.

use hstore_spec::{DepTypes, LANGUAGES, Name, Spec, Value, Version};
use serde::{Deserialize, Serialize};

/// The directives of one package, inherited ones first. Every `when` is a spec with no name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    /// The package.
    pub name: Name,
    /// The repository that the recipe is in.
    pub namespace: Name,
    /// The files that [`Origin`]s point into. The first is the recipe.
    pub files: Vec<String>,
    /// The class's `tags`.
    pub tags: Vec<Name>,
    /// The versions, newest first.
    pub versions: Vec<VersionRule>,
    /// The variants. Of several with one name, the last whose condition holds is the one in force.
    pub variants: Vec<VariantRule>,
    /// The dependencies.
    pub dependencies: Vec<DependencyRule>,
    /// The virtuals.
    pub provides: Vec<ProvidesRule>,
    /// The conflicts.
    pub conflicts: Vec<ConflictRule>,
    /// The requirements.
    pub requirements: Vec<RequirementRule>,
}

impl Rules {
    /// Whether the package can compile some language.
    pub fn is_compiler(&self) -> bool {
        let mut provided = self.provides.iter().flat_map(|rule| &rule.virtuals);
        provided.any(|spec| {
            spec.name
                .as_deref()
                .is_some_and(|name| LANGUAGES.contains(&name))
        })
    }

    /// `file:line`, or the file alone for what a setting added.
    pub fn place(&self, origin: Origin) -> Option<String> {
        let file = self.files.get(usize::from(origin.file))?;
        Some(if origin.line == 0 {
            file.clone()
        } else {
            format!("{file}:{}", origin.line)
        })
    }
}

/// Where a directive stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// A position in [`Rules::files`].
    pub file: u16,
    /// The line, counted from 1.
    pub line: u32,
}

/// A `version` directive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VersionRule {
    /// The version.
    pub version: Version,
    /// Whether it is chosen over newer ones.
    pub preferred: bool,
    /// Whether it is refused unless the user allows it.
    pub deprecated: bool,
    /// Where it is declared.
    pub origin: Origin,
}

/// A `variant` directive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VariantRule {
    /// The variant.
    pub name: Name,
    /// When the package has it.
    pub when: Spec,
    /// The default, whose form also says whether the variant is boolean, single or multi-valued.
    pub default: Value,
    /// The listed values, in the recipe's order. A boolean variant has none.
    pub values: Vec<ValueRule>,
    /// Whether values that are not listed may be valid too.
    pub open: bool,
    /// If there are any, all of a node's values must come from one of these sets.
    pub disjoint_sets: Vec<Vec<Name>>,
    /// Whether it keeps its default unless a spec sets it.
    pub sticky: bool,
    /// Where it is declared.
    pub origin: Origin,
}

/// One value that a variant lists.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ValueRule {
    /// The value.
    pub value: Name,
    /// What must hold for it to be chosen.
    pub when: Spec,
}

/// A `depends_on` or `extends` directive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DependencyRule {
    /// The package or virtual, and what is asked of it.
    pub spec: Spec,
    /// When it is needed.
    pub when: Spec,
    /// How it is needed.
    pub types: DepTypes,
    /// Whether the package is an extension of it.
    pub extends: bool,
    /// Whether hstore assumed it for a recipe that declares no language. Such a dependency is left
    /// out when no compiler provides the language.
    pub assumed: bool,
    /// Where it is declared.
    pub origin: Origin,
}

/// A `provides` directive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProvidesRule {
    /// The virtuals and their versions. A dependent takes those that it needs all from here, or none.
    pub virtuals: Vec<Spec>,
    /// When they are provided.
    pub when: Spec,
    /// Where it is declared.
    pub origin: Origin,
}

/// A `conflicts` directive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ConflictRule {
    /// What is forbidden.
    pub spec: Spec,
    /// When it is forbidden.
    pub when: Spec,
    /// The recipe's reason.
    pub message: Option<String>,
    /// Where it is declared.
    pub origin: Origin,
}

/// A `requires` directive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RequirementRule {
    /// What is required.
    pub requirement: Requirement,
    /// Where it is declared.
    pub origin: Origin,
}

/// Alternatives of which one must hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Requirement {
    /// The alternatives, best first.
    pub alternatives: Vec<Spec>,
    /// `one_of`, where no second alternative may hold, and not `any_of`.
    pub exactly_one: bool,
    /// When it applies.
    pub when: Spec,
    /// The reason, for a refusal.
    pub message: Option<String>,
}
