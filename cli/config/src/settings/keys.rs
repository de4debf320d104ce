//! The settings that exist.

use hstore_diagnostic::{Result, diagnostic};
use hstore_spec::suggest;
use toml::Value;

/// The form of a setting's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `true` or `false`.
    Switch,
    /// A positive whole number.
    Count,
    /// Any text.
    Text,
    /// Text in which `~` is the user's home. In a file, a relative path starts beside that file.
    Path,
    /// One text, or a list of them.
    Texts,
    /// Keys with values, which merge across layers.
    Table,
}

/// A top-level setting. Each one that is not a table also has a variable, `HSTORE_` and its name.
pub struct Key {
    /// Its key in a file.
    pub name: &'static str,
    /// The form of its value.
    pub kind: Kind,
    /// A project's file comes from strangers, so it may not decide whom hstore trusts, how builds
    /// are confined, what is run outside the sandbox or where files are written.
    pub in_projects: bool,
}

const fn key(name: &'static str, kind: Kind, in_projects: bool) -> Key {
    Key {
        name,
        kind,
        in_projects,
    }
}

/// Every top-level setting, in the order of their names.
pub const KEYS: &[Key] = &[
    key("allow_deprecated", Kind::Switch, true),
    key("apt", Kind::Switch, false),
    key("auto_sync", Kind::Switch, true),
    key("base_dir", Kind::Path, false),
    key("build_dir", Kind::Path, false),
    key("build_stage", Kind::Texts, false),
    key("ca_file", Kind::Path, false),
    key("caches", Kind::Table, false),
    key("executor", Kind::Text, false),
    key("flush", Kind::Switch, false),
    key("host", Kind::Table, false),
    key("jobs", Kind::Count, true),
    key("keep_build_tools", Kind::Switch, false),
    key("license_dir", Kind::Path, false),
    key("mark_prompt", Kind::Switch, false),
    key("mirrors", Kind::Table, true),
    key("mirrors_only", Kind::Switch, true),
    key("modules", Kind::Table, true),
    key("network_timeout", Kind::Count, false),
    key("notes_days", Kind::Count, false),
    key("notes_dir", Kind::Path, false),
    key("offline", Kind::Switch, true),
    key("packages", Kind::Table, true),
    key("public_mirror", Kind::Text, false),
    key("python", Kind::Text, false),
    key("repos", Kind::Table, true),
    key("sandbox", Kind::Text, false),
    key("slurm", Kind::Table, false),
    key("target", Kind::Text, true),
    key("upstreams", Kind::Table, false),
];

impl Key {
    /// The setting of this name, or an error that suggests one.
    pub fn find(name: &str) -> Result<&'static Self> {
        KEYS.iter().find(|key| key.name == name).ok_or_else(|| {
            let names = KEYS.iter().map(|key| key.name);
            match suggest::nearest(name, names.clone()) {
                Some(near) => diagnostic!(
                    "there is no setting `{name}`",
                    hint = "did you mean `{near}`?"
                )
                .into(),
                None => diagnostic!(
                    "there is no setting `{name}`",
                    hint = "the settings are {}",
                    names.collect::<Vec<_>>().join(", ")
                )
                .into(),
            }
        })
    }

    pub(super) fn variable(&self) -> String {
        format!("HSTORE_{}", self.name.to_uppercase())
    }

    /// Reads a value from a variable or the command line.
    pub fn parse(&self, text: &str) -> Result<Value> {
        let value = match (self.kind, text.trim().to_lowercase().as_str()) {
            (Kind::Switch, "1" | "true" | "yes" | "on") => Value::Boolean(true),
            (Kind::Switch, "0" | "false" | "no" | "off") => Value::Boolean(false),
            (Kind::Count, count) => count.parse().map_or_else(|_| text.into(), Value::Integer),
            (Kind::Texts, list) if list.starts_with('[') => {
                text.parse().unwrap_or_else(|_| text.into())
            }
            _ => text.into(),
        };
        self.check(&value).map(|()| value)
    }

    pub(super) fn check(&self, value: &Value) -> Result<()> {
        let expected = match (self.kind, value) {
            (Kind::Switch, Value::Boolean(_))
            | (Kind::Count, Value::Integer(1..=65536))
            | (Kind::Text | Kind::Texts | Kind::Path, Value::String(_))
            | (Kind::Table, Value::Table(_)) => return Ok(()),
            (Kind::Texts, Value::Array(items)) if items.iter().all(Value::is_str) => return Ok(()),
            (Kind::Texts, _) => "text between quotes, or a list of such",
            (Kind::Switch, _) => "true or false",
            (Kind::Count, _) => "a whole number from 1 to 65536",
            (Kind::Text | Kind::Path, _) => "text between quotes",
            (Kind::Table, _) => "a table",
        };
        Err(diagnostic!("`{}` must be {expected}, not {value}", self.name).into())
    }
}
