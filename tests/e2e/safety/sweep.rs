//! Stops hstore, or fails a write, at one step of a command after another.
//!
//! After each, `verify` is clean, every generation runs, no process is left, the same command
//! succeeds, and a collection leaves no trace of the first attempt.

use std::path::PathBuf;

use hstore_store::disk::{self, parallel};
use walkdir::WalkDir;

use super::{hstore, succeed};
use crate::{
    profile::{profile, program, run_all, wait_until},
    site::Site,
    store::truncate,
};

const FAULTS: [&str; 5] = ["kill", "ENOSPC", "EDQUOT", "EIO", "resend"];

/// The default run takes one step in this many, and the faults in turn.
const STRIDE: usize = 6;

/// What the loader makes again by itself, and so is left alone between trials.
const REBUILDABLE: [&str; 2] = ["index", "python"];

/// A command, and how to bring a site to the state in which it is run.
struct Scenario {
    command: &'static str,
    prepare: fn(&Site),
}

const BUILD: Scenario = Scenario {
    command: "realise lib",
    prepare: |site| run(site, &["spec lib"]),
};

const UPKEEP: [Scenario; 7] = [
    Scenario {
        command: "install app",
        prepare: |site| run(site, &["install lib", "realise --no-pin app"]),
    },
    Scenario {
        command: "profile rollback",
        prepare: |site| run(site, &["install lib", "install app", "remove lib"]),
    },
    Scenario {
        command: "profile prune",
        prepare: |site| run(site, &["install lib", "install app", "remove lib"]),
    },
    Scenario {
        command: "gc",
        prepare: |site| run(site, &["install other", "realise --no-pin app"]),
    },
    Scenario {
        command: "config set jobs 2",
        prepare: |site| run(site, &["config set jobs 1"]),
    },
    Scenario {
        command: "cache push cache app",
        prepare: |site| run(site, &["realise app", "key generate ada"]),
    },
    Scenario {
        command: "install --no-build app",
        prepare: only_in_cache,
    },
];

const REPAIR: Scenario = Scenario {
    command: "verify --repair",
    prepare: |site| {
        only_in_cache(site);
        run(site, &["install app"]);
        truncate(&profile(site).join(".hstore/generation.json"));
        truncate(&PathBuf::from(succeed(site, "realise lib")).join(".hstore/record.json"));
    },
};

/// The replacement's path is longer, so this makes a bridge, a copy and a generation.
const SPLICE: Scenario = Scenario {
    command: "install --splice lib=@1.0.1",
    prepare: |site| {
        site.add(program("lib", &[]).version("1.0").version("1.0.1"));
        run(site, &["install app ^lib@=1.0", "realise lib@1.0.1"]);
    },
};

fn run(site: &Site, commands: &[&str]) {
    commands
        .iter()
        .for_each(|command| drop(succeed(site, command)));
}

fn only_in_cache(site: &Site) {
    let trust = format!(
        "cache add cache --key {}",
        succeed(site, "key generate ada")
    );
    run(
        site,
        &["realise --no-pin app", "cache push cache app", &trust, "gc"],
    );
}

impl Scenario {
    /// Tries the faults that `faults_at` gives for each step.
    fn sweep(&self, faults_at: impl Fn(usize) -> Vec<&'static str>) {
        let site = Site::new()
            .env("HSTORE_FLUSH", "1")
            .with(program("app", &["lib"]));
        let site = site.with(program("lib", &[])).with(program("other", &[]));
        (self.prepare)(&site);
        copy_state(&site, "", "saved");
        let log = site.path("steps");
        let before = run_all(&site, &profile(&site));
        site.finish(hstore(&site, self.command).env("HSTORE_FAULT_LOG", &log))
            .success();
        let states = [before, run_all(&site, &profile(&site))];
        let steps = fs_err::read_to_string(log).unwrap();
        assert!(
            steps.lines().count() >= 4,
            "`{}` passes no fault points",
            self.command
        );
        for (step, number) in steps.lines().zip(1..) {
            for fault in faults_at(number) {
                // This is shown only if the trial fails.
                eprintln!("`{}` with {fault} at {step}", self.command);
                copy_state(&site, "saved", "");
                self.trial(&site, &format!("{fault}@{number}"), &states);
            }
        }
    }

