//! Sixteen processes use one store at once, and some are killed at random.
//!
//! Each worker has a profile of its own, whose contents it can predict, and also adds to one that
//! all share. `HSTORE_STRESS_OPERATIONS` and `HSTORE_STRESS_SEED` set the length and the seed.

use std::{
    collections::BTreeSet,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use hstore_store::disk;

use super::succeed;
use crate::{
    profile::{program, wait_until},
    site::Site,
};

const WORKERS: u64 = 16;

/// Each of these runs `base`. The workers install only the first half, so the rest keep being collected.
const PACKAGES: [&str; 8] = ["pa", "pb", "pc", "pd", "pe", "pf", "pg", "ph"];

/// One operation in this many is marked to be killed.
const KILL_ODDS: u64 = 6;

/// What a worker is told until its first install has ended.
const NO_PROFILE: &str = "there is no profile";

/// Gives a worker's number a command that runs a program on that worker's host.
pub(super) type Launcher<'a> = &'a (dyn Fn(u64, &Path) -> Command + Sync);

struct Worker<'a> {
    site: &'a Site,
    launch: Launcher<'a>,
    number: u64,
    random: u64,
    /// How long its last command took. Kills fall within that time.
    pace: Duration,
    /// What the shared profile has acknowledged.
    shared: BTreeSet<&'static str>,
    killed: u64,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// A site with the recipes, whose home and cache are in `shared`.
pub(super) fn site() -> Site {
    let site = PACKAGES.iter().fold(Site::new(), |site, name| {
        site.with(program(name, &["base"]))
    });
    let home = site.path("shared/home");
    disk::create_dir_all(&home).unwrap();
    site.with(program("base", &[])).env("HSTORE_HOME", home)
}

/// Runs the workers, and checks what they leave.
pub(super) fn run(site: &Site, launch: Launcher<'_>, operations: u64) {
    let key = succeed(site, "key generate ada");
    for command in [
        "realise base",
        "cache push shared/cache base",
        &format!("cache add shared/cache --key {key}"),
    ] {
        succeed(site, command);
    }
    let (operations, seed) = (
        setting("HSTORE_STRESS_OPERATIONS", operations),
        setting("HSTORE_STRESS_SEED", 1),
    );
    let work = |number| {
        let (random, pace) = (seed * WORKERS + number, Duration::from_millis(100));
        let mut worker = Worker {
            site,
            launch,
            number,
            random,
            pace,
            shared: BTreeSet::new(),
            killed: 0,
        };
        (0..operations.div_ceil(WORKERS)).for_each(|_| worker.operate());
        worker
    };
    let workers: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..WORKERS)
            .map(|number| scope.spawn(move || work(number)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    eprintln!(
        "{operations} operations, {} killed",
        workers.iter().map(|worker| worker.killed).sum::<u64>()
    );

    for name in workers.iter().flat_map(|worker| &worker.shared) {
        let said =
            site.finish(&mut site.program(site.home().join("profiles/default/bin").join(name)));
        assert_eq!(said.success(), format!("base 1.0\n{name} 1.0"));
    }
    let all = PACKAGES.join(" ");
    for command in [
        "verify",
        "gc",
        "verify",
        &format!("realise {all}"),
        &format!("cache push shared/cache {all}"),
    ] {
        succeed(site, command);
    }
    let fresh = |arguments: &str| {
        site.finish(super::hstore(site, arguments).env("HSTORE_HOME", site.path("fresh")))
            .success()
    };
    fresh(&format!("cache add shared/cache --key {key}"));
    fresh(&format!("realise --no-build {all}"));
}

impl Worker<'_> {
    /// SplitMix64.
    fn below(&mut self, limit: u64) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % limit
    }

    fn operate(&mut self) {
        let any = PACKAGES[self.below(8) as usize];
        let common = PACKAGES[self.below(4) as usize];
        let own = format!("-p w{}", self.number);
        match self.below(20) {
            0..3 => drop(self.attempt(&format!("realise --no-pin {any}"), &[])),
            3..5 => drop(self.attempt(
                &format!("realise --no-pin --no-build {any}"),
                &["neither the store nor a cache"],
            )),
            5..8 => {
                let said = self.attempt(&format!("run {any} -- {any}"), &[]);
                assert!(said.is_none_or(|said| said == format!("base 1.0\n{any} 1.0")));
            }
            8..10 => self.change(&format!("install {own} {common}"), &[], |programs| {
                programs.extend([common.to_owned()])
            }),
            10 => self.change(
                &format!("remove {own} {common}"),
                &["is not installed", "is empty", NO_PROFILE],
                |programs| programs.retain(|name| name != common),
            ),
            11 => {
                if self.attempt(&format!("install {common}"), &[]).is_some() {
                    self.shared.insert(common);
                }
            }
            12 | 13 => drop(self.attempt(
                &format!("profile rollback {own}"),
                &["no earlier generation", NO_PROFILE],
            )),
            14 => self.change(
                &format!("profile prune --keep 2 {own}"),
                &[NO_PROFILE],
                |_| (),
            ),
            15 | 16 => {
                drop(self.attempt(&format!("cache push shared/cache {any}"), &["installed"]))
            }
            _ => self.change("gc", &[], |_| ()),
        }
    }

    /// Runs a command, which must leave the worker's profile as it was or as `expect` makes it.
    fn change(
        &mut self,
        arguments: &str,
        excuses: &[&str],
        expect: impl FnOnce(&mut BTreeSet<String>),
    ) {
        let before = self.programs();
        let mut expected = before.clone();
        expect(&mut expected);
        let is_done = self.attempt(arguments, excuses).is_some();
        let after = self.programs();
        assert!(
            after == expected || (after == before && !is_done),
            "`{arguments}` made {after:?} of {before:?}"
        );
    }

    /// The programs in the worker's profile, each of which has just run.
    fn programs(&self) -> BTreeSet<String> {
        let script = r#"for program in "$0"/bin/*; do [ ! -L "$program" ] && [ ! -e "$program" ] || "$program"; done"#;
        let mut command = (self.launch)(self.number, "sh".as_ref());
        command
            .args(["-ec", script])
            .arg(self.site.home().join(format!("profiles/w{}", self.number)));
        let said = self.site.finish(&mut command).success();
        said.lines()
            .filter_map(|line| line.strip_suffix(" 1.0"))
            .filter(|name| *name != "base")
            .map(Into::into)
            .collect()
    }

    /// Runs hstore, and returns its stdout unless it was killed or failed with one of `excuses`.
    fn attempt(&mut self, arguments: &str, excuses: &[&str]) -> Option<String> {
        let is_marked = self.below(KILL_ODDS) == 0;
        let life = self.pace.mul_f64(self.below(1000) as f64 / 1000.0);
        let mut command = (self.launch)(self.number, super::binary().as_ref());
        let started = Instant::now();
        let mut child = command
            .args(arguments.split(' '))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        wait_until(&format!("`{arguments}` ends"), || {
            if is_marked && started.elapsed() >= life {
                child.kill().unwrap();
            }
            child.try_wait().unwrap().is_some()
        });
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if is_marked && output.status.code().is_none() {
            self.killed += 1;
            return None;
        }
        self.pace = started.elapsed();
        let is_excused =
            output.status.code() == Some(1) && excuses.iter().any(|excuse| stderr.contains(excuse));
        assert!(
            is_excused || output.status.success(),
            "`{arguments}`, {}:\n{stderr}",
            output.status
        );
        (!is_excused).then(|| stdout.trim_end().to_owned())
    }
}

#[test]
fn sixteen_processes_with_random_kills_lose_nothing() {
    let site = site();
    run(&site, &|_, program| site.program(program), 128);
}
