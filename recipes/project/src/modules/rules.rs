//! The rules, each under a spec, that add to the modules of the packages which match it.

use hstore_spec::{EnvOp, Spec};

use crate::document::{Entry, Fields, Merge, Value};
use crate::environment;
use crate::error::{Position, Result};
use crate::ignored::IgnoredKeys;
use crate::pattern::{Pattern, Subject};

/// Which dependencies' modules are loaded along with a module.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Autoload {
    /// No others.
    #[default]
    None,
    /// Those of its direct run dependencies.
    Run,
    /// Those of its direct link and run dependencies.
    Direct,
    /// Those of all that it needs to run.
    All,
}

/// What the settings put in one package's module.
#[derive(Debug, Default)]
pub struct Content {
    /// The dependencies whose modules it loads.
    pub autoload: Autoload,
    /// The dependencies whose modules must be loaded before it.
    pub prerequisites: Autoload,
    /// Other modules that it loads.
    pub load: Vec<String>,
    /// Modules that it cannot be loaded with.
    pub conflicts: Vec<String>,
    /// What is added to its name, sorted.
    pub suffixes: Vec<String>,
    /// Further changes to variables.
    pub environment: Vec<EnvOp>,
    /// Variables that it leaves alone.
    pub excluded_variables: Vec<String>,
    /// The name of the template that its file is made from.
    pub template: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) struct Rule {
    when: Spec,
    /// Whether it drops what earlier rules added.
    replaces: bool,
    autoload: Option<Autoload>,
    prerequisites: Option<Autoload>,
    load: Vec<String>,
    conflicts: Vec<Pattern>,
    suffixes: Vec<(Spec, Pattern)>,
    environment: Vec<(EnvOp, Position)>,
    excluded_variables: Vec<String>,
    template: Option<String>,
}

/// Reads the keys that remain of a system's settings. `all` comes first, wherever it is written.
pub(super) fn read(
    parent: &str,
    fields: Fields<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<Rule>> {
    let mut entries: Vec<_> = fields.rest().collect();
    entries.sort_by_key(|entry| entry.key != "all");
    let mut rules = Vec::new();
    for entry in entries {
        let key = format!("{parent}.{}", entry.key);
        if entry.key == "filter_hierarchy_specs" || entry.value.entries().is_err() {
            ignored_keys.ignore(key);
        } else {
            rules.push(rule(entry, &key, ignored_keys)?);
        }
    }
    Ok(rules)
}

fn rule(entry: &Entry, key: &str, ignored_keys: &mut IgnoredKeys) -> Result<Rule> {
    let mut fields = entry.value.fields()?;
    let pattern = |value: &Value| Ok(Pattern::new(value.text()?, &value.place));
    let suffix = |entry: &Entry| Ok((entry.key_spec()?, pattern(&entry.value)?));
    let changes = fields
        .read("environment", environment::read)?
        .unwrap_or_default();
    // The filter's one key has had three names.
    let filtered = fields
        .map("filter")?
        .iter()
        .flat_map(|filter| filter.value.items());
    let rule = Rule {
        when: if entry.key == "all" {
            Spec::default()
        } else {
            entry.key_spec()?
        },
        replaces: entry.merge == Merge::Replace && entry.key != "all",
        autoload: fields.read("autoload", autoload)?,
        prerequisites: fields.read("prerequisites", autoload)?,
        load: fields.list("load", Value::string)?,
        conflicts: fields.list("conflict", pattern)?,
        suffixes: fields
            .map("suffixes")?
            .iter()
            .map(suffix)
            .collect::<Result<_>>()?,
        environment: changes
            .into_iter()
            .map(|(change, value)| (change, value.place.clone()))
            .collect(),
        excluded_variables: filtered.map(Value::string).collect::<Result<_>>()?,
        template: fields.read("template", Value::string)?,
    };
    ignored_keys.ignore_rest(key, fields);
    Ok(rule)
}

fn autoload(value: &Value) -> Result<Autoload> {
    match value.text()? {
        "none" => Ok(Autoload::None),
        "run" => Ok(Autoload::Run),
        "direct" => Ok(Autoload::Direct),
        "all" => Ok(Autoload::All),
        _ => Err(value.expected("`none`, `run`, `direct` or `all`")),
    }
}

pub(super) fn content(rules: &[Rule], subject: Subject<'_>) -> Result<Content> {
    let mut content = Content::default();
    for rule in rules.iter().filter(|rule| subject.satisfies(&rule.when)) {
        if rule.replaces {
            content = Content::default();
        }
        rule.add_to(&mut content, subject)?;
    }
    content.suffixes.sort();
    content.suffixes.dedup();
    Ok(content)
}

impl Rule {
    fn add_to(&self, content: &mut Content, subject: Subject<'_>) -> Result<()> {
        content.autoload = self.autoload.unwrap_or(content.autoload);
        content.prerequisites = self.prerequisites.unwrap_or(content.prerequisites);
        content.template = self.template.clone().or(content.template.take());
        content.load.extend_from_slice(&self.load);
        content
            .excluded_variables
            .extend_from_slice(&self.excluded_variables);
        for conflict in &self.conflicts {
            content.conflicts.push(conflict.name(subject)?);
        }
        for (when, suffix) in &self.suffixes {
            if subject.satisfies(when)
                || when
                    .name
                    .as_deref()
                    .and_then(|name| subject.runtime_dependency(name))
                    .is_some_and(|dependency| dependency.satisfies(when))
            {
                content.suffixes.push(suffix.name(subject)?);
            }
        }
        for (change, place) in &self.environment {
            let mut change = change.clone();
            let (EnvOp::Set { name, .. }
            | EnvOp::Unset { name }
            | EnvOp::Prepend { name, .. }
            | EnvOp::Append { name, .. }
            | EnvOp::Remove { name, .. }
            | EnvOp::Dedupe { name, .. }) = &mut change;
            *name = Pattern::new(name, place).variable(subject)?;
            if let Some(value) = change.value_mut() {
                *value = Pattern::new(value, place).value(subject)?;
            }
            content.environment.push(change);
        }
        Ok(())
    }
}
