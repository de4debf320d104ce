//! What every kind of cache must do. [`super::tools`] holds real servers to the same.

use std::{collections::BTreeMap, path::Path, process::Stdio};

use hstore_store::transport::{self, Access, Location, Network, Writable};

use super::{complaints, user};
use crate::profile::{Background, wait_until};
use crate::site::{Site, recipe};

/// A place for caches.
pub(super) struct Backend {
    /// The address that is pushed to.
    pub(super) writable: String,
    /// The address at which the same files are read.
    pub(super) readable: String,
    /// The variables that every user needs.
    pub(super) environment: BTreeMap<String, String>,
}

/// One clause's own cache, to which `ada` has pushed nothing yet.
struct Trial<'a> {
    backend: &'a Backend,
    ada: &'a Site,
    key: &'a str,
    name: &'a str,
}

type Clause = fn(&Trial<'_>);

impl Backend {
    fn user(&self) -> Site {
        let sites = self
            .environment
            .iter()
            .fold(user(), |site, (name, value)| site.env(name, value));
        // Random bytes do not compress, so this takes several parts in S3.
        sites.with(recipe("large").shell("head -c 20000000 /dev/urandom > $out/noise"))
    }

    pub(super) fn check_contract(&self) {
        let ada = self.user();
        ada.ok("realise app large");
        let key = ada.ok("key generate ada");
        let clauses: [(&str, Clause); 7] = [
            (
                "miss",
                a_miss_is_not_remembered_and_a_push_sends_the_closure_once,
            ),
            ("large", a_large_entry_arrives_whole),
            ("lost", a_push_restores_a_lost_archive),
            (
                "altered",
                an_altered_archive_is_refused_until_it_is_pushed_again,
            ),
            ("index", an_index_is_only_a_hint),
            ("race", concurrent_pushes_lose_nothing),
            (
                "prune",
                a_prune_keeps_what_is_locked_or_recent_and_a_push_waits_for_it,
            ),
        ];
        for (name, clause) in clauses {
            clause(&Trial {
                backend: self,
                ada: &ada,
                key: &key,
                name,
            });
        }
    }
}

impl Trial<'_> {
    fn address(&self) -> String {
        format!("{}/{}", self.backend.writable, self.name)
    }

    /// Pushes, and returns the summary without the address.
    #[track_caller]
    fn push(&self, arguments: &str) -> String {
        let outcome = self.ada.run(&format!(
            "cache push {} {arguments} --key ada",
            self.address()
        ));
        outcome.success();
        outcome
            .stderr
            .lines()
            .last()
            .unwrap()
            .trim()
            .replace(&format!(" to {}", self.address()), "")
    }

    fn reader(&self) -> Site {
        let site = self.backend.user().with_longer_home();
        site.trust(format!("{}/{}", self.backend.readable, self.name), self.key);
        site
    }

    /// Changes the cache behind hstore's back, in the one file that is in `folder` and has `ending`.
    fn tamper(&self, folder: &str, ending: &str, change: impl FnOnce(&dyn Writable, &str)) {
        let location = Location::parse(&self.address(), Path::new("/")).unwrap();
        let access = Access {
            environment: self.backend.environment.clone(),
            ..Access::default()
        };
        let transport = transport::open(&location, &access, &Network::default()).unwrap();
        let files = transport.writable().unwrap();
        let mut keys = files.list(folder).unwrap();
        keys.retain(|key| key.ends_with(ending));
        assert_eq!(keys.len(), 1, "{keys:?}");
        change(files, &keys[0]);
    }
}

#[track_caller]
fn assert_refuses_app(site: &Site, reason: &str) {
    let outcome = site.run("realise --no-build app");
    assert!(
        outcome.code == Some(1) && complaints(&outcome).contains(reason),
        "{outcome}"
    );
    assert!(!site.names().contains(&"app".into()));
}

fn a_miss_is_not_remembered_and_a_push_sends_the_closure_once(trial: &Trial<'_>) {
    let bob = trial.reader();
    assert_refuses_app(&bob, "--no-build");
    assert_eq!(trial.push("lib"), "Finished 1 entry sent, 0 already there");
    assert_eq!(trial.push("app"), "Finished 1 entry sent, 1 already there");
    bob.substitutes_app();
    assert_eq!(bob.names(), ["app", "lib"]);
}

fn a_large_entry_arrives_whole(trial: &Trial<'_>) {
    trial.push("large");
    let noise = |site: &Site| fs_err::read(site.realise("--no-build large").join("noise")).unwrap();
    assert!(noise(&trial.reader()) == noise(trial.ada));
}

