//! The confinement of recipes while they are read: the host's system, no network and no writes.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use hstore_sandbox::{Policy, Sandbox, View, is_in_system};

use super::Python;

/// A Python that starts inside a sandbox.
#[derive(Clone, Debug)]
pub struct ConfinedPython {
    /// The sandbox.
    pub sandbox: Sandbox,
    /// The interpreter.
    pub python: Python,
}

impl hstore_loader::Confine for ConfinedPython {
    fn python(&self, readable: &[PathBuf]) -> io::Result<Command> {
        // Some recipes choose a default by what is on PATH.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let programs =
            std::env::split_paths(&path).filter(|directory| self.sandbox.may_show(directory));
        let python = Some(self.python.prefix.clone()).filter(|prefix| prefix.as_os_str() != "/usr");
        let shown = programs
            .filter(|directory| !is_in_system(directory))
            .chain(python);
        let prefixes = shown
            .chain(readable.iter().cloned())
            .filter(|path| path.exists())
            .collect();
        let mut command = self.sandbox.command(
            &Policy::new(View {
                prefixes,
                ..View::default()
            }),
            &self.python.executable,
        )?;
        command.env("PATH", path);
        Ok(command)
    }
}
