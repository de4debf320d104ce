//! Externals that come with modules of their own.
//!
//! Such a module is loaded, never copied: what it sets may depend on who loads it, and where.

use hstore_project::Subject;

use crate::modules::syntax::{is_module_name, short_name};

/// The vendor's modules that make a package work.
pub(super) fn modules(subject: Subject<'_>) -> &[String] {
    let external = subject.node().external.as_ref();
    external.map_or(&[], |external| &external.modules)
}

/// The name for an external's module, which would otherwise be `usual`.
///
/// Lmod holds one module of a name at a time, so ours cannot load a namesake. It takes the
/// vendor's full name and runs that file as a part of itself, or else steps aside.
pub(super) fn name(usual: String, subject: Subject<'_>) -> String {
    let short = short_name(&usual);
    let mut theirs = modules(subject).iter();
    match theirs.find(|name| short_name(name) == short) {
        Some(name) if name.contains('/') && is_module_name(name) => name.clone(),
        Some(_) => format!("{short}-hstore{}", &usual[short.len()..]),
        None => usual,
    }
}

/// The family that stands for `family` where the vendor's module may claim that one itself.
pub(super) fn family(family: &str) -> String {
    format!("hstore_{family}")
}
