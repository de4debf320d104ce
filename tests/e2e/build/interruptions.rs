//! A killed build is never installed, leaves no process, and needs no repair.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;

use super::{children, eventually};
use crate::site::{Site, recipe};

const PHASES: [&str; 3] = ["patch", "configure", "install"];

/// A recipe that stands still in each phase, beside a daemon that ignores polite signals.
fn stubborn(mark: &str) -> String {
    format!(
        r#"
from spack.package import *

def pause(phase):
    which("sh")("-c", """
        setsid sh -c 'trap "" INT TERM HUP; while :; do sleep 1; done' {mark} &
        rm -f $HOME/at-* $HOME/go; touch $HOME/at-$0
        until [ -e $HOME/go ]; do sleep 0.02; done""", phase)

class Slow(Package):
    has_code = False
    version("1.0")
    depends_on("first")
    phases = ["configure", "install"]

    def patch(self):
        pause("patch")

    def configure(self, spec, prefix):
        pause("configure")

    def install(self, spec, prefix):
        touch(prefix.half)
        pause("install")
"#
    )
}

fn is_any_process_marked(mark: &str) -> bool {
    let command_lines = children("/proc".as_ref())
        .into_iter()
        .flat_map(|process| fs_err::read(process.join("cmdline")));
    command_lines
        .into_iter()
        .any(|line| String::from_utf8_lossy(&line).contains(mark))
}

fn interrupt_each_phase(signal: Signal) {
    let site = Site::new()
        .with(recipe("first"))
        .with(recipe("last").depends_on("slow"));
    let mark = site.path("daemon").display().to_string();
    site.write("repo/packages/slow/package.py", stubborn(&mark));
    for (passed, phase) in PHASES.iter().enumerate() {
        let mut run = site.start_in_background("realise --keep-going last");
        run.await_line("Running slow@1.0");
        PHASES[..passed]
            .iter()
            .for_each(|earlier| site.open_gate(earlier));
        site.await_gate(phase);
        run.signal(signal);
        let (status, said) = run.end();
        assert_eq!(status.signal(), Some(signal as i32), "{said}");
        assert!(
            !said.contains("Building last") && !said.contains("Failed"),
            "{said}"
        );
        eventually("the build's processes to end", || {
            (!is_any_process_marked(&mark)).then_some(())
        });
        assert_eq!(site.installed_names(), ["first"]);
    }
    let mut run = site.start_in_background("realise last");
    run.await_line("Running slow@1.0");
    PHASES.iter().for_each(|phase| site.open_gate(phase));
    assert!(!run.succeed().contains("Building first"));
    assert!(!is_any_process_marked(&mark));
    assert!(children(&site.home().join("build")).is_empty());
}

#[test]
fn ctrl_c() {
    interrupt_each_phase(Signal::SIGINT);
}

#[test]
fn termination() {
    interrupt_each_phase(Signal::SIGTERM);
}

#[test]
fn a_kill() {
    interrupt_each_phase(Signal::SIGKILL);
}
