//! `hstore host remove`: withdraws the declaration of externals.

use anyhow::{Result, bail};

use crate::context::Context;

#[derive(clap::Args)]
pub(crate) struct Remove {
    /// The packages, each with all of its versions
    #[arg(required = true, value_name = "PACKAGE")]
    names: Vec<String>,
}

impl Remove {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        for name in &self.names {
            let path = ["packages", name, "externals"];
            if !context.settings.unset(&path)? {
                match context.settings.layer_of(&path) {
                    Some(layer) => bail!(
                        "`{name}` is declared in {}\nhint: edit that file",
                        layer.origin
                    ),
                    None => bail!(
                        "`{name}` is not declared as an external\nhint: `hstore host list` shows those that are"
                    ),
                }
            }
            context.ui.status("Removed", name);
        }
        Ok(())
    }
}
