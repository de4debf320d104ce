//! How pushing and pruning keep out of each other's way.
//!
//! ```text
//! pushes/running/RANDOM.json   the entries of a push that is under way
//! pushes/done/RANDOM.json      those of one that has ended
//! prune.lock                   who is pruning, with a count that rises as they work
//! ```
//!
//! A push writes its receipt, and then waits until nobody holds the lock. A prune takes the lock,
//! and then reads the receipts. So either the prune keeps what the push needs, or the push starts
//! only after the prune, and sends again whatever that took. No step compares two hosts' clocks.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use hstore_spec::EntryHash;
use serde::{Deserialize, Serialize};

use super::layout::{FORMAT, MAX_SMALL_FILE_SIZE, json};
use super::{Event, Fault, Report};
use crate::disk::Owner;
use crate::format::{FormatError, parse_versioned};
use crate::transport::Writable;

pub(super) const RUNNING: &str = "pushes/running";
pub(super) const DONE: &str = "pushes/done";
const LOCK: &str = "prune.lock";

/// The largest receipt, which has room for two million entries.
const MAX_RECEIPT_SIZE: u64 = 64 << 20;

/// How often a prune shows that it lives, and for how long it may fail to before its lock is void.
pub(super) const RENEWAL: Duration = Duration::from_secs(5);
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u32,
    entries: BTreeSet<EntryHash>,
}

/// The receipt of a push that is under way. Dropping it removes it.
pub(super) struct Receipt<'a> {
    cache: &'a dyn Writable,
    key: String,
    bytes: Vec<u8>,
}

impl<'a> Receipt<'a> {
    /// Keeps `entries` from being pruned, and returns once no prune is at work.
    pub(super) fn start(
        cache: &'a dyn Writable,
        entries: BTreeSet<EntryHash>,
        report: Report<'_>,
    ) -> Result<Self, Fault> {
        let serial = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let key = format!("{RUNNING}/{serial:016x}.json");
        let bytes = json(&Contents {
            format: FORMAT,
            entries,
        });
        cache.put(&key, &bytes)?;
        let receipt = Self { cache, key, bytes };
        await_unlocked(cache, report)?;
        Ok(receipt)
    }

    /// Records the push as done, so that its entries count as recent.
    pub(super) fn finish(self) -> Result<(), Fault> {
        let done = self.key.replacen(RUNNING, DONE, 1);
        Ok(self.cache.put(&done, &self.bytes)?)
    }
}

impl Drop for Receipt<'_> {
    fn drop(&mut self) {
        // One that stays behind keeps its entries for a day.
        let _ = self.cache.remove(&self.key);
    }
}

/// The entries that a receipt names. One that is gone or damaged names none.
pub(super) fn read(cache: &dyn Writable, key: &str) -> Result<BTreeSet<EntryHash>, Fault> {
    let bytes = cache.read(key, MAX_RECEIPT_SIZE)?.unwrap_or_default();
    match parse_versioned(&bytes, FORMAT, |contents: &Contents| contents.format) {
        Ok(contents) => Ok(contents.entries),
        Err(FormatError::Damaged(_)) => Ok(BTreeSet::new()),
        Err(cause) => Err(Fault::Unreadable {
            address: cache.address(key),
            cause,
        }),
    }
}

/// The right to delete from a cache, given up on drop.
pub(super) struct PruneLock<'a> {
    cache: &'a dyn Writable,
    owner: Owner,
    count: Cell<u64>,
    renewed: Cell<Instant>,
}

impl<'a> PruneLock<'a> {
    /// Takes the lock, once any other prune has ended.
    pub(super) fn take(cache: &'a dyn Writable, report: Report<'_>) -> Result<Self, Fault> {
        loop {
            await_unlocked(cache, report)?;
            let owner = Owner::fresh();
            if swap(cache, b"", &line(&owner, 0))? {
                return Ok(Self {
                    cache,
                    owner,
                    count: Cell::new(0),
                    renewed: Cell::new(Instant::now()),
                });
            }
        }
    }

    /// Call it before each deletion. It fails if we were silent for so long that the lock is lost.
    pub(super) fn renew(&self) -> Result<(), Fault> {
        if self.renewed.get().elapsed() >= RENEWAL {
            let (count, now) = (self.count.get(), Instant::now());
            if !swap(
                self.cache,
                &line(&self.owner, count),
                &line(&self.owner, count + 1),
            )? {
                return Err(Fault::LockLost);
            }
            self.count.set(count + 1);
            self.renewed.set(now);
        }
        Ok(())
    }
}

impl Drop for PruneLock<'_> {
    fn drop(&mut self) {
        // One that stays behind is broken by whoever waits for it.
        let _ = swap(self.cache, &line(&self.owner, self.count.get()), b"");
    }
}

fn line(owner: &Owner, count: u64) -> Vec<u8> {
    format!("{owner} {count}\n").into()
}

/// Changes the lock if it is as `expected`. A free lock is empty, since S3 deletes on no condition.
fn swap(cache: &dyn Writable, expected: &[u8], new: &[u8]) -> Result<bool, Fault> {
    let is_swapped = Cell::new(false);
    cache.update(LOCK, MAX_SMALL_FILE_SIZE, &|old| {
        let old = old.unwrap_or_default();
        is_swapped.set(old == expected || old == new);
        if is_swapped.get() { new } else { old }.to_vec()
    })?;
    Ok(is_swapped.get())
}

fn await_unlocked(cache: &dyn Writable, report: Report<'_>) -> Result<(), Fault> {
    let mut seen: Option<(Vec<u8>, Instant)> = None;
    loop {
        let held = cache.read(LOCK, MAX_SMALL_FILE_SIZE)?.unwrap_or_default();
        if held.is_empty() {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&held);
        let owner = text.split(' ').next().and_then(Owner::parse);
        let is_alive = match (&owner, &seen) {
            (None, _) => false,
            (Some(owner), _) if owner.is_local() => {
                owner.is_alive(Path::new(LOCK), LOCK_TIMEOUT)?
            }
            (_, Some((earlier, since))) if *earlier == held => since.elapsed() < LOCK_TIMEOUT,
            _ => true,
        };
        if !is_alive {
            swap(cache, &held, b"")?;
            continue;
        }
        if let (None, Some(owner)) = (&seen, &owner) {
            report(Event::Waiting(owner.host().to_owned()));
        }
        if seen.as_ref().is_none_or(|(earlier, _)| *earlier != held) {
            seen = Some((held, Instant::now()));
        }
        thread::sleep(POLL_INTERVAL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_of_format_1_is_read_and_written_alike() {
        let text = include_str!("../../../tests/fixtures/receipt/1.json");
        let read: Contents = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), text.trim_end());
    }
}
