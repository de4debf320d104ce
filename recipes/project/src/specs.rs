//! Specs as files hold them, and the toolchains that they may name.

use std::collections::BTreeMap;

use hstore_spec::{Dependency, Spec, parse_request};

use crate::document::{Entry, Value};
use crate::error::{Position, Result};

/// Parses one spec, which need not name a package.
pub(crate) fn parse(text: &str, place: &Position) -> Result<Spec> {
    let mut specs = parse_request(text).map_err(|error| place.error(error))?;
    if specs.len() > 1 {
        let error = place.error(format_args!("`{text}` is {} specs, not one", specs.len()));
        return Err(error.hint("give each its own item, or put `^` before a dependency"));
    }
    Ok(specs.pop().unwrap_or_default())
}

impl Value {
    pub(crate) fn spec(&self) -> Result<Spec> {
        parse(self.text()?, &self.place)
    }

    /// A compiler, which may go by its old name: the parser knows those after a `%`.
    pub(crate) fn compiler_spec(&self) -> Result<Spec> {
        let edge = parse(
            &format!("%{}", self.text()?.trim_start_matches('%')),
            &self.place,
        )?;
        Ok(edge.deps.into_iter().next().unwrap_or_default().spec)
    }
}

impl Entry {
    pub(crate) fn key_spec(&self) -> Result<Spec> {
        parse(&self.key, &self.place)
    }
}

/// Sets of constraints, each of which a spec takes on with `%name`.
#[derive(Default)]
pub(crate) struct Toolchains(BTreeMap<String, Spec>);

impl Toolchains {
    pub(crate) fn read(section: &[Entry]) -> Result<Self> {
        let toolchain = |entry: &Entry| {
            let mut whole = Spec::default();
            for item in entry.value.items() {
                whole
                    .constrain(&constraint(item)?)
                    .map_err(|error| item.error(error))?;
            }
            Ok((entry.key.clone(), whole))
        };
        section
            .iter()
            .map(toolchain)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Parses a spec, and writes out its toolchains.
    pub(crate) fn spec(&self, value: &Value) -> Result<Spec> {
        self.expand(value.spec()?, &value.place)
    }

    pub(crate) fn expand(&self, mut spec: Spec, place: &Position) -> Result<Spec> {
        if self.0.is_empty() {
            return Ok(spec);
        }
        for mut dep in std::mem::take(&mut spec.deps) {
            let named = dep.spec.name.as_deref().and_then(|name| self.0.get(name));
            let added = if dep.direct
                && let Some(toolchain) = named
            {
                let mut toolchain = toolchain.clone();
                toolchain
                    .deps
                    .iter_mut()
                    .for_each(|inner| inner.propagate |= dep.propagate);
                spec.constrain(&toolchain)
            } else {
                dep.spec = self.expand(dep.spec, place)?;
                spec.add_dependency(dep)
            };
            added.map_err(|error| place.error(error))?;
        }
        Ok(spec)
    }
}

/// One item of a toolchain, with its condition moved onto its edges.
fn constraint(item: &Value) -> Result<Spec> {
    if !item.is_map() {
        return item.spec();
    }
    let mut fields = item.fields()?;
    let mut spec = fields.require("spec")?.spec()?;
    let when = fields.read("when", Value::spec)?;
    fields.finish("`spec` and `when`")?;
    let Some(when) = when else { return Ok(spec) };
    let deps = std::mem::take(&mut spec.deps);
    if !spec.is_empty() {
        let error = item.error(format_args!(
            "`when` can guard only a dependency, not `{spec}`"
        ));
        return Err(error.hint("give it an item of its own, without `when`"));
    }
    let guarded = |dep| Dependency {
        when: Some(Box::new(when.clone())),
        ..dep
    };
    Ok(Spec {
        deps: deps.into_iter().map(guarded).collect(),
        ..spec
    })
}
