//! How far the solve of a project's roots has come.

use std::sync::{Mutex, PoisonError};

use crate::{Event, Reporter};

/// Counts in halves of a root, since `when_possible` comes to each twice. Its end is reported when
/// it is dropped, so also after a failure.
pub(super) struct Progress<'a> {
    reporter: &'a dyn Reporter,
    total: usize,
    halves: Mutex<usize>,
}

impl<'a> Progress<'a> {
    pub(super) fn start(reporter: &'a dyn Reporter, total: usize) -> Self {
        reporter.report(Event::Solving { done: 0, total });
        Self {
            reporter,
            total,
            halves: Mutex::default(),
        }
    }

    pub(super) fn add_roots(&self, roots: usize) {
        self.add_halves(2 * roots);
    }

    pub(super) fn add_halves(&self, more: usize) {
        let mut halves = self.halves.lock().unwrap_or_else(PoisonError::into_inner);
        *halves += more;
        let (done, total) = (*halves / 2, self.total);
        if (1..total).contains(&done) {
            self.reporter.report(Event::Solving { done, total });
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        let (done, total) = (self.total, self.total);
        self.reporter.report(Event::Solving { done, total });
    }
}
