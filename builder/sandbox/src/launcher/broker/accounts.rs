//! A name for a user whom only a directory server knows, since a build cannot reach one.

use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{getegid, geteuid};

use crate::request::program_environment;

/// The account files that lack our user or group, each with the text that the build reads instead.
pub(super) struct Accounts(Vec<(&'static Path, String)>);

impl Accounts {
    pub(super) fn missing_on_host() -> Self {
        let (user, group) = (geteuid().to_string(), getegid().to_string());
        let home = program_environment().find(|(name, _)| name == "HOME");
        let home = home.map_or("/".into(), |(_, home)| home.display().to_string());
        let home = home.replace([':', '\n'], "_");
        let wanted = [
            (
                "/etc/passwd",
                &user,
                format!("hstore:x:{user}:{group}::{home}:/bin/sh"),
            ),
            ("/etc/group", &group, format!("hstore:x:{group}:")),
        ];
        let mut files = Vec::new();
        for (path, id, line) in wanted {
            let text = fs_err::read_to_string(path).unwrap_or_default();
            if !text.lines().any(|line| line.split(':').nth(2) == Some(id)) {
                files.push((Path::new(path), format!("{line}\n{text}")));
            }
        }
        Self(files)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy of what stands in for `path`, if anything does.
    pub(super) fn open(&self, path: &Path) -> Option<OwnedFd> {
        let (_, text) = self.0.iter().find(|(replaced, _)| *replaced == path)?;
        let mut file = std::fs::File::from(memfd_create("accounts", MFdFlags::MFD_CLOEXEC).ok()?);
        file.write_all(text.as_bytes()).ok()?;
        file.rewind().ok()?;
        Some(file.into())
    }
}
