//! What this machine lends to builds.

mod add;
mod declarations;
mod refresh;
mod variables;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hstore_builder::host::Installation;
use hstore_diagnostic::{Error, Result, bail, ensure};
use hstore_project::{DeclaredExternal, Import};
use hstore_spec::{External, Spec, VersionSet};

use self::declarations::{declare, relate, withdraw};
pub(crate) use self::variables::{add_run_environment, run_environment};
use crate::Session;

pub use self::add::{AddOptions, add};
pub use self::refresh::{Refreshed, refresh};

/// Withdraws the declarations of the externals that meet `specs`.
pub fn remove(session: &Session, specs: &[Spec]) -> Result<()> {
    let settings = &session.config.settings;
    for spec in specs {
        let name = spec.name.as_deref().unwrap_or_default();
        let path = ["packages", name, "externals"];
        let is_whole = spec.versions == VersionSet::any();
        let is_removed = if is_whole {
            settings.unset(&path)?
        } else {
            settings.edit(|document| withdraw(session, document, name, &spec.versions))?
        };
        if is_removed {
            session.status("Removed", spec);
        } else if is_whole && let Some(layer) = settings.layer_of(&path) {
            bail!(
                "`{name}` is declared in {}",
                layer.origin,
                hint = "edit that file"
            );
        } else {
            bail!(
                "`{spec}` is not declared as an external",
                hint = "`hstore host list` shows those that are"
            );
        }
    }
    Ok(())
}

/// Takes over the externals and preferences of Spack's `packages.yaml` or `compilers.yaml`.
pub fn import(session: &Session, file: &Path) -> Result<()> {
    ensure!(
        file.exists(),
        "{} does not exist",
        file.display(),
        hint = "a user's own is usually ~/.spack/packages.yaml"
    );
    take_over(session, &read_spack_settings(session, file)?)
}

/// Writes the externals and preferences of Spack's settings into the home's.
pub(crate) fn take_over(session: &Session, import: &Import) -> Result<()> {
    let installation = |each: &DeclaredExternal| Installation {
        spec: each.spec.clone(),
        external: each.external.clone(),
    };
    let externals: Vec<_> = import.externals.iter().map(installation).collect();
    session.config.settings.edit(|document| {
        for (package, preferences) in &import.preferences {
            for (key, value) in preferences.as_table().into_iter().flatten() {
                hstore_config::set(
                    document,
                    &["packages", package, key],
                    value.to_string().parse().map_err(Error::foreign)?,
                )?;
            }
        }
        for (key, value) in &import.settings {
            hstore_config::set(
                document,
                &[key],
                value.to_string().parse().map_err(Error::foreign)?,
            )?;
        }
        declare(session, document, &externals)?;
        let mut both = import.externals.iter().zip(&externals);
        both.try_for_each(|(declared, installation)| {
            relate(session, document, installation, declared)
        })
    })?;
    for key in import.settings.keys() {
        session.status("Imported", format_args!("the setting `{key}`"));
    }
    for Installation { spec, external } in &externals {
        session.status("Added", format_args!("{spec} {}", place(external)));
    }
    if !import.preferences.is_empty() {
        let names: Vec<_> = import.preferences.keys().map(String::as_str).collect();
        session.status(
            "Imported",
            format_args!("the preferences for {}", names.join(", ")),
        );
    }
    Ok(())
}

/// Reads Spack's `packages.yaml` or `compilers.yaml`, and warns of what is left behind.
fn read_spack_settings(session: &Session, file: &Path) -> Result<Import> {
    let import = Import::read(file, &session.interpolation())?;
    warn_of_rest(session, &import);
    Ok(import)
}

pub(crate) fn warn_of_rest(session: &Session, import: &Import) {
    if let Some(warning) = import.ignored_keys.warning() {
        session.warn(warning);
    }
    for unsupported in &import.ignored_keys.unsupported {
        session.warn(format_args!(
            "not imported: {}: {}",
            unsupported.place, unsupported.cause
        ));
    }
}

/// Deletes the copies of the host's files that are out of date or can be made again. Returns their
/// size before and after, unless another command changed them while they were measured.
pub fn prune(session: &Session) -> Result<Option<(u64, u64)>> {
    let host = session.host()?;
    let used = || size_once(&session.config.base_dir);
    let before = used();
    host.remove_unused_layers()?;
    Ok(before.zip(used()))
}

/// The bytes in a folder's files, each of which counts once however many names it has.
fn size_once(folder: &Path) -> Option<u64> {
    let mut sizes = HashMap::new();
    for item in walkdir::WalkDir::new(folder) {
        let found = item.ok()?.metadata().ok()?;
        sizes.extend(found.is_file().then(|| (found.ino(), found.len())));
    }
    Some(sizes.values().sum())
}

/// The package of an installation.
pub fn name(installation: &Installation) -> &str {
    installation.spec.name.as_deref().unwrap_or_default()
}

/// `gcc@12.2.0`
pub fn label(installation: &Installation) -> String {
    let (name, version) = (name(installation), installation.spec.versions.as_single());
    version.map_or_else(|| name.to_owned(), |version| format!("{name}@{version}"))
}

/// `in /usr`, or `from the module cuda/12`
pub fn place(external: &External) -> String {
    match external.modules.as_slice() {
        [] => format!("in {}", external.prefix.display()),
        [module] => format!("from the module {module}"),
        modules => format!("from the modules {}", modules.join(", ")),
    }
}
