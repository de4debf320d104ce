//! What only a terminal shows.

use std::io::{Read, Write};
use std::process::{Child, Command};

use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::site::{HSTORE, Site, make_interruptible, recipe};

/// A command in a terminal of its own.
struct Terminal {
    child: Child,
    master: std::fs::File,
    screen: String,
}

impl Terminal {
    fn start(mut command: Command) -> Self {
        let size = Winsize {
            ws_row: 24,
            ws_col: 100,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        // Unlike the originals, copies are closed in children, which so end when the test does.
        let pair = openpty(&size, None).unwrap();
        let [master, slave] = [pair.master, pair.slave].map(|end| end.try_clone().unwrap());
        let end = || slave.try_clone().unwrap();
        command.env("TERM", "xterm").env("NO_COLOR", "1");
        command.stdin(end()).stdout(end()).stderr(end());
        make_interruptible(&mut command);
        Self {
            child: command.spawn().unwrap(),
            master: master.into(),
            screen: String::new(),
        }
    }

    fn hstore(site: &Site, arguments: &str) -> Command {
        let mut command = site.program("setsid");
        command.args(["--ctty", HSTORE]).args(arguments.split(' '));
        command
    }

    /// Reads until `text` has been shown, and returns all up to its end.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        while !self.screen.contains(text) {
            let mut bytes = [0; 4096];
            let count = self.master.read(&mut bytes).unwrap_or(0);
            assert!(count > 0, "`{text}` is not in:\n{}", self.screen);
            self.screen += &String::from_utf8_lossy(&bytes[..count]);
        }
        let end = self.screen.find(text).unwrap() + text.len();
        self.screen.drain(..end).collect()
    }

    fn echoes(&self) -> bool {
        let state = tcgetattr(&self.master).unwrap();
        state.local_flags.contains(LocalFlags::ECHO)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_build_shows_its_latest_line_and_the_time_left_and_typing_leaves_no_trace() {
    let script = r"printf 'compiling \033[2Jmain.c\n'; sleep 600";
    let site = Site::new().with(recipe("app").shell(script));
    site.write("home/timings/app", "0.9 5400000 1000\n");
    let mut terminal = Terminal::start(Terminal::hstore(&site, "realise app"));
    terminal.until("Plan 1 to build (about 1h 30m)");
    terminal.until("app@1.0: install  compiling main.c");
    terminal.until("about 1h 29m left");
    assert!(!terminal.echoes());
    terminal.master.write_all(b"\n\x03").unwrap();
    terminal.until("interrupted");
    assert!(terminal.echoes());
}

/// The project's folder has a name that would run a command, were it taken for code.
fn assert_marks_prompt(shell: &str, start_up_file: &str, sets_prompt: &str) {
    let site = Site::new().with(recipe("app"));
    site.write("$(id)/hstore.toml", "roots = ['app']");
    site.write(start_up_file, sets_prompt);
    site.ok("sync $(id)");
    let mut command = Terminal::hstore(&site, "shell");
    command.current_dir(site.path("$(id)"));
    command.env("SHELL", shell).env("HOME", site.path(""));
    let mut terminal = Terminal::start(command);
    terminal.until("(__id_) mine>");
    terminal.master.write_all(b"\n").unwrap();
    let again = terminal.until("mine>");
    assert_eq!(again.matches("(__id_)").count(), 1, "{again}");
    terminal.master.write_all(b"exit\n").unwrap();
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn bash_has_the_projects_name_before_its_own_prompt() {
    assert_marks_prompt("/bin/bash", ".bashrc", "PS1='mine> '");
}

#[test]
#[ignore = "needs zsh and fish"]
fn so_have_zsh_and_fish() {
    assert_marks_prompt("/usr/bin/zsh", ".zshrc", "PS1='mine> '");
    // Without this folder, fish starts a long job to fill it.
    let code = "mkdir -p $__fish_user_data_dir/generated_completions; function fish_prompt; echo 'mine> '; end";
    assert_marks_prompt("/usr/bin/fish", ".config/fish/config.fish", code);
}