    fn trial(&self, site: &Site, fault: &str, states: &[String]) {
        let outcome = site.finish(hstore(site, self.command).env("HSTORE_FAULT", fault));
        match outcome.code {
            Some(0) => {}
            Some(1) => assert!(
                outcome.stderr.contains("error: ") && !fault.starts_with("resend"),
                "{outcome}"
            ),
            code => assert!(code.is_none() && fault.starts_with("kill"), "{outcome}"),
        }
        wait_until("its processes have ended", || !has_processes(site));
        if self.command != REPAIR.command {
            succeed(site, "verify");
        }
        let state = run_all(site, &profile(site));
        assert!(
            state == states[1] || (state == states[0] && outcome.code != Some(0)),
            "{state}\n{outcome}"
        );
        let generations = site.home().join("profiles/.generations/default");
        for name in disk::names(&generations)
            .unwrap()
            .iter()
            .filter(|name| name.parse::<u32>().is_ok())
        {
            assert_ne!(run_all(site, &generations.join(name)), "");
        }
        run(site, &[self.command, "gc", "verify"]);
        assert_eq!(leftovers(site), [] as [PathBuf; 0]);
    }
}

/// Makes the home and the cache under `to` the same as those under `from`.
fn copy_state(site: &Site, from: &str, to: &str) {
    for directory in ["home", "cache"] {
        let [from, to] = [from, to].map(|place| site.path(place).join(directory));
        let stored = |directory: &PathBuf| {
            let names = disk::names(directory)
                .unwrap()
                .into_iter()
                .filter(|name| !REBUILDABLE.contains(&name.as_str()));
            names.map(|name| directory.join(name)).collect::<Vec<_>>()
        };
        stored(&to)
            .iter()
            .for_each(|path| disk::remove_tree(path).unwrap());
        if !stored(&from).is_empty() {
            disk::create_dir_all(&to).unwrap();
            site.finish(site.program("cp").arg("-a").args(stored(&from)).arg(&to))
                .success();
        }
    }
}

/// Whether any process was started for this site, or has a part of it mounted.
fn has_processes(site: &Site) -> bool {
    let mark = site.home().display().to_string();
    let processes = disk::names("/proc".as_ref())
        .unwrap()
        .into_iter()
        .filter(|name| name.parse::<u32>().is_ok());
    let mut files = processes
        .flat_map(|pid| ["environ", "mountinfo"].map(|file| format!("/proc/{pid}/{file}")));
    files.any(|file| {
        fs_err::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&mark))
    })
}

fn leftovers(site: &Site) -> Vec<PathBuf> {
    let is_leftover = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        let areas = ["work", "retired", "doomed", "locks", "claims"];
        name.starts_with(".partial")
            || name.starts_with(".trash")
            || areas
                .iter()
                .any(|area| path.parent().unwrap().ends_with(area))
    };
    let walk = WalkDir::new(site.home())
        .into_iter()
        .filter_entry(|found| !REBUILDABLE.iter().any(|name| found.file_name() == *name));
    walk.map(|found| found.unwrap().into_path())
        .filter(is_leftover)
        .collect()
}

fn sample(number: usize) -> Vec<&'static str> {
    Vec::from_iter(
        number
            .is_multiple_of(STRIDE)
            .then_some(FAULTS[number / STRIDE % FAULTS.len()]),
    )
}

#[test]
fn a_build_survives_a_sample_of_faults() {
    BUILD.sweep(|number| {
        if number.is_multiple_of(2) {
            sample(number / 2)
        } else {
            Vec::new()
        }
    });
}

#[test]
fn an_install_survives_a_kill_at_every_step() {
    UPKEEP[0].sweep(|_| vec!["kill"]);
}

#[test]
fn a_splice_survives_a_sample_of_faults() {
    SPLICE.sweep(sample);
}

#[test]
fn upkeep_survives_a_sample_of_faults() {
    UPKEEP[1..]
        .iter()
        .for_each(|scenario| scenario.sweep(sample));
}

/// Tries each of `faults` at every step of every scenario, each pair in a site of its own.
fn sweep_everything(faults: &[&'static str]) {
    let scenarios = [&BUILD, &REPAIR, &SPLICE].into_iter().chain(&UPKEEP);
    let pairs: Vec<_> = scenarios
        .flat_map(|scenario| faults.iter().map(move |fault| (scenario, *fault)))
        .collect();
    parallel::map(&pairs, parallel::cpu_threads(), |(scenario, fault)| {
        scenario.sweep(|_| vec![fault])
    });
}

#[test]
#[ignore = "needs a minute or two with a release binary; run by .ci/run"]
fn every_command_survives_a_kill_at_every_step() {
    sweep_everything(&FAULTS[..1]);
}

mod slow {
    #[test]
    #[ignore = "needs many minutes; run by `.ci/run slow`"]
    fn every_command_survives_every_error_at_every_step() {
        super::sweep_everything(&super::FAULTS[1..]);
    }
}
