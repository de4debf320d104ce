//! Advisory locks that need no `flock`.

use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::{Heartbeat, Owner, optional, remove_file, symlink};

/// How long a lock outlives a holder on another host. One on this host is seen to die at once.
const EXPIRY: Duration = Duration::from_secs(30);

const MAX_PAUSE: Duration = Duration::from_millis(200);

/// A symbolic link that names its holder, removed on drop.
///
/// Two processes that find a dead holder's lock at the same instant may both take it. Use it to
/// save duplicate work, never to keep stored state whole.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    owner: Owner,
    _heartbeat: Heartbeat,
}

impl Lock {
    /// Takes the lock, waiting for as long as its holder lives.
    pub fn acquire(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = Self::try_acquire(&path)? {
                return Ok(lock);
            }
            thread::sleep(pause);
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// Takes the lock unless a live process holds it.
    pub fn try_acquire(path: impl AsRef<Path>) -> io::Result<Option<Self>> {
        let path = path.as_ref().to_owned();
        let owner = Owner::fresh();
        let take = || symlink(owner.to_string(), &path);
        if !(take()? || (Self::break_if_dead(&path)? && take()?)) {
            return Ok(None);
        }
        let _heartbeat = Heartbeat::start(path.clone());
        Ok(Some(Self {
            path,
            owner,
            _heartbeat,
        }))
    }

    /// The name of the host whose process holds the lock, for a message about waiting.
    pub fn holder(path: impl AsRef<Path>) -> Option<String> {
        Some(read_owner(path.as_ref()).ok()??.host().to_owned())
    }

    /// Removes a lock that nobody alive holds, and returns whether it is now free.
    pub fn break_if_dead(path: &Path) -> io::Result<bool> {
        let Some(holder) = read_owner(path)? else {
            return Ok(true);
        };
        // The holder may have released it and left since, and another taken it.
        if holder.is_alive(path, EXPIRY)? || read_owner(path)? != Some(holder) {
            return Ok(false);
        }
        remove_file(path)?;
        Ok(true)
    }
}

fn read_owner(path: &Path) -> io::Result<Option<Owner>> {
    let Some(target) = optional(fs_err::read_link(path))? else {
        return Ok(None);
    };
    let owner = target.to_str().and_then(Owner::parse);
    let foreign = || io::Error::other(format!("`{}` is not a lock of hstore's", path.display()));
    owner.map(Some).ok_or_else(foreign)
}

impl Drop for Lock {
    fn drop(&mut self) {
        if read_owner(&self.path).is_ok_and(|holder| holder.as_ref() == Some(&self.owner)) {
            // One that stays behind is broken when this process has ended.
            let _ = remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate as disk;

    #[test]
    fn a_lock_has_one_holder_until_it_is_dropped() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("lock");
        let first = Lock::try_acquire(&path).unwrap().unwrap();
        assert!(Lock::try_acquire(&path).unwrap().is_none());
        drop(first);
        assert!(Lock::try_acquire(&path).unwrap().is_some());
    }

    #[test]
    fn a_silent_host_loses_its_lock() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("lock");
        disk::symlink("node7_0123456789ab_1_1_0", &path).unwrap();
        assert!(Lock::try_acquire(&path).unwrap().is_none());
        assert_eq!(Lock::holder(&path).as_deref(), Some("node7"));
        disk::set_time(&path, 1_000_000_000).unwrap();
        assert!(Lock::try_acquire(&path).unwrap().is_some());
    }
}
