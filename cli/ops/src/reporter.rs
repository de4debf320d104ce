//! How operations tell of their progress.

use hstore_builder::{plan::Plan, schedule, source};
use hstore_diagnostic::{Diagnostic, Error};
use hstore_store::cache;

use crate::forecast::Forecast;

/// Receives what happens during an operation, from any thread.
pub trait Reporter: Send + Sync {
    /// Receives one event.
    fn report(&self, event: Event<'_>);

    /// Whether long lists should be given in full.
    fn is_verbose(&self) -> bool {
        false
    }

    /// Whether somebody watches, and so has a use for each build's latest line.
    fn is_watched(&self) -> bool {
        false
    }

    /// Asks the user a question, if there is one to ask, and returns whether they said yes.
    fn confirm(&self, _question: &str) -> bool {
        false
    }

    /// Called before `steps` steps of `plan` are carried out. The result is dropped after them.
    fn start_work<'a>(
        &'a self,
        plan: &'a Plan,
        forecast: Forecast,
        steps: usize,
    ) -> WorkReporter<'a>;
}

/// Receives the events of one plan while it is carried out.
pub type WorkReporter<'a> = Box<dyn Fn(WorkEvent) + Sync + 'a>;

/// Something that happens during an operation.
pub enum Event<'a> {
    /// A verb and its subject, such as `Added` and `zlib@1.3`.
    Status(&'a str, String),
    /// Something that is good to know.
    Note(Diagnostic),
    /// Something is wrong, and the operation goes on.
    Warning(Diagnostic),
    /// A next step that belongs to no error.
    Hint(String),
    /// One part of the operation has failed, and the others go on.
    Error(&'a Error),
    /// A repository is being indexed.
    Index(hstore_loader::Event),
    /// A project's roots are being solved. The first event has none done, and the last has all.
    Solving {
        /// How many have an answer.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// A dry run would carry this plan out.
    Preview(&'a Plan, Forecast),
    /// A source is being fetched.
    Source(source::Event),
    /// A cache is being used.
    Cache(cache::Event),
    /// A signal has stopped the builds, and the process is about to end.
    Interrupted,
}

/// Something that happens while a plan is carried out.
pub enum WorkEvent {
    /// The node at this position of the plan has advanced.
    Node(usize, schedule::Event),
    /// The build at this position has printed a line.
    Output(usize, String),
    /// A second build of an installed node has ended.
    Rebuilt {
        /// Its position in the plan.
        position: usize,
        /// Whether its files equal the installed ones.
        is_identical: bool,
    },
    /// A source is being fetched.
    Source(source::Event),
    /// A cache is being used.
    Cache(cache::Event),
}
