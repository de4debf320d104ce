//! `hstore import`.

use std::path::PathBuf;

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::import::{Trust, survey, take_over};

use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Take over a Spack's repositories, externals, mirrors, build caches and install trees
    ///
    /// It lists them, and writes them into the settings. Nothing of the Spack is changed. Its build
    /// caches need its keys, and on a terminal you are asked about each.
    Spack(Spack),
}

#[derive(clap::Args)]
pub(crate) struct Spack {
    /// The Spack's folder [default: $SPACK_ROOT, or that of `spack` on the PATH]
    root: Option<PathBuf>,
    /// Only list what would be taken over
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Trust this one of Spack's keys, and ask about no other
    #[arg(long, value_name = "FINGERPRINT")]
    trust: Vec<String>,
    /// Trust every key that Spack trusts
    #[arg(long, short, conflicts_with = "trust")]
    yes: bool,
}

impl Command {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let Self::Spack(spack) = self;
        let found = survey(session, spack.root.as_deref())?;
        ui.status("Found", format_args!("Spack in {}", found.root.display()));
        ui.table(found.rows())?;
        if spack.dry_run {
            return Ok(());
        }
        let trust = Trust {
            all: spack.yes,
            fingerprints: spack.trust,
        };
        take_over(session, &found, &trust)
    }
}
