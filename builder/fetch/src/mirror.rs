//! One mirror, and what has been learnt about it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hstore_diagnostic::Diagnostic;
use hstore_store::transport::{
    self, Access, Download, Location, Network, Transport, TransportError,
};
use rustc_hash::FxHashMap;

use crate::{Event, Report, locked};

/// A directory, web server or bucket of sources.
pub struct Mirror {
    name: String,
    transport: Box<dyn Transport>,
    is_local: bool,
    /// A server that is down is not waited for again.
    is_down: Arc<AtomicBool>,
    /// A server's answers. They last for one command, so that a miss is never stale.
    answers: Mutex<FxHashMap<String, bool>>,
}

impl Mirror {
    /// Contacts nothing yet.
    pub fn open(
        name: &str,
        location: &Location,
        access: &Access,
        network: &Network,
    ) -> transport::Result<Self> {
        let is_local = location.as_path().is_some();
        Ok(Self {
            name: name.to_owned(),
            transport: transport::open(location, access, network)?,
            is_local,
            is_down: Arc::new((!is_local && network.is_offline()).into()),
            answers: Mutex::default(),
        })
    }

    /// Whether it is a directory, where a look-up costs only a `stat`.
    pub(crate) fn is_local(&self) -> bool {
        self.is_local
    }

    /// Whether it is no longer asked, since it could not be reached.
    pub(crate) fn is_down(&self) -> bool {
        self.is_down.load(Ordering::Relaxed)
    }

    pub(crate) fn has(&self, key: &str, report: Report<'_>) -> bool {
        if let Some(path) = self.transport.local_path(key) {
            return path.is_file();
        }
        if self.is_down() {
            return false;
        }
        if let Some(answer) = locked(&self.answers).get(key) {
            return *answer;
        }
        let size = self.transport.size(key).inspect_err(|error| {
            if !self.is_down.swap(true, Ordering::Relaxed) {
                report(Event::Warning(
                    Diagnostic::of(error)
                        .about(format_args!("leaving out the mirror `{}`", self.name)),
                ));
            }
        });
        let answer = matches!(size, Ok(Some(_)));
        locked(&self.answers).insert(key.to_owned(), answer);
        answer
    }

    pub(crate) fn get(&self, key: &str) -> transport::Result<Option<Download>> {
        if self.is_down() {
            return Ok(None);
        }
        let is_down = Arc::clone(&self.is_down);
        let note = move |error: &TransportError| {
            is_down.fetch_or(error.affects_whole_location(), Ordering::Relaxed);
        };
        let download = self.transport.get(key).inspect_err(&note)?;
        Ok(download.map(|download| download.inspect_failure(note)))
    }
}
