//! The parts of a request that mean something only on this machine.

use std::path::{Path, PathBuf};

use hstore_spec::{Name, Spec, TargetSet, Wanted};

use super::{Error, Planning, Result};

impl Planning<'_> {
    /// Resolves `target=native`, hashes, and variants that name files.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let local = &self.request.local_sources;
        if !local.is_empty() {
            self.policy.to_mut().own_source = local.keys().cloned().collect();
        }
        let mut specs = self.request.specs.clone();
        specs.iter_mut().try_for_each(|spec| self.resolve(spec))?;
        let names = specs.iter().flat_map(Spec::parts);
        let names = Vec::from_iter(names.filter_map(|spec| spec.name.as_deref()));
        self.context.caches.expect(names.into_iter());
        self.specs = specs;
        Ok(())
    }

    fn resolve(&mut self, spec: &mut Spec) -> Result<()> {
        if spec.target().and_then(TargetSet::as_single) == Some("native") {
            spec.arch.get_or_insert_default().target = Some(TargetSet::single(&self.policy.cpu));
        }
        self.resolve_hash(spec)?;
        self.resolve_files(spec)?;
        spec.deps
            .iter_mut()
            .try_for_each(|dep| self.resolve(&mut dep.spec))
    }

    /// A build that is asked for by hash is offered whatever has happened to its recipe.
    fn resolve_hash(&mut self, spec: &mut Spec) -> Result<()> {
        let Some(start) = spec.hash.clone() else {
            return Ok(());
        };
        let mut entries = self.context.store.find(&start)?;
        entries.retain(|entry| {
            spec.name
                .as_ref()
                .is_none_or(|name| *name == entry.node().name)
        });
        match entries.as_slice() {
            [] if self.resolve_foreign_hash(spec, &start)? => Ok(()),
            // With a name, the solver can still find it in a cache.
            [] if spec.name.is_some() => Ok(()),
            [] => Err(Error::UnknownHash(start)),
            [entry] => {
                spec.name = Some(entry.node().name.clone());
                self.policy
                    .to_mut()
                    .keep
                    .extend(entry.record().builds().map(|build| build.hash));
                Ok(())
            }
            _ => Err(Error::AmbiguousHash {
                start,
                entries: entries.iter().map(ToString::to_string).collect(),
            }),
        }
    }

    /// Only a request can make a host file an input. A recipe's default never does.
    fn resolve_files(&mut self, spec: &mut Spec) -> Result<()> {
        let Some(name) = spec.name.clone() else {
            return Ok(());
        };
        for variant in &mut spec.variants {
            if let Wanted::AtLeast(values) | Wanted::Exactly(values) = &mut variant.wanted
                && let [value] = values.as_mut_slice()
                && Path::new(value).is_file()
                && self.is_free_form(&name, &variant.name, value)
            {
                let file: PathBuf = std::path::absolute(&value)?.components().collect();
                *value = file.to_string_lossy().into();
                self.files.entry(name.clone()).or_default().insert(file);
            }
        }
        Ok(())
    }

    /// A recipe that does not load is the solver's to report.
    fn is_free_form(&self, package: &str, variant: &Name, value: &Name) -> bool {
        let rules = self.context.recipes.rules(package).ok().flatten();
        rules.iter().flat_map(|rules| &rules.variants).any(|rule| {
            rule.name == *variant
                && rule.open
                && rule.values.iter().all(|listed| listed.value != *value)
        })
    }
}
