//! Building one node, and scheduling many.

mod allowances;
mod check;
mod develop;
mod enter;
mod failures;
mod interruptions;
mod missing;
mod scheduling;
mod slurm;
mod testing;
mod upgrades;
mod wrapper;

use std::io::{BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::site::{Recipe, Site, make_interruptible, recipe};

/// How long a test waits for what should happen at once, before it calls that a failure.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// A recipe with a C compiler.
fn in_c(name: &str) -> Recipe {
    recipe(name).needs("c", "build")
}

/// A library whose `answer()` gives 42.
fn libanswer() -> Recipe {
    in_c("libanswer").shell(
        "mkdir $out/include $out/lib
         echo 'int answer(void);' > $out/include/answer.h
         echo 'int answer(void) { return 42; }' > answer.c
         cc -shared -fPIC answer.c -o $out/lib/libanswer.so",
    )
}

/// A program that prints what [`libanswer`] gives.
const ASK: &str =
    "#include <stdio.h>\n#include <answer.h>\nint main(void) { printf(\"%d\", answer()); }\n";

/// A recipe whose build stands still until [`Site::open_gate`] lets it go on.
fn gated(name: &str) -> Recipe {
    recipe(name).shell(&format!(
        "touch $HOME/at-{name}; until [ -e $HOME/go ]; do sleep 0.02; done; touch $out/done"
    ))
}

#[track_caller]
fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            started.elapsed() < WAIT_TIMEOUT,
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn children(directory: &Path) -> Vec<PathBuf> {
    fs_err::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|item| item.path())
        .collect()
}

/// A command in the background. Dropping it kills it.
struct Running {
    child: Child,
    stderr: BufReader<UnixStream>,
    heard: String,
}

impl Site {
    fn start_in_background(&self, arguments: &str) -> Running {
        let mut command = self.command(arguments);
        // Unlike a pipe, a socket can give up on a command that hangs.
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        command.stdout(Stdio::null()).stderr(OwnedFd::from(theirs));
        make_interruptible(&mut command);
        Running {
            stderr: BufReader::new(ours),
            child: command.spawn().unwrap(),
            heard: String::new(),
        }
    }

    /// The `$HOME` of each build of `name` that stands at its gate.
    fn gates(&self, name: &str) -> Vec<PathBuf> {
        let homes = children(&self.home().join("build"))
            .into_iter()
            .map(|build| build.join("build/home"));
        homes
            .filter(|home| home.join(format!("at-{name}")).exists() && !home.join("go").exists())
            .collect()
    }

    #[track_caller]
    fn await_gate(&self, name: &str) -> PathBuf {
        eventually(&format!("{name} to reach its gate"), || {
            self.gates(name).pop()
        })
    }

    #[track_caller]
    fn open_gate(&self, name: &str) {
        fs_err::write(self.await_gate(name).join("go"), "").unwrap();
    }

    /// The names of the installed packages.
    fn installed_names(&self) -> Vec<String> {
        let list = self.json("list --json");
        list.as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Running {
    /// Reads stderr up to a line that holds `text`, and returns that line.
    #[track_caller]
    fn await_line(&mut self, text: &str) -> String {
        loop {
            let mut line = String::new();
            let length = self.stderr.read_line(&mut line).unwrap();
            assert!(
                length > 0,
                "it ended without saying `{text}`:\n{}",
                self.heard
            );
            self.heard += &line;
            if line.contains(text) {
                return line.trim().to_owned();
            }
        }
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Waits for its end, and returns its status and all of its stderr.
    fn end(&mut self) -> (std::process::ExitStatus, String) {
        self.stderr.read_to_string(&mut self.heard).unwrap();
        (self.child.wait().unwrap(), self.heard.clone())
    }

    #[track_caller]
    fn succeed(&mut self) -> String {
        let (status, stderr) = self.end();
        assert!(status.success(), "{stderr}");
        stderr
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It has usually ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
