//! The survey of the system: its base and its gccs.
//!
//! Listing and hashing their files is enough to solve, so they are copied only for the first
//! build. Until then the survey follows the system. Afterwards it only grows, by the compilers that
//! are installed, so that no update changes a hash until the user asks.

mod base;
mod gcc;
mod names;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_sandbox::running_libc;
use hstore_store::disk::{self, Lock};
use serde::{Deserialize, Serialize};

pub use self::base::Base;
pub(super) use self::gcc::Gcc;
use super::error::{Error, Result};
use super::{HostScanner, Python, records};

const RECORD: &str = "system.json";

/// Installing or updating a package changes the time of at least one of these.
const WATCHED: [&str; 5] = [
    "/usr/bin",
    "/var/lib/dpkg/status",
    "/var/lib/rpm/Packages",
    "/var/lib/rpm/Packages.db",
    "/var/lib/rpm/rpmdb.sqlite",
];

/// The base and the compilers, as they were found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct System {
    /// The times of [`WATCHED`] when the survey began.
    stamp: Vec<(i64, i64)>,
    pub(super) base: Base,
    pub(super) compilers: Vec<Gcc>,
}

impl System {
    /// The digest of every layer, the base first.
    pub(super) fn layers(&self) -> Vec<String> {
        let drivers = self.compilers.iter().flat_map(|gcc| gcc.drivers.values());
        std::iter::once(&self.base.digest)
            .chain(drivers.map(|driver| &driver.layer))
            .cloned()
            .collect()
    }
}

impl HostScanner {
    /// The recorded survey, brought up to date if packages have been installed since.
    pub(super) fn system(&self) -> Result<System> {
        let is_current = |system: &System| {
            system.stamp == stamp()
                && (self.layers.is_copied(&system.base.digest) || self.upstream_system().is_none())
        };
        let recorded = match records::load::<System>(&self.system_record())? {
            Some(system) if is_current(&system) => return Ok(system),
            recorded => recorded,
        };
        match (self.survey(false), recorded) {
            // A base that belongs to somebody else is used as they left it.
            (Err(Error::Io(error)), Some(system)) if super::is_read_only(&error) => Ok(system),
            (Err(Error::Changed), _) => self.survey(true),
            (result, _) => result,
        }
    }

    /// Surveys the system and records the result; with `afresh`, even what is copied.
    pub(super) fn survey(&self, afresh: bool) -> Result<System> {
        disk::create_public_dir_all(&self.options.directory)?;
        let _lock = Lock::acquire(self.options.directory.join("system.lock"))?;
        let stamp = stamp();
        let is_copied = |system: &System| self.layers.is_copied(&system.base.digest);
        let recorded = match records::load::<System>(&self.system_record())? {
            Some(system) if is_copied(&system) => Some(system),
            recorded => self.upstream_system().or(recorded),
        };
        let is_copied = recorded.as_ref().is_some_and(is_copied);
        let mut system = match recorded {
            Some(system) if !afresh && (is_copied || system.stamp == stamp) => {
                System { stamp, ..system }
            }
            _ => {
                let python = Python::of_system()
                    .map_or_else(|| Python::find(self.options.python.as_deref()), Ok)?;
                let base = Base::survey(&python, self.database()?, &self.layers)?;
                System {
                    stamp,
                    base,
                    compilers: Vec::new(),
                }
            }
        };
        gcc::discover(
            Path::new("/usr/bin"),
            &mut system.compilers,
            &system.base.digest,
            || self.database(),
            &self.layers,
        )?;
        if is_copied {
            self.copy(&system)?;
        }
        records::save(&self.system_record(), &system)?;
        Ok(system)
    }

    /// Copies every layer of the system. The base goes last, since its copy stands for them all.
    pub(super) fn copy(&self, system: &System) -> Result<()> {
        let layers = system.layers();
        self.forget_if_changed(
            layers
                .iter()
                .rev()
                .try_for_each(|digest| self.layers.copy(digest).map(drop)),
        )
    }

    /// Deletes the record if `result` says that the system has changed under it, so that the next
    /// command surveys again.
    pub(super) fn forget_if_changed<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(Error::Changed) = result {
            disk::remove_file(self.system_record())?;
        }
        result
    }

    /// A centre's survey, whose base spares its users a copy and gives them its hashes.
    fn upstream_system(&self) -> Option<System> {
        let records = self
            .options
            .upstreams
            .iter()
            .map(|directory| directory.join(RECORD));
        let mut systems = records.filter_map(|record| records::load::<System>(&record).ok()?);
        systems.find(|system| {
            system.base.libc == running_libc() && self.layers.is_copied(&system.base.digest)
        })
    }

    fn system_record(&self) -> PathBuf {
        self.options.directory.join(RECORD)
    }
}

fn stamp() -> Vec<(i64, i64)> {
    let watched = WATCHED.into_iter().flat_map(fs_err::metadata);
    watched
        .map(|metadata| (metadata.mtime(), metadata.mtime_nsec()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &str = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/fixtures/host/system.json"
    );

    #[test]
    fn the_first_format_is_read() {
        let system: System = records::load(Path::new(FIXTURE)).unwrap().unwrap();
        assert_eq!(system.base.libc.as_str(), "2.28");
        assert_eq!(
            system.compilers[0].layers("fortran").unwrap(),
            ["c-layer", "fortran-layer"]
        );
    }

    #[test]
    fn a_newer_format_is_refused_and_a_damaged_record_is_missing() {
        let scratch = tempfile::tempdir().unwrap();
        let load = |text: &str| {
            let path = scratch.path().join("system.json");
            disk::write(&path, text).unwrap();
            records::load::<System>(&path)
        };
        assert!(matches!(
            load(r#"{"format": 2}"#),
            Err(Error::NewerFormat { found: 2, .. })
        ));
        assert!(matches!(load(r#"{"format": 1, "sta"#), Ok(None)));
    }
}
