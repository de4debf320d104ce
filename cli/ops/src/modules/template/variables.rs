//! The variables of a template, under the names that Spack gives them.

use std::collections::BTreeSet;
use std::path::Path;

use hstore_spec::EnvOp;
use minijinja::Value;

use super::spec::SpecValue;
use super::{Templates, Variables, text};
use crate::modules::syntax::{Module, Opening};
use crate::modules::tree::system_manual;

impl Templates {
    /// The variables for the module of the package at `position`, which `provides` some levels.
    pub(crate) fn variables(
        &self,
        module: &Module,
        position: usize,
        provides: Vec<String>,
        root: &Path,
    ) -> Variables {
        let spec = SpecValue::new(&self.stack, position);
        let (node, package) = (spec.subject().node(), spec.package());
        let texts = |items: &[String]| Value::from_iter(items.iter().map(text));
        let summary = module
            .description
            .clone()
            .unwrap_or_else(|| node.to_string());
        let manual = system_manual();
        let changes = module
            .environment
            .iter()
            .filter(|change| **change != manual);
        let mut variables = Variables::from([
            ("spec", spec.value()),
            ("timestamp", text(&package.installed)),
            ("category", "spack".into()),
            ("tags", texts(&package.tags)),
            ("verbose", false.into()),
            ("short_description", text(summary)),
            (
                "long_description",
                module.description.as_ref().map(text).into(),
            ),
            ("configure_options", ().into()),
            ("autoload", texts(&module.loads)),
            ("prerequisites", texts(&module.prerequisites)),
            ("conflicts", texts(&module.conflicts)),
            (
                "environment_modifications",
                changes.filter_map(modification).collect(),
            ),
            (
                "has_manpath_modifications",
                module.environment.contains(&manual).into(),
            ),
            ("name_part", text(&node.name)),
            (
                "version_part",
                text(format!("{}-{}", node.version, spec.hash(7))),
            ),
            (
                "has_modulepath_modifications",
                (!provides.is_empty()).into(),
            ),
            (
                "provides",
                Value::from_pairs(provides.into_iter().map(|family| (family, spec.value()))),
            ),
        ]);
        variables.extend(levels(module, root));
        variables
    }
}

/// The folders that a module opens. A conditional one comes as two pieces of code.
fn levels(module: &Module, root: &Path) -> Variables {
    let syntax = module.listing.language.syntax();
    let folder = |opening: &Opening| root.join(&opening.folder).display().to_string();
    let opens = module.listing.opens.iter();
    let (always, conditional): (Vec<_>, Vec<_>) =
        opens.partition(|opening| opening.when.is_empty());
    let code = |opening: &&Opening| {
        Value::from_iter([
            syntax.condition(&opening.when),
            syntax.quote(&folder(opening)),
        ])
    };
    let tested = conditional.iter().flat_map(|opening| &opening.when);
    let missing: BTreeSet<_> = tested
        .map(|(variable, _)| variable.trim_start_matches("HSTORE_LOADED_").to_lowercase())
        .collect();
    Variables::from([
        (
            "unlocked_paths",
            always
                .into_iter()
                .map(|opening| text(folder(opening)))
                .collect(),
        ),
        (
            "has_conditional_modifications",
            (!conditional.is_empty()).into(),
        ),
        (
            "conditionally_unlocked_paths",
            conditional.iter().map(code).collect(),
        ),
        ("missing", missing.into_iter().collect()),
    ])
}

/// A change as the name of Spack's class for it, and its fields.
fn modification(change: &EnvOp) -> Option<Value> {
    let (class, value, separator) = match change {
        EnvOp::Set { value, .. } => ("SetEnv", value.as_str(), ":"),
        EnvOp::Unset { .. } => ("UnsetEnv", "", ":"),
        EnvOp::Prepend {
            value, separator, ..
        } => ("PrependPath", value.as_str(), separator.as_str()),
        EnvOp::Append {
            value, separator, ..
        } => ("AppendPath", value.as_str(), separator.as_str()),
        EnvOp::Remove {
            value, separator, ..
        } => ("RemovePath", value.as_str(), separator.as_str()),
        EnvOp::Dedupe { .. } => return None,
    };
    let fields = [
        ("name", change.name()),
        ("value", value),
        ("separator", separator),
    ];
    let fields = Value::from_pairs(fields.map(|(key, field)| (key, text(field))));
    Some(Value::from_iter([class.into(), fields]))
}
