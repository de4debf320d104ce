//! What a bug report must say about the machine and the settings.
//!
//! A value is shown only if its kind can hold no secret. Of the others it says that they are set.

use std::path::Path;

use hstore_config::{KEYS, Kind, processors, variable};
use hstore_loader::OsRelease;
use hstore_spec::target;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use toml::Value;

use super::{Finding, filesystem};
use crate::Session;

/// The settings whose text is one of a few words.
const CHOICES: [&str; 3] = ["executor", "sandbox", "target"];

/// The variables that change how hstore reaches servers, modules and Slurm.
const VARIABLES: &str = "all_proxy http_proxy https_proxy no_proxy ALL_PROXY HTTP_PROXY \
    HTTPS_PROXY NO_PROXY SSL_CERT_FILE AWS_ENDPOINT_URL AWS_PROFILE LD_LIBRARY_PATH LD_PRELOAD \
    LMOD_CMD MODULES_CMD MODULEPATH PE_ENV SLURM_JOB_ID APPTAINER_CONTAINER";

/// Files that hold 1 where a site has hardened the system.
const HARDENINGS: [(&str, &str); 3] = [
    ("/proc/sys/crypto/fips_enabled", "FIPS mode"),
    ("/sys/fs/selinux/enforce", "SELinux"),
    (
        "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        "AppArmor",
    ),
];

pub(super) fn describe(session: &Session) -> Vec<Finding> {
    let set = VARIABLES.split(' ').filter(|name| variable(name).is_some());
    vec![
        Finding::ok("hstore", env!("CARGO_PKG_VERSION")),
        Finding::ok("system", system()),
        Finding::ok("limits", limits()),
        Finding::ok("disks", disks(session)),
        Finding::ok("settings", list(settings(session))),
        Finding::ok("variables", list(set.map(String::from))),
    ]
}

fn system() -> String {
    let release = OsRelease::read();
    let name = release.get("PRETTY_NAME").unwrap_or("an unknown system");
    let kernel = nix::sys::utsname::uname().map(|it| it.release().display().to_string());
    let mut parts = vec![
        name.to_owned(),
        format!("Linux {}", kernel.unwrap_or_default()),
        format!("{} x {}", processors(), target::host()),
    ];
    let is_on = |file| fs_err::read_to_string(file).is_ok_and(|text| text.trim() == "1");
    let hardenings = HARDENINGS.into_iter().filter(|&(file, _)| is_on(file));
    parts.extend(hardenings.map(|(_, name)| name.to_owned()));
    parts.extend(nix::unistd::geteuid().is_root().then(|| "superuser".into()));
    list(parts)
}

fn limits() -> String {
    let limits = [
        (Resource::RLIMIT_NPROC, 1, "processes"),
        (Resource::RLIMIT_NOFILE, 1, "open files"),
        (Resource::RLIMIT_AS, 1 << 20, "MiB of address space"),
        (Resource::RLIMIT_DATA, 1 << 20, "MiB of data"),
        (Resource::RLIMIT_FSIZE, 1 << 20, "MiB in a file"),
        (Resource::RLIMIT_CPU, 1, "seconds of processor time"),
    ];
    list(limits.into_iter().filter_map(|(resource, unit, what)| {
        let (soft, _) = getrlimit(resource).ok()?;
        (soft != RLIM_INFINITY).then(|| format!("{} {what}", soft / unit))
    }))
}

fn disks(session: &Session) -> String {
    let build = session.build_directory().ok();
    let places = [
        ("home", Some(session.home())),
        ("base", Some(session.config.base_dir.as_path())),
        ("builds", build.as_deref()),
    ];
    list(places.map(|(what, path): (_, Option<&Path>)| {
        let kind = path.and_then(filesystem::kind);
        format!("{what} on {}", kind.as_deref().unwrap_or("an unknown kind"))
    }))
}

fn settings(session: &Session) -> impl Iterator<Item = String> {
    KEYS.iter().filter_map(|key| {
        let (name, value) = (key.name, session.config.settings.value(key.name)?);
        let is_plain = matches!(key.kind, Kind::Switch | Kind::Count) || CHOICES.contains(&name);
        Some(match value {
            _ if is_plain => format!("{name} = {value}"),
            Value::Table(table) => format!("{name} ({})", table.len()),
            _ => name.to_owned(),
        })
    })
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}
