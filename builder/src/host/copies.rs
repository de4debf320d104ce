//! The copies of the host's files, as `verify` and `doctor` see them.

use super::error::{Error, Result};
use super::system::System;
use super::{Damage, Host, HostScanner, Options};

/// The copies under a base directory. Opening them surveys nothing.
#[derive(Debug)]
pub struct Copies {
    scanner: HostScanner,
    system: Option<System>,
}

/// A copy that is not what its digest says.
#[derive(Debug)]
pub struct DamagedCopy {
    digest: String,
    /// What it is a copy of, in words.
    pub title: String,
    /// What is wrong with it.
    pub damage: Damage,
}

impl Copies {
    /// Reads the record of the system, if there is one.
    pub fn open(options: Options) -> Result<Self> {
        let scanner = HostScanner::new(options);
        let system = scanner.recorded_system()?;
        Ok(Self { scanner, system })
    }

    /// The damaged ones among the system's. With `reads_all` it reads every file of every copy, and
    /// otherwise it checks as a build does.
    pub fn damaged(&self, reads_all: bool) -> Result<Vec<DamagedCopy>> {
        let mut digests = Vec::from_iter(self.system.iter().flat_map(System::layers));
        if reads_all {
            digests.extend(self.scanner.layers.own()?);
        }
        digests.sort_unstable();
        digests.dedup();
        let mut damaged = Vec::new();
        for digest in digests {
            if let Some(damage) = self.scanner.layers.damage(&digest, reads_all)? {
                damaged.push(DamagedCopy::new(digest, damage, self.system.as_ref()));
            }
        }
        Ok(damaged)
    }

    /// Repairs one. If that cannot be done and it is not the system's, it is deleted: an external's
    /// files are copied again, as they are then, by the next build that needs them.
    pub fn repair(&self, copy: &DamagedCopy) -> Result<()> {
        let is_needed = |system: &System| system.layers().contains(&copy.digest);
        match self.scanner.layers.repair(&copy.digest) {
            Err(Error::Damaged(_)) if !self.system.as_ref().is_some_and(is_needed) => {
                Ok(self.scanner.layers.remove(&copy.digest)?)
            }
            outcome => outcome.map(drop),
        }
    }
}

impl DamagedCopy {
    fn new(digest: String, damage: Damage, system: Option<&System>) -> Self {
        let compilers = system.into_iter().flat_map(|system| &system.compilers);
        let mut gccs = compilers.filter(|gcc| gcc.drivers.values().any(|it| it.layer == digest));
        let title = match gccs.next() {
            Some(gcc) => format!("the copy of gcc@{}", gcc.version),
            None if system.is_some_and(|it| it.base.digest == digest) => "the base".to_owned(),
            None => format!("the copy {digest:.7} of an external or an earlier system"),
        };
        Self {
            digest,
            title,
            damage,
        }
    }
}

impl Host {
    /// The copies that were repaired before a build could see them, since this was last asked.
    pub fn take_repaired(&self) -> Vec<DamagedCopy> {
        let repaired = self.scanner.layers.take_repaired().into_iter();
        let describe = |(digest, damage)| DamagedCopy::new(digest, damage, Some(&self.system));
        repaired.map(describe).collect()
    }

    /// Checks the copy of the base as a build would, if there is one.
    pub fn check_base(&self) -> Result<()> {
        if self.scanner.layers.is_copied(self.base_digest()) {
            self.scanner.layers.checked(self.base_digest())?;
        }
        Ok(())
    }
}

impl HostScanner {
    /// Deletes the copies that are beyond repair and that `system` does not use.
    pub(super) fn drop_lost_copies(&self, system: &System) -> Result<()> {
        let needed = system.layers();
        for digest in self.layers.own()?.iter().filter(|it| !needed.contains(it)) {
            if self.layers.damage(digest, false)?.is_some()
                && matches!(self.layers.repair(digest), Err(Error::Damaged(_)))
            {
                self.layers.remove(digest)?;
            }
        }
        Ok(())
    }
}
