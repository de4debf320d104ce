//! The lock files of npm and yarn.

mod berry;
mod npm;
mod npm_cache;
mod settings;
mod yarn;

use hstore_diagnostic::{Diagnostic, diagnostic};
use serde_json::Value;

pub(super) use self::berry::YarnBerry;
pub(super) use self::npm::Npm;
pub(super) use self::yarn::YarnClassic;
use super::{Package, Project};

pub(super) fn has_dependencies(project: &Project<'_>) -> bool {
    let manifest = project.read("package.json").unwrap_or_default();
    let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    let dependencies = manifest["dependencies"].as_object();
    dependencies.is_some_and(|all| !all.is_empty())
}

/// Where a registry keeps a package's archive, below its own address.
fn archive_path(package: &Package) -> String {
    let Package { name, version, .. } = package;
    let short = name.rsplit('/').next().unwrap_or(name);
    format!("{name}/-/{short}-{version}.tgz")
}

/// A name of its own for each version of a package. It keeps the scope, which chooses the token.
fn alias(package: &Package, number: usize) -> String {
    format!("{}-{number}", package.name)
}

/// Whether the lock file gives a registry's address for it, or none, and not some other URL.
fn is_from_a_registry(package: &Package) -> bool {
    package.origin.is_empty() || package.origin.contains("/-/")
}

/// The name in `@scope/name@range`, and what follows it.
fn split_descriptor(descriptor: &str) -> (&str, &str) {
    match descriptor.match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => (&descriptor[..at], &descriptor[at + 1..]),
        None => (descriptor, ""),
    }
}

/// Names and versions go into the files that the tools are given.
fn check_plain(name: &str, version: &str) -> Result<(), Diagnostic> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.+~@/".contains(letter);
    match !name.is_empty() && name.chars().chain(version.chars()).all(is_plain) {
        true => Ok(()),
        false => Err(diagnostic!("`{name} {version}` is not a package")),
    }
}

/// Packing one from git runs its `prepare` script, and no code of a package may have the network.
fn not_from_a_registry(name: &str) -> Diagnostic {
    diagnostic!("{name} does not come from a registry, and fetching it would run its code")
}

/// Whether a list such as `["linux", "!arm"]` lets a package be installed where `ours` holds.
fn allows<'a>(list: impl IntoIterator<Item = &'a str>, ours: &str) -> bool {
    let (barred, listed): (Vec<_>, Vec<_>) = list.into_iter().partition(|it| it.starts_with('!'));
    barred.iter().all(|item| &item[1..] != ours) && (listed.is_empty() || listed.contains(&ours))
}

/// What packages for one kind of machine test, and its value here.
fn platform(project: &Project<'_>) -> [(&'static str, &'static str); 3] {
    let cpu = match project.processor {
        "aarch64" => "arm64",
        "ppc64le" => "ppc64",
        "riscv64" => "riscv64",
        _ => "x64",
    };
    [("os", "linux"), ("cpu", cpu), ("libc", "glibc")]
}
