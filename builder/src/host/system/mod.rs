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
use super::{HostScanner, probe, records};

const RECORD: &str = "system.json";

/// The folder with a copy of the record for each state of the system that has been seen. It spares
/// nodes that differ from surveying in turn, and stands in for a record that is lost.
const SURVEYS: &str = "surveys";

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
        if let Some(system) = recorded.as_ref().and_then(|it| self.seen_before(it)) {
            return Ok(system);
        }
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
        let recorded = match self.recorded_system()? {
            Some(system) if is_copied(&system) => Some(system),
            recorded => self.upstream_system().or(recorded),
        };
        let is_copied = recorded.as_ref().is_some_and(is_copied);
        let mut system = match recorded {
            Some(system) if !afresh && (is_copied || system.stamp == stamp) => {
                System { stamp, ..system }
            }
            _ => {
                let base = Base::survey(&self.python()?, self.database()?, &self.layers)?;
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
        if afresh {
            self.forget_surveys()?;
        }
        self.save(&system)?;
        Ok(system)
    }

    /// The record or, if that is lost, the latest survey whose base has been copied.
    pub(super) fn recorded_system(&self) -> Result<Option<System>> {
        if let Some(system) = records::load(&self.system_record())? {
            return Ok(Some(system));
        }
        let mut surveys = probe::children(self.options.directory.join(SURVEYS));
        surveys.sort_by_cached_key(|path| fs_err::metadata(path).and_then(|it| it.modified()).ok());
        let surveys = surveys.iter().rev();
        let mut systems = surveys.filter_map(|path| records::load::<System>(path).ok()?);
        Ok(systems.find(|system| self.layers.is_copied(&system.base.digest)))
    }

    /// What a survey would come to, if this node has made one since it last changed, and another
    /// node has then written `recorded`.
    fn seen_before(&self, recorded: &System) -> Option<System> {
        let ours: System = records::load(&self.survey_record(&stamp())).ok()??;
        if self.layers.is_copied(&recorded.base.digest) {
            let known = recorded.layers();
            let adds_nothing = ours.layers().iter().all(|layer| known.contains(layer));
            return adds_nothing.then(|| recorded.clone());
        }
        let is_listed = ours.layers().iter().all(|it| self.layers.is_listed(it));
        (is_listed && self.upstream_system().is_none()).then_some(ours)
    }

    fn save(&self, system: &System) -> Result<()> {
        records::save(&self.system_record(), system)?;
        disk::create_public_dir_all(self.options.directory.join(SURVEYS))?;
        Ok(records::save(&self.survey_record(&system.stamp), system)?)
    }

    fn forget_surveys(&self) -> Result<()> {
        for survey in probe::children(self.options.directory.join(SURVEYS)) {
            if survey.extension().is_some_and(|ending| ending == "json") {
                disk::remove_file(survey)?;
            }
        }
        Ok(())
    }

    /// Copies every layer of the system. The base goes last, since its copy stands for them all.
    pub(super) fn copy(&self, system: &System) -> Result<()> {
        let (layers, is_first) = (system.layers(), !self.layers.is_copied(&system.base.digest));
        self.forget_if_changed(
            layers
                .iter()
                .rev()
                .try_for_each(|digest| self.layers.copy(digest).map(drop)),
        )?;
        // From now on every node uses this one.
        if is_first { self.save(system) } else { Ok(()) }
    }

    /// Deletes the record if `result` says that the system has changed under it, so that the next
    /// command surveys again.
    pub(super) fn forget_if_changed<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(Error::Changed) = result {
            self.forget_surveys()?;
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

    fn survey_record(&self, stamp: &[(i64, i64)]) -> PathBuf {
        let times = stamp.iter().map(|(whole, part)| format!("{whole}.{part}"));
        let name = format!("{}.json", records::digest(times));
        self.options.directory.join(SURVEYS).join(name)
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
