//! `permissions`: who may read a package.

use std::collections::BTreeMap;

use hstore_spec::Name;

use crate::document::Value;
use crate::error::Result;
use crate::ignored::IgnoredKeys;

/// What the `permissions` of each package, and of `all`, say.
#[derive(Debug, Clone, Default)]
pub struct Permissions(BTreeMap<Name, Rule>);

/// Who may read a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers<'a> {
    /// Everybody who may enter the home.
    World,
    /// Whoever built it, and the group with this name or number, or else the home's.
    Group(Option<&'a str>),
    /// Whoever built it.
    User,
}

#[derive(Debug, Clone, Default)]
struct Rule {
    read: Option<Level>,
    group: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    User,
    Group,
    World,
}

impl Permissions {
    /// Who may read a package, if the settings say. Each key of its own outranks that of `all`.
    pub fn readers(&self, package: &str) -> Option<Readers<'_>> {
        let rules = || {
            [package, "all"]
                .into_iter()
                .filter_map(|name| self.0.get(name))
        };
        Some(match rules().find_map(|rule| rule.read)? {
            Level::World => Readers::World,
            Level::Group => Readers::Group(rules().find_map(|rule| rule.group.as_deref())),
            Level::User => Readers::User,
        })
    }

    /// Whether a package has a `read` of its own.
    pub fn singles_out(&self, package: &str) -> bool {
        self.0.get(package).is_some_and(|rule| rule.read.is_some())
    }

    /// The packages that have any key, and `all` if that has.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(Name::as_str)
    }

    /// Adds those of another group of roots. One entry may serve both, so the stricter stands.
    pub(super) fn join(&mut self, other: &Self) {
        for (name, theirs) in &other.0 {
            let ours = self.0.entry(name.clone()).or_default();
            ours.read = ours.read.into_iter().chain(theirs.read).min();
            ours.group = ours.group.take().or_else(|| theirs.group.clone());
        }
    }

    pub(super) fn read(
        &mut self,
        package: &Name,
        value: &Value,
        ignored_keys: &mut IgnoredKeys,
    ) -> Result<()> {
        let mut fields = value.fields()?;
        let read = fields.read("read", level)?;
        let group = fields.read("group", Value::string)?;
        let write = fields.read("write", level)?;
        fields.finish("`read`, `write` and `group`")?;
        if write > read.or(Some(Level::World)) {
            return Err(value.error("`write` lets in more users than `read` does"));
        }
        // Nobody may write to an entry. A group shares a home by the mode of that.
        if write > Some(Level::User) {
            ignored_keys.ignore(format_args!("packages.{package}.permissions.write"));
        }
        self.0.insert(package.clone(), Rule { read, group });
        Ok(())
    }
}

fn level(value: &Value) -> Result<Level> {
    match value.text()? {
        "user" => Ok(Level::User),
        "group" => Ok(Level::Group),
        "world" => Ok(Level::World),
        _ => Err(value.expected("`user`, `group` or `world`")),
    }
}
