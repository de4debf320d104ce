//! A parallel map with a cap on its threads. Results keep the order of their items.
//!
//! There is no standing pool: threads start with a call and end with it, and the calling thread is
//! one of them. Where the system refuses a thread, as login nodes do past a limit, fewer do the work.

use std::convert::Infallible;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;

use nix::sys::resource::{Resource, getrlimit};

/// A login node has many cores, but also many users.
const MAX_THREADS: usize = 8;

/// How many threads to give to work that keeps a processor busy.
pub fn cpu_threads() -> usize {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    ration(MAX_THREADS.min(*THREADS))
}

/// How many of `wanted` threads or jobs to run at once, given the user's limit on processes.
///
/// Taking all that the system grants would leave none for what each of them has to start.
pub fn ration(wanted: usize) -> usize {
    /// A build, from its sandbox down to the assembler, beside hstore's own threads and a shell.
    const PROCESSES_FOR_EACH: u64 = 16;
    static RATION: LazyLock<usize> = LazyLock::new(|| {
        let limit = getrlimit(Resource::RLIMIT_NPROC).map_or(u64::MAX, |(soft, _)| soft);
        usize::try_from(limit / PROCESSES_FOR_EACH).map_or(usize::MAX, |ration| ration.max(1))
    });
    wanted.min(*RATION)
}

/// Applies `work` to every item, on at most `threads` threads.
pub fn map<'a, T: Sync, R: Send>(
    items: &'a [T],
    threads: usize,
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let Ok(results) = try_map(items, threads, |item| Ok::<R, Infallible>(work(item)));
    results
}

/// Like [`map`], but starts no item after one has failed. The error is that of the earliest item.
pub fn try_map<'a, T: Sync, R: Send, E: Send>(
    items: &'a [T],
    threads: usize,
    work: impl Fn(&'a T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let results = Mutex::new(Vec::from_iter(items.iter().map(|_| None)));
    for_each_index(items.len(), threads, &|index| {
        let result = work(&items[index]);
        let succeeded = result.is_ok();
        results.lock().unwrap_or_else(PoisonError::into_inner)[index] = Some(result);
        succeeded
    });
    // Items start in order, so those without a result all come after a failure.
    let results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.into_iter().flatten().collect()
}

/// Hands out `0..count` until `work` returns `false`. It is not generic, so it is compiled once.
fn for_each_index(count: usize, threads: usize, work: &(dyn Fn(usize) -> bool + Sync)) {
    let next = AtomicUsize::new(0);
    let run = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= count {
                return;
            }
            if !work(index) {
                next.store(count, Ordering::Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..ration(threads.min(count)))
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, run).ok())
            .collect();
        run();
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    });
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_their_order_and_exactly_the_given_threads_work() {
        let items = Vec::from_iter(0..300);
        let all_three = Barrier::new(3);
        let results = map(&items, 3, |item| {
            all_three.wait();
            (item * 2, thread::current().id())
        });
        let (doubled, threads): (Vec<_>, HashSet<_>) = results.into_iter().unzip();
        assert_eq!(doubled, Vec::from_iter((0..600).step_by(2)));
        assert_eq!(threads.len(), 3);
    }

    #[test]
    fn the_earliest_failure_is_reported_and_ends_the_work() {
        let items = Vec::from_iter(0..1000);
        for threads in [0, 1, 4] {
            let started = AtomicUsize::new(0);
            let outcome = try_map(&items, threads, |&item| {
                started.fetch_add(1, Ordering::Relaxed);
                if item < 10 { Ok(item) } else { Err(item) }
            });
            assert_eq!(outcome, Err(10));
            assert!(started.into_inner() <= 10 + threads.max(1));
        }
    }
}
