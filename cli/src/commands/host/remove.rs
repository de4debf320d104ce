//! `hstore host remove`: withdraws the declaration of externals.

use hstore_diagnostic::{Result, bail};
use hstore_spec::VersionSet;

use crate::arguments::parse_specs;
use crate::context::Context;

#[derive(clap::Args)]
pub(crate) struct Remove {
    /// The packages: `python` with all of its versions, or `python@3.11` with those alone
    #[arg(required = true, value_name = "PACKAGE")]
    specs: Vec<String>,
}

impl Remove {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let settings = &context.settings;
        for spec in parse_specs(&self.specs)? {
            let name = spec.name.as_deref().unwrap_or_default();
            let path = ["packages", name, "externals"];
            let is_whole = spec.versions == VersionSet::any();
            let is_removed = if is_whole {
                settings.unset(&path)?
            } else {
                settings.edit(|document| context.withdraw(document, name, &spec.versions))?
            };
            match settings.layer_of(&path) {
                _ if is_removed => context.ui.status("Removed", &spec),
                Some(layer) if is_whole => bail!(
                    "`{name}` is declared in {}",
                    layer.origin,
                    hint = "edit that file"
                ),
                _ => bail!(
                    "`{spec}` is not declared as an external",
                    hint = "`hstore host list` shows those that are"
                ),
            }
        }
        Ok(())
    }
}
