//! What differs between two generations, for people and as JSON.

use std::fmt;

use hstore_diagnostic::Result;
use hstore_spec::EntryHash;
use hstore_store::{
    EntryId, Store,
    profile::{Difference, Generation, ProfileRoot},
};
use serde::Serialize;

use crate::ui::Ui;
use crate::ui::toolchain::{Differences, Toolchain};

/// What differs between two generations. One that does not exist has no number.
#[derive(Serialize)]
pub(crate) struct Comparison {
    pub(crate) before: Option<u64>,
    pub(crate) after: Option<u64>,
    pub(crate) changes: Vec<Change>,
}

impl Comparison {
    pub(crate) fn new(earlier: Option<&Generation>, later: &Generation) -> Self {
        Self {
            before: earlier.map(Generation::number),
            after: Some(later.number()),
            changes: between(earlier, later),
        }
    }

    pub(crate) fn print(&self, ui: &Ui, json: bool) -> Result<()> {
        if json {
            return ui.json(self);
        }
        self.changes.iter().try_for_each(|change| ui.line(change))
    }
}

/// One package that came, went or changed. It displays as a line of a diff.
#[derive(Serialize)]
pub(crate) struct Change {
    name: String,
    root: bool,
    before: Option<State>,
    after: Option<State>,
}

#[derive(Serialize)]
struct State {
    version: String,
    hash: EntryHash,
    #[serde(skip)]
    variants: Vec<String>,
    /// Its compiler, MPI and target, as far as they are to be shown.
    #[serde(skip)]
    toolchain: String,
}

/// What differs from `earlier`, or from nothing: the roots, then their dependencies.
pub(crate) fn between(earlier: Option<&Generation>, later: &Generation) -> Vec<Change> {
    let before = earlier.map_or(&[][..], |earlier| &earlier.roots);
    let differences = later.differences(earlier.map(|earlier| &**earlier));
    differences
        .iter()
        .map(|difference| Change::new(difference, before, &later.roots))
        .collect()
}

/// Makes the changes of roots name the compilers, MPIs and targets in which those roots differ.
pub(crate) fn show_toolchains<'a>(
    store: &Store,
    changes: impl Iterator<Item = &'a mut Change>,
) -> Result<()> {
    let mut found = Vec::new();
    for Change {
        name,
        before,
        after,
        ..
    } in changes.filter(|change| change.root)
    {
        for state in before.iter_mut().chain(after) {
            let entry = store.get(name, state.hash)?;
            found.extend(entry.map(|entry| (state, Toolchain::of_entry(&entry))));
        }
    }
    let differences = Differences::among(found.iter().map(|(_, toolchain)| toolchain));
    for (state, toolchain) in found {
        state.toolchain = toolchain.after("", differences);
    }
    Ok(())
}

impl Change {
    pub(crate) fn new(
        difference: &Difference,
        old_roots: &[ProfileRoot],
        new_roots: &[ProfileRoot],
    ) -> Self {
        let state = |id: &Option<EntryId>, roots: &[ProfileRoot]| {
            let id = id.as_ref()?;
            let variants = roots
                .iter()
                .find(|root| root.id == *id)
                .map(|root| root.variants.clone());
            Some(State {
                version: id.version().to_owned(),
                hash: id.hash(),
                variants: variants.unwrap_or_default(),
                toolchain: String::new(),
            })
        };
        let Difference {
            before,
            after,
            is_root,
        } = difference;
        Self {
            name: before
                .iter()
                .chain(after)
                .take(1)
                .map(EntryId::name)
                .collect(),
            root: *is_root,
            before: state(before, old_roots),
            after: state(after, new_roots),
        }
    }

    /// Whether it is a root's, or replaces something. New dependencies go without saying.
    pub(crate) fn is_notable(&self) -> bool {
        self.root || (self.before.is_some() && self.after.is_some())
    }

    pub(crate) fn is_root(&self) -> bool {
        self.root
    }

    pub(crate) fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "Added",
            (_, None) => "Removed",
            _ => "Changed",
        }
    }

    /// The package, and how it changed.
    pub(crate) fn subject(&self) -> String {
        let name = &self.name;
        let text = match (&self.before, &self.after) {
            (Some(old), Some(new))
                if (&old.version, &old.variants, &old.toolchain)
                    == (&new.version, &new.variants, &new.toolchain) =>
            {
                format!("{name}@{} to another build", new.apart_from(old))
            }
            (Some(old), Some(new)) => format!(
                "{name}@{} to {name}@{}",
                old.apart_from(new),
                new.apart_from(old)
            ),
            (old, new) => old
                .iter()
                .chain(new)
                .map(|state| format!("{name}@{}", state.apart_from(state)))
                .collect(),
        };
        if self.root {
            text
        } else {
            format!("{text} (dependency)")
        }
    }
}

impl State {
    /// Its version, the variants that the other lacks, and its toolchain.
    fn apart_from(&self, other: &Self) -> String {
        let own = self
            .variants
            .iter()
            .filter(|variant| !other.variants.contains(variant))
            .chain(Some(&self.toolchain).filter(|toolchain| !toolchain.is_empty()));
        own.fold(self.version.clone(), |text, variant| {
            format!("{text} {variant}")
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb().to_lowercase(), self.subject())
    }
}
