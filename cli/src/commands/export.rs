//! `hstore export` and `sbom`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::export::{self, Exported, Selection};
use hstore_ops::project::SyncOptions;

use crate::arguments::{BuildFlags, ProfileFlag, SolveFlags, parse_queries, parse_specs};
use crate::ui::{Ui, size};

#[derive(Args)]
pub(crate) struct Export {
    /// The packages [default: those of this folder's project, or else of the profile]
    #[arg(value_name = "SPEC", conflicts_with = "profile")]
    specs: Vec<String>,
    /// The kind of image
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write, or oci://HOST/REPOSITORY[:TAG] to push to a registry
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Also include what is restricted, or what a recipe forbids passing on
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    profile: ProfileFlag,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    build: BuildFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A container image, for Podman, Docker and registries
    Oci,
    /// A filesystem in one file, for Apptainer
    Squashfs,
    /// An archive that works wherever it is unpacked; FILE may end in .gz or .zst
    Tar,
}

#[derive(Args)]
pub(crate) struct Sbom {
    /// Installed packages [default: those of this folder's project, or else of the profile]
    #[arg(value_name = "SPEC", conflicts_with = "profile")]
    specs: Vec<String>,
    #[command(flatten)]
    profile: ProfileFlag,
    #[command(flatten)]
    solve: SolveFlags,
}

impl Export {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let options = export::Export {
            format: match self.format {
                Format::Oci => export::Format::Oci,
                Format::Squashfs => export::Format::Squashfs,
                Format::Tar => export::Format::Tar,
            },
            output: self.output,
            private: self.private,
        };
        options.check()?;
        let (solve, build) = (self.solve.options(), self.build.options());
        let selection = match self.specs.as_slice() {
            [] => {
                let sync = SyncOptions {
                    build,
                    ..SyncOptions::default()
                };
                Selection::of_profile(
                    session,
                    self.profile.profile.as_deref(),
                    &solve,
                    Some(&sync),
                )?
            }
            specs => Selection::realise(session, &parse_specs(specs)?, &solve, &build)?,
        };
        match export::export(session, &selection, &options)? {
            Exported::Written(bytes) => {
                let file = options.output.display();
                ui.status("Exported", format_args!("{file} ({})", size(bytes)));
            }
            Exported::Pushed(pushed) => ui.status(
                "Pushed",
                format_args!(
                    "{}@{} ({} sent, {} there already)",
                    pushed.reference,
                    pushed.digest,
                    size(pushed.sent),
                    size(pushed.shared)
                ),
            ),
        }
        Ok(())
    }
}

impl Sbom {
    pub(super) fn run(self, session: &Session, ui: &Ui) -> Result<()> {
        let solve = self.solve.options();
        let selection = match self.specs.as_slice() {
            [] => Selection::of_profile(session, self.profile.profile.as_deref(), &solve, None)?,
            specs => Selection::installed(session, &parse_queries(specs)?, &solve)?,
        };
        ui.write(selection.bill(session)?.as_bytes())
    }
}
