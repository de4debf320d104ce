//! Comparing and combining abstract specs, with no knowledge of recipes.

use crate::{Arch, Dependency, FlagSpec, Name, Spec, VariantSpec};

/// Two constraints that nothing meets together.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` contradicts `{1}`")]
pub struct Contradiction(pub String, pub String);

impl Spec {
    /// Whether `other` admits everything that this spec admits.
    pub fn satisfies(&self, other: &Self) -> bool {
        let implied = |ours: Option<&str>, theirs: Option<&str>| theirs.is_none() || ours == theirs;
        implied(self.name.as_deref(), other.name.as_deref())
            && implied(self.namespace.as_deref(), other.namespace.as_deref())
            && implied(self.git_ref.as_deref(), other.git_ref.as_deref())
            && implied(self.platform(), other.platform())
            && implied(self.os(), other.os())
            && self.versions.satisfies(&other.versions)
            && other
                .target()
                .is_none_or(|theirs| self.target().is_some_and(|ours| ours.satisfies(theirs)))
            && other.hash.as_deref().is_none_or(|theirs| {
                self.hash
                    .as_ref()
                    .is_some_and(|ours| ours.starts_with(theirs))
            })
            && other.variants.iter().all(|theirs| {
                self.variant(&theirs.name)
                    .is_some_and(|ours| ours.satisfies(&theirs.wanted))
            })
            && other.flags.iter().all(|theirs| self.has_flags(theirs))
            && other
                .deps
                .iter()
                .all(|theirs| self.deps.iter().any(|ours| ours.satisfies(theirs)))
    }

    /// Whether something could meet both specs.
    pub fn intersects(&self, other: &Self) -> bool {
        self.clone().constrain(other).is_ok()
    }

    /// Adds the constraints of `other`. After an error, some of them may have been added.
    pub fn constrain(&mut self, other: &Self) -> Result<(), Contradiction> {
        agree("", &mut self.name, &other.name)?;
        agree("namespace=", &mut self.namespace, &other.namespace)?;
        agree("@git.", &mut self.git_ref, &other.git_ref)?;
        match (&self.hash, &other.hash) {
            (Some(ours), Some(theirs)) if ours.starts_with(theirs.as_str()) => {}
            (Some(ours), Some(theirs)) if theirs.starts_with(ours.as_str()) => {
                self.hash = other.hash.clone()
            }
            _ => agree("/", &mut self.hash, &other.hash)?,
        }
        self.versions = self.versions.intersection(&other.versions).ok_or_else(|| {
            Contradiction(
                format!("@{}", self.versions),
                format!("@{}", other.versions),
            )
        })?;
        if let Some(arch) = &other.arch {
            self.arch.get_or_insert_default().constrain(arch)?;
        }
        other
            .flags
            .iter()
            .for_each(|flags| self.add_flags(flags.clone()));
        other
            .variants
            .iter()
            .try_for_each(|variant| self.add_variant(variant.clone()))?;
        other
            .deps
            .iter()
            .try_for_each(|dep| self.add_dependency(dep.clone()))
    }

    /// Adds a constraint on one variant.
    pub fn add_variant(&mut self, new: VariantSpec) -> Result<(), Contradiction> {
        match self
            .variants
            .binary_search_by(|old| old.name.cmp(&new.name))
        {
            Err(position) => self.variants.insert(position, new),
            Ok(position) => {
                let old = &mut self.variants[position];
                let both = old.wanted.intersection(&new.wanted);
                old.wanted = both.ok_or_else(|| Contradiction(old.to_string(), new.to_string()))?;
                old.propagate |= new.propagate;
            }
        }
        Ok(())
    }

    /// Adds compiler flags after any that are there.
    pub fn add_flags(&mut self, new: FlagSpec) {
        let key = |flags: &FlagSpec| (flags.name.clone(), flags.propagate);
        match self.flags.binary_search_by_key(&key(&new), key) {
            Err(position) => self.flags.insert(position, new),
            Ok(position) if !self.has_flags(&new) => self.flags[position].flags.extend(new.flags),
            Ok(_) => {}
        }
    }

    /// Adds a constraint on a dependency, merging it with an earlier one on the same package.
    pub fn add_dependency(&mut self, new: Dependency) -> Result<(), Contradiction> {
        let Some(old) = self.deps.iter_mut().find(|old| old.is_same_edge(&new)) else {
            let directs = self.deps.iter().take_while(|dep| dep.direct).count();
            self.deps
                .insert(if new.direct { directs } else { self.deps.len() }, new);
            return Ok(());
        };
        old.types |= new.types;
        old.virtuals.extend(new.virtuals);
        old.virtuals.sort_unstable();
        old.virtuals.dedup();
        old.spec.constrain(&new.spec)
    }

    fn has_flags(&self, wanted: &FlagSpec) -> bool {
        let ours = || self.flags.iter().filter(|ours| ours.name == wanted.name);
        wanted
            .flags
            .iter()
            .all(|flag| ours().any(|ours| ours.flags.contains(flag)))
    }
}

impl Arch {
    pub(crate) fn constrain(&mut self, other: &Self) -> Result<(), Contradiction> {
        agree("platform=", &mut self.platform, &other.platform)?;
        agree("os=", &mut self.os, &other.os)?;
        self.target = match (&self.target, &other.target) {
            (Some(ours), Some(theirs)) => Some(ours.intersection(theirs).ok_or_else(|| {
                Contradiction(format!("target={ours}"), format!("target={theirs}"))
            })?),
            (ours, theirs) => ours.as_ref().or(theirs.as_ref()).cloned(),
        };
        Ok(())
    }
}

impl Dependency {
    fn satisfies(&self, other: &Self) -> bool {
        (self.direct || !other.direct)
            && (self.when.is_none() || self.when == other.when)
            && self.types.contains(other.types)
            && other
                .virtuals
                .iter()
                .all(|name| self.virtuals.contains(name))
            && self.spec.satisfies(&other.spec)
    }

    /// Two versions of one compiler may serve different languages, so those edges stay apart.
    fn is_same_edge(&self, other: &Self) -> bool {
        let apart = self.direct
            && !self.virtuals.is_empty()
            && !other.virtuals.is_empty()
            && !self
                .virtuals
                .iter()
                .any(|name| other.virtuals.contains(name));
        self.spec.name.is_some()
            && self.spec.name == other.spec.name
            && (self.direct, self.propagate, &self.when)
                == (other.direct, other.propagate, &other.when)
            && !apart
    }
}

/// Takes `theirs` if `ours` is unset, and refuses two different values.
pub(crate) fn agree(
    key: &str,
    ours: &mut Option<Name>,
    theirs: &Option<Name>,
) -> Result<(), Contradiction> {
    match (&ours, theirs) {
        (Some(a), Some(b)) if a != b => {
            return Err(Contradiction(format!("{key}{a}"), format!("{key}{b}")));
        }
        (None, _) => ours.clone_from(theirs),
        _ => {}
    }
    Ok(())
}
