//! Projects and stacks: `lock`, `sync` and `module`. Also the settings that steer every solve.

mod policy;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self, _context: &crate::context::Context) -> anyhow::Result<()> {
        match self {}
    }
}
