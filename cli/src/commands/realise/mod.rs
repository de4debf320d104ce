//! The realise commands.

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self, _context: &crate::context::Context) -> anyhow::Result<()> {
        match self {}
    }
}
