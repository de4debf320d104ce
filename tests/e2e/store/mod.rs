//! `list`, `pin`, `gc` and `verify`.

mod collecting;
mod damage;
mod every_file;
mod repairing;

use crate::{
    profile::program,
    site::{Site, recipe},
};

/// `app` runs `lib`, which was made with `tool`.
pub(crate) fn small_stack() -> Site {
    Site::new()
        .with(program("app", &["lib"]))
        .with(program("lib", &[]).needs("tool", "build"))
        .with(recipe("tool"))
}

/// The names of the installed packages.
pub(crate) fn listed(site: &Site) -> String {
    let list = site.json("list --json");
    list.as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["name"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Empties a read-only file, as a crash may.
pub(crate) fn truncate(file: &std::path::Path) {
    hstore_store::disk::set_mode(file, 0o755).unwrap();
    fs_err::write(file, "").unwrap();
}
