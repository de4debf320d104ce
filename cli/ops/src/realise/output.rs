//! Copies the output of running builds into hstore's own log, and reports their latest lines.
//!
//! A build writes straight to its log file, here or on a cluster's node, so the file is followed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use hstore_builder::plan::Plan;
use hstore_builder::schedule::{Event, Progress};
use tracing::{Level, info};

use crate::{Session, WorkEvent};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

type Report<'a> = &'a (dyn Fn(WorkEvent) + Sync);

/// The place that has been reached in one build's log.
struct Tail {
    node: String,
    file: BufReader<fs_err::File>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
}

/// Runs `work`, which must send its events to the function that it is given in place of `report`.
pub(super) fn follow<T>(
    session: &Session,
    plan: &Plan,
    report: Report<'_>,
    work: impl FnOnce(Report<'_>) -> T,
) -> T {
    if !tracing::enabled!(Level::INFO) && !session.reporter.is_watched() {
        return work(report);
    }
    let logs = session.logs();
    let tails = Mutex::new(BTreeMap::<usize, Tail>::new());
    let tails = || tails.lock().unwrap_or_else(PoisonError::into_inner);
    let observe = |event: WorkEvent| {
        if let WorkEvent::Node(position, event) = &event {
            let (mut tails, vertex) = (tails(), &plan.graph[*position]);
            match (event, tails.get_mut(position)) {
                // A build has started its log by the time that it enters a phase.
                (Event::Progress(Progress::Phase(_)), None) => {
                    if let Ok(file) = fs_err::File::open(logs.path(&vertex.into())) {
                        let tail = Tail {
                            node: vertex.node.to_string(),
                            file: BufReader::new(file),
                            line: Vec::new(),
                        };
                        tails.insert(*position, tail);
                    }
                }
                (Event::Progress(Progress::Phase(_)), Some(tail)) => drop(tail.catch_up()),
                _ => tails.remove(position).into_iter().for_each(Tail::finish),
            }
        }
        report(event);
    };
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        let poll = move || {
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                for (&position, tail) in tails().iter_mut() {
                    if let Some(line) = tail.catch_up() {
                        report(WorkEvent::Output(position, line));
                    }
                }
            }
        };
        // Without this thread, the output still comes at the end of each phase.
        let _ = thread::Builder::new().spawn_scoped(scope, poll);
        let outcome = work(&observe);
        std::mem::take(&mut *tails())
            .into_values()
            .for_each(Tail::finish);
        outcome
    })
}

impl Tail {
    /// Returns the last of the new lines that is not empty.
    fn catch_up(&mut self) -> Option<String> {
        let mut last = None;
        while self.file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            last = Some(self.log_line())
                .filter(|line| !line.is_empty())
                .or(last);
        }
        last
    }

    fn finish(mut self) {
        self.catch_up();
        if !self.line.is_empty() {
            self.log_line();
        }
    }

    fn log_line(&mut self) -> String {
        let line = String::from_utf8_lossy(self.line.trim_ascii_end()).into_owned();
        info!("{} | {line}", self.node);
        self.line.clear();
        line
    }
}
