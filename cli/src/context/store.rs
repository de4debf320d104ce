//! Opens the store, and finds entries and profiles in it.

use std::sync::Arc;

use hstore_diagnostic::Result;
use hstore_spec::Spec;
use hstore_store::{Entry, Lease, Store, profile::Profile};

use super::Context;

/// The profile that commands use unless they are given another.
pub(crate) const DEFAULT_PROFILE: &str = "default";

impl Context {
    /// The home's store. Opening it writes nothing.
    pub(crate) fn store(&self) -> Result<Store> {
        let open = || {
            let flush = self.settings.switch("flush").unwrap_or(true);
            Ok(Store::open(self.home())?
                .with_flush(flush)
                .with_upstreams(self.upstreams()?))
        };
        self.component(open).map(Arc::unwrap_or_clone)
    }

    /// This command's lease. What it holds is safe from collection until the command ends.
    pub(crate) fn lease(&self) -> Result<Lease> {
        self.component(|| Ok(self.store()?.lease()?))
            .map(Arc::unwrap_or_clone)
    }

    /// The profile that a word on the command line names: its name, or a project's file or folder.
    pub(crate) fn profile(&self, word: Option<&str>) -> Result<Profile> {
        let word = word.unwrap_or(DEFAULT_PROFILE);
        let is_path = word.contains('/')
            || word.ends_with(".toml")
            || word.ends_with(".yaml")
            || word.ends_with('.');
        if is_path {
            self.project_profile(word.as_ref())
        } else {
            Ok(self.store()?.profile(word)?)
        }
    }

    /// The installed entries that meet a spec, which may be just `/hash`.
    pub(crate) fn installed(&self, spec: &Spec) -> Result<Vec<Entry>> {
        let store = self.store()?;
        let mut entries = match (&spec.hash, &spec.name) {
            (Some(start), _) => store.find(start)?,
            (None, Some(name)) => store.builds(name)?,
            (None, None) => Vec::new(),
        };
        // Any entry may provide a virtual, or meet a spec with no name.
        if entries.is_empty() && spec.hash.is_none() {
            entries = store.entries()?;
        }
        entries.retain(|entry| satisfies(entry, spec));
        Ok(entries)
    }

    /// The same as [`installed`](Self::installed), held against collection until the command ends.
    pub(crate) fn hold_installed(&self, spec: &Spec) -> Result<Vec<Entry>> {
        let listed = self.installed(spec)?;
        // A lease would create the store.
        if listed.is_empty() {
            return Ok(listed);
        }
        Ok(self.lease()?.hold_survivors(&listed)?)
    }
}

fn satisfies(entry: &Entry, spec: &Spec) -> bool {
    entry.node().satisfies(spec)
        && entry
            .record()
            .graph()
            .is_ok_and(|graph| graph.satisfies(0, spec))
}