fn a_push_restores_a_lost_archive(trial: &Trial<'_>) {
    trial.push("app");
    trial.tamper("entries/app", ".tar.zst", |files, key| {
        files.remove(key).unwrap()
    });
    let bob = trial.reader();
    assert_refuses_app(&bob, "its archive is missing");
    assert_eq!(trial.push("app"), "Finished 1 entry sent, 1 already there");
    bob.substitutes_app();
}

fn an_altered_archive_is_refused_until_it_is_pushed_again(trial: &Trial<'_>) {
    trial.push("app");
    trial.tamper("entries/app", ".tar.zst", |files, key| {
        let mut bytes = files.read(key, u64::MAX).unwrap().unwrap();
        bytes[40] ^= 1;
        files.put(key, &bytes).unwrap();
    });
    let bob = trial.reader();
    assert_refuses_app(&bob, "its archive was altered");
    assert_eq!(
        trial.push("app --force"),
        "Finished 2 entries sent, 0 already there"
    );
    bob.substitutes_app();
    trial.tamper("entries/app", ".tar.zst", |_, _| {});
}

fn an_index_is_only_a_hint(trial: &Trial<'_>) {
    trial.push("app");
    trial.tamper("index", "app.json", |files, key| {
        files.put(key, b"<html>").unwrap()
    });
    trial.tamper("index", "lib.json", |files, key| files.remove(key).unwrap());
    let bob = trial.reader();
    assert!(bob.run("spec app").stderr.contains("hstore cache reindex"));
    let outcome = trial.ada.run(&format!("cache reindex {}", trial.address()));
    assert_eq!(outcome.stderr.trim(), "Indexed 2 entries");
    bob.substitutes_app();
}

fn concurrent_pushes_lose_nothing(trial: &Trial<'_>) {
    let keys: Vec<_> = (0..3).map(|number| format!("racer{number}")).collect();
    for key in &keys {
        trial.ada.ok(&format!("key generate {key}"));
    }
    let start = |key| {
        let mut command = trial
            .ada
            .command(&format!("cache push {} lib --key {key}", trial.address()));
        command.stderr(Stdio::null()).spawn().unwrap()
    };
    let pushes: Vec<_> = keys.iter().chain(&keys).map(start).collect();
    for mut push in pushes {
        assert!(push.wait().unwrap().success());
    }
    trial.tamper("index", "lib.json", |files, key| {
        let index: serde_json::Value =
            serde_json::from_slice(&files.read(key, u64::MAX).unwrap().unwrap()).unwrap();
        assert_eq!(index["entries"].as_array().unwrap().len(), keys.len());
    });
    let outcome = trial.ada.run(&format!("cache reindex {}", trial.address()));
    assert_eq!(outcome.stderr.trim(), "Indexed 3 entries");
}

fn a_prune_keeps_what_is_locked_or_recent_and_a_push_waits_for_it(trial: &Trial<'_>) {
    let (ada, address) = (trial.ada, trial.address());
    trial.push("app");
    ada.write("stack/hstore.toml", "roots = ['lib']");
    ada.ok("lock stack");
    let prune = format!("cache prune {address} --lock stack");
    assert_eq!(ada.json(&format!("{prune} --json"))["kept"], 2);

    let prune = format!("{prune} --older-than 0");
    let planned = ada.json(&format!("{prune} --dry-run --json"));
    assert_eq!(
        (&planned["entries"][0]["name"], &planned["kept"]),
        (&"app".into(), &1.into())
    );
    assert_eq!(
        ada.json(&format!("{prune} --json"))["entries"],
        planned["entries"]
    );
    let bob = trial.reader();
    bob.realise("--no-build lib");
    assert_refuses_app(&bob, "neither the store nor a cache has app");

    // The prune has chosen `app` when a push begins that would have found it there.
    trial.push("app");
    let mut pruning = Background::paused_at(ada, &prune, "prune-chosen");
    let said = ada.path("said");
    let script = format!("$0 cache push {address} app --key ada 2> said");
    let mut pushing =
        Background::start(ada.program("sh").args(["-c", &script, crate::site::HSTORE]));
    let read = || fs_err::read_to_string(&said).unwrap_or_default();
    wait_until("the push waits", || read().contains("Waiting for a prune"));
    pruning.succeed();
    pushing.succeed();
    assert!(read().contains("1 entry sent"), "{}", read());
    bob.substitutes_app();
}

#[test]
fn a_directory_keeps_the_contract() {
    let directory = tempfile::tempdir().unwrap();
    let writable = directory.path().display().to_string();
    Backend {
        readable: format!("file://{writable}"),
        writable,
        environment: BTreeMap::new(),
    }
    .check_contract();
}
