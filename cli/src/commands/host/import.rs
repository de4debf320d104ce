//! `hstore host import`: takes over a site's `packages.yaml` or `compilers.yaml`.

use std::path::PathBuf;

use hstore_builder::host::Installation;
use hstore_diagnostic::{Error, Result, ensure};

use super::place;
use crate::context::Context;
use crate::settings;

#[derive(clap::Args)]
pub(crate) struct Import {
    /// Spack's packages.yaml or compilers.yaml, or the folder that holds them
    file: PathBuf,
}

impl Import {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        ensure!(
            self.file.exists(),
            "{} does not exist",
            self.file.display(),
            hint = "a user's own is usually ~/.spack/packages.yaml"
        );
        let import = context.read_spack_settings(&self.file)?;
        let externals = import.externals.into_iter();
        let externals: Vec<_> = externals
            .map(|each| Installation {
                spec: each.spec,
                external: each.external,
            })
            .collect();
        context.settings.edit(|document| {
            for (package, preferences) in &import.preferences {
                for (key, value) in preferences.as_table().into_iter().flatten() {
                    settings::set(
                        document,
                        &["packages", package, key],
                        value.to_string().parse().map_err(Error::foreign)?,
                    )?;
                }
            }
            context.declare(document, &externals)
        })?;
        for Installation { spec, external } in &externals {
            context
                .ui
                .status("Added", format_args!("{spec} {}", place(external)));
        }
        if !import.preferences.is_empty() {
            let names: Vec<_> = import.preferences.keys().map(String::as_str).collect();
            context.ui.status(
                "Imported",
                format_args!("the preferences for {}", names.join(", ")),
            );
        }
        Ok(())
    }
}
