//! `hstore mirror create`.

use hstore_diagnostic::Result;
use hstore_ops::Session;
use hstore_ops::mirror;

use crate::arguments::AccessFlags;
use crate::arguments::{SolveFlags, parse_specs};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Create {
    /// A directory, an s3:// URL, or the name of a mirror. What it holds already stays
    #[arg(value_name = "DIR")]
    mirror: String,
    /// The packages, such as `hdf5@1.10 +mpi ^mpich`
    #[arg(value_name = "SPEC", required = true)]
    specs: Vec<String>,
    /// Include sources that `permissions` or a recipe restricts, because the mirror stays within your licence
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    solve: SolveFlags,
    #[command(flatten)]
    access: AccessFlags,
}

impl Create {
    pub(super) fn run(self, session: &Session, _ui: &Ui) -> Result<()> {
        let options = mirror::Create {
            mirror: self.mirror,
            specs: parse_specs(&self.specs)?,
            private: self.private,
            solve: self.solve.options(),
            access: self.access.options(),
        };
        mirror::create(session, &options)
    }
}
