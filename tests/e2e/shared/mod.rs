//! A site's home: its administrators, its restricted packages, and the notes of its users.

mod administrators;
mod licences;
mod limits;
mod notes;
mod outsiders;
mod permissions;
mod releases;

use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use hstore_store::disk;
use regex::Regex;

use crate::site::{HSTORE, Outcome, Site};

const ADMINISTRATORS: u32 = 62000;
const LICENSEES: u32 = 62001;

/// A Unix user with no account.
#[derive(Clone, Copy)]
struct User {
    name: &'static str,
    id: u32,
    groups: &'static [u32],
    umask: &'static str,
}

const fn user(name: &'static str, id: u32, groups: &'static [u32], umask: &'static str) -> User {
    User {
        name,
        id,
        groups,
        umask,
    }
}

/// Two administrators, of whom only the first has the licence; a user who has it, and one who has not.
const ADA: User = user("ada", 61001, &[ADMINISTRATORS, LICENSEES], "022");
const BOB: User = user("bob", 61002, &[ADMINISTRATORS], "077");
const LIA: User = user("lia", 61003, &[LICENSEES], "022");
const EVE: User = user("eve", 61004, &[], "022");

/// A site whose `home` and `stack` the administrators share. The others have homes of their own.
struct Centre(Site);

impl Centre {
    fn new(site: Site) -> Self {
        assert!(nix::unistd::geteuid().is_root(), "this test needs root");
        disk::set_mode(site.path(""), 0o755).unwrap();
        let directory = |name: &str, owner, group, mode| {
            disk::create_dir_all(site.path(name)).unwrap();
            chown(site.path(name), Some(owner), Some(group)).unwrap();
            disk::set_mode(site.path(name), mode).unwrap();
        };
        directory("home", 0, ADMINISTRATORS, 0o2775);
        directory("stack", 0, ADMINISTRATORS, 0o2775);
        directory("notes", 0, ADMINISTRATORS, 0o1777);
        for user in [ADA, BOB, LIA, EVE] {
            directory(user.name, user.id, user.id, 0o755);
        }
        // The checkout may be closed to other users.
        directory("bin", 0, 0, 0o755);
        if fs_err::hard_link(HSTORE, site.path("bin/hstore")).is_err() {
            fs_err::copy(HSTORE, site.path("bin/hstore")).unwrap();
        }
        site.write(
            "site.toml",
            format!("[repos.toy]\npath = {:?}\n", site.path("repo")),
        );
        Self(site)
    }

    /// A shell script, set to run as `user`.
    fn command(&self, user: User, script: &str) -> Command {
        let site = &self.0;
        let groups = user.groups.iter().chain([&user.id]).map(u32::to_string);
        let mut command = site.program("setpriv");
        command
            .args([
                format!("--reuid={}", user.id),
                format!("--regid={}", user.id),
            ])
            .arg(format!("--groups={}", Vec::from_iter(groups).join(",")))
            .args(["bash", "-ec", &format!("umask {}\n{script}", user.umask)])
            .env(
                "PATH",
                format!("{}:/usr/bin:/bin", site.path("bin").display()),
            )
            .env("HOME", site.path(user.name))
            .env("LC_ALL", "C")
            .env_remove("HSTORE_BASE_DIR");
        if !user.groups.contains(&ADMINISTRATORS) {
            command.env("HSTORE_HOME", site.path(user.name).join("home"));
        }
        command
    }

    fn run(&self, user: User, script: &str) -> Outcome {
        self.0.finish(&mut self.command(user, script))
    }

    #[track_caller]
    fn ok(&self, user: User, script: &str) -> String {
        self.run(user, script).success()
    }

    /// Gives each administrator a key that signs, and has everybody use the home in place.
    fn offer(&self) {
        let keys = [ADA, BOB]
            .map(|User { name, .. }| format!("hstore key generate {name}; hstore key sign {name}"));
        let keys = [self.ok(ADA, &keys[0]), self.ok(BOB, &keys[1])];
        let cache = format!(
            "[caches.centre]\nurl = {:?}\nkeys = {keys:?}\nin_place = true\n",
            self.0.home()
        );
        disk::append(self.0.path("site.toml"), cache).unwrap();
    }

    /// Each script in turn, with what it prints.
    fn story(&self, steps: &[(User, &str)]) -> String {
        let told = steps.iter().map(|&(user, script)| {
            format!("{}$ {script}\n{}", user.name, told(&self.run(user, script)))
        });
        told.collect()
    }
}

/// An outcome without the progress of builds, and with labels for sizes, keys and the names of stacks.
fn told(outcome: &Outcome) -> String {
    let varying = [
        (r"(?m)^ *(Building|Running|Built|Copying|Fetching) .*\n", ""),
        (r"[.\d]+ KiB|[1-9]\d* B\b", "[SIZE]"),
        (r"\b(ada|bob):[A-Za-z0-9+/=_-]{40,}", "$1:[KEY]"),
        (r"stack-[0-9a-f]{8}", "stack"),
        (r"(@[0-9.]+)/[a-z2-7]{7}\b", "$1/[HASH]"),
    ];
    varying
        .iter()
        .fold(outcome.to_string(), |text, (pattern, label)| {
            Regex::new(pattern)
                .unwrap()
                .replace_all(&text, *label)
                .into()
        })
}

/// The same for hstore in a site with one user.
fn story(site: &Site, steps: &[&str]) -> String {
    let told = steps
        .iter()
        .map(|arguments| format!("$ {arguments}\n{}", told(&site.run(arguments))));
    told.collect()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs_err::metadata(path.as_ref())
        .unwrap()
        .permissions()
        .mode()
        & 0o7777
}
