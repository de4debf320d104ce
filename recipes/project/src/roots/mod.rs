//! The roots of a project, in the groups that are solved one after another.

mod lists;

use std::sync::Arc;

use hstore_spec::Spec;

use self::lists::Lists;
use crate::concrete::IncludedLock;
use crate::document::{Fields, Value};
use crate::error::{Position, Result};
use crate::ignored::IgnoredKeys;
use crate::interpolation::Scope;
use crate::packages::Packages;
use crate::solving::Solving;
use crate::specs::Toolchains;

/// The group of the roots that are in no other.
const DEFAULT_GROUP: &str = "default";

/// A package that the project asks for.
#[derive(Debug, Clone)]
pub struct RootSpec {
    /// The request, with its toolchains written out.
    pub spec: Spec,
    /// Where its package is named.
    pub place: Position,
}

/// Roots that are solved with the same settings.
#[derive(Debug, Clone)]
pub struct Group {
    /// Its name, which is `default` for roots in no group.
    pub name: String,
    /// The groups whose builds it may use.
    pub needs: Vec<String>,
    /// The roots, in the order written.
    pub roots: Vec<RootSpec>,
    /// How they are solved.
    pub solving: Solving,
    /// What is asked of packages, with the group's `override` on top.
    pub packages: Packages,
    /// The lock that its roots come from, if it is one of `include_concrete`.
    pub included: Option<Arc<IncludedLock>>,
}

/// A group as it is written.
struct Written<'a> {
    name: &'a str,
    place: &'a Position,
    needs: Vec<&'a Value>,
    items: Vec<&'a Value>,
    overrides: Option<&'a Value>,
}

/// Reads the groups, each after those that it needs. There is always at least one.
///
/// `sections` is what remains unread of `whole`.
pub(crate) fn read(
    whole: &Value,
    sections: &mut Fields<'_>,
    scope: Scope<'_>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<Group>> {
    let mut lists = Lists::new(sections.take("definitions"), scope)?;
    let items = ["roots", "specs"]
        .into_iter()
        .filter_map(|key| sections.take(key))
        .flat_map(Value::items);
    let written = in_order(gather(&whole.place, items.collect(), ignored_keys)?)?;
    let common = Settings::read(sections, scope, ignored_keys)?;

    let mut groups = Vec::new();
    for group in written {
        let own = group
            .overrides
            .map(|overrides| Settings::overridden(whole, overrides, scope, ignored_keys))
            .transpose()?;
        let settings = own.as_ref().unwrap_or(&common);
        let roots = lists.expand_all(group.items)?.into_iter().map(|root| {
            if root.spec.name.is_none() && root.spec.hash.is_none() {
                return Err(root
                    .place
                    .error(format_args!("the root `{}` names no package", root.spec)));
            }
            Ok(RootSpec {
                spec: settings.toolchains.expand(root.spec, &root.place)?,
                ..root
            })
        });
        groups.push(Group {
            name: group.name.to_owned(),
            needs: group
                .needs
                .into_iter()
                .map(Value::string)
                .collect::<Result<_>>()?,
            roots: roots.collect::<Result<_>>()?,
            solving: settings.solving.clone(),
            packages: settings.packages.clone(),
            included: None,
        });
    }
    Ok(groups)
}

/// The sections that a group may override.
struct Settings {
    toolchains: Toolchains,
    solving: Solving,
    packages: Packages,
}

impl Settings {
    fn read(
        sections: &mut Fields<'_>,
        scope: Scope<'_>,
        ignored_keys: &mut IgnoredKeys,
    ) -> Result<Self> {
        let toolchains = Toolchains::read(sections.map("toolchains")?)?;
        let solving = Solving::read(sections, ignored_keys)?;
        let (packages, compilers) = (sections.take("packages"), sections.take("compilers"));
        let packages = Packages::read(packages, compilers, &toolchains, scope, ignored_keys)?;
        Ok(Self {
            toolchains,
            solving,
            packages,
        })
    }

    fn overridden(
        whole: &Value,
        overrides: &Value,
        scope: Scope<'_>,
        ignored_keys: &mut IgnoredKeys,
    ) -> Result<Self> {
        let merged = overrides.clone().over(whole.clone());
        let mut sections = merged.fields()?;
        let settings = Self::read(&mut sections, scope, ignored_keys)?;
        let overridden = overrides
            .get("packages")
            .and_then(|packages| packages.entries().ok());
        for package in overridden.unwrap_or_default() {
            if let Some(attributes) = package.value.get("package_attributes") {
                let hint = "set them for the whole project, or make the group a project of its own";
                ignored_keys.refuse(
                    &attributes.place,
                    "overriding `package_attributes` for a group",
                    hint,
                );
            }
        }
        for entry in sections
            .rest()
            .filter(|entry| overrides.get(&entry.key).is_some())
        {
            if ["repos", "develop", "definitions", "include"].contains(&entry.key.as_str()) {
                let hint = "set it for the whole project, or make the group a project of its own";
                ignored_keys.refuse(
                    &entry.place,
                    format_args!("overriding `{}` for a group", entry.key),
                    hint,
                );
            } else {
                ignored_keys.ignore(format_args!("override.{}", entry.key));
            }
        }
        Ok(settings)
    }
}

fn gather<'a>(
    place: &'a Position,
    items: Vec<&'a Value>,
    ignored_keys: &mut IgnoredKeys,
) -> Result<Vec<Written<'a>>> {
    let (named, loose): (Vec<_>, Vec<_>) = items
        .into_iter()
        .partition(|item| item.get("group").is_some());
    let mut groups = Vec::new();
    if !loose.is_empty() || named.is_empty() {
        groups.push(Written {
            name: DEFAULT_GROUP,
            place,
            needs: Vec::new(),
            items: loose,
            overrides: None,
        });
    }
    for item in named {
        let mut fields = item.fields()?;
        let name = fields.require("group")?.text()?;
        if let Some(first) = groups.iter().find(|group| group.name == name) {
            return Err(item.error(format_args!(
                "there is a group `{name}` already, at {}",
                first.place
            )));
        }
        let needs = fields.list("needs", Ok)?;
        let mut items = [fields.list("roots", Ok)?, fields.list("specs", Ok)?].concat();
        if fields.take("matrix").is_some() {
            fields.take("exclude");
            items.push(item);
        }
        if fields.take("explicit").is_some() {
            ignored_keys.ignore("specs.explicit");
        }
        groups.push(Written {
            name,
            place: &item.place,
            needs,
            items,
            overrides: fields.take("override"),
        });
        fields.finish("`group`, `needs`, `specs` and `override`")?;
    }
    Ok(groups)
}

/// Puts each group after those that it needs, and otherwise keeps the order.
fn in_order(mut waiting: Vec<Written<'_>>) -> Result<Vec<Written<'_>>> {
    let among = |groups: &[Written<'_>], need: &Value| {
        groups
            .iter()
            .any(|group| Some(group.name) == need.as_text())
    };
    if let Some(need) = waiting
        .iter()
        .flat_map(|group| &group.needs)
        .find(|need| !among(&waiting, need))
    {
        return Err(need.error(format_args!("there is no group `{}`", need.text()?)));
    }
    let mut ordered = Vec::new();
    while let Some(first) = waiting.first() {
        let ready = waiting
            .iter()
            .position(|group| group.needs.iter().all(|need| among(&ordered, need)));
        let Some(ready) = ready else {
            return Err(first.place.error(format_args!(
                "the needs of `{}` lead in a circle",
                first.name
            )));
        };
        ordered.push(waiting.remove(ready));
    }
    Ok(ordered)
}
