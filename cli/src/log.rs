//! The log of `-v`, `-vv` and `HSTORE_LOG`, which goes to stderr.

use std::time::Instant;
use std::{fmt, io};

use hstore_config::variable;
use hstore_diagnostic::{Error, Result, diagnostic};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::{format::Writer, time::FormatTime};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::ui::Ui;

/// Starts the log, unless nothing is to be logged. `HSTORE_LOG` outranks the flags.
pub(crate) fn start(verbosity: u8, ui: &Ui) -> Result<()> {
    let filter = variable("HSTORE_LOG");
    let targets: Targets = match (&filter, verbosity) {
        (Some(filter), _) => filter.to_string_lossy().parse().map_err(|error| {
            Error::foreign(error).context(diagnostic!(
                "cannot use HSTORE_LOG",
                hint = "write a level, or modules with levels: `info,hstore_builder::plan=debug`"
            ))
        })?,
        (None, 0) => return Ok(()),
        (None, 1) => Targets::new().with_default(LevelFilter::INFO),
        (None, _) => Targets::new().with_default(LevelFilter::DEBUG),
    };
    // Our own events never hold a secret. Those of the HTTP libraries may.
    let ours = filter_fn(|event| event.target().starts_with("hstore"));
    let ui = ui.clone();
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(Elapsed(Instant::now()))
        .with_target(filter.is_some() || verbosity > 1)
        .with_writer(move || AboveBars(ui.clone()));
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .with(ours)
        .init();
    Ok(())
}

/// Starts each line with the time since the command began.
struct Elapsed(Instant);

impl FormatTime for Elapsed {
    fn format_time(&self, line: &mut Writer<'_>) -> fmt::Result {
        write!(line, "{:7.3}s", self.0.elapsed().as_secs_f64())
    }
}

/// Writes whole lines to stderr without tearing the progress bars.
struct AboveBars(Ui);

impl io::Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.message(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
