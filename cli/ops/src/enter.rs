//! Looking into a failed build.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use hstore_builder::build::{FailedBuilds, KeptBuild, UserTools};
use hstore_config::variable;
use hstore_diagnostic::{Context as _, Result, diagnostic};

use crate::Session;

/// The variables that name a command, each with the programs that serve where it is unset.
const CHOSEN: [(&str, &[&str]); 3] = [
    ("VISUAL", &[]),
    ("EDITOR", &["vi", "vim", "nano"]),
    ("PAGER", &["less"]),
];

const DEBUGGERS: [&str; 3] = ["gdb", "lldb", "strace"];

/// Where those programs keep their settings in a home.
const SETTINGS: [&str; 12] = [
    ".config/gdb",
    ".config/nvim",
    ".emacs",
    ".emacs.d",
    ".gdbinit",
    ".inputrc",
    ".lesskey",
    ".lldbinit",
    ".nanorc",
    ".terminfo",
    ".vim",
    ".vimrc",
];

/// Data that they read, and that no build is shown.
const DATA: [&str; 3] = ["/usr/lib/terminfo", "/usr/share/gdb", "/usr/share/terminfo"];

/// The failed build in the directory `which`, or the latest of the package `which`, or the latest.
pub fn find(session: &Session, which: Option<&Path>) -> Result<KeptBuild> {
    let is_directory = |it: &&Path| KeptBuild::is_at(it) || it.to_string_lossy().contains('/');
    let directory = match which.filter(is_directory) {
        Some(directory) => directory.to_owned(),
        None => {
            let package = which.map(Path::to_string_lossy);
            let failed = FailedBuilds::in_directory(&session.build_directory()?);
            failed.latest(package.as_deref())?.with_context(|| {
                diagnostic!(
                    "there is no failed build{}",
                    package.map(|it| format!(" of {it}")).unwrap_or_default(),
                    hint = "the last three stay until their packages build, or until `gc`"
                )
            })?
        }
    };
    KeptBuild::open(&directory).with_context(|| {
        diagnostic!(
            "{} is no kept build",
            directory.display(),
            hint = "`hstore enter` with no argument opens the latest failed build"
        )
    })
}

/// A command that runs `program` in the build's sandbox, with the user's editor, pager and debugger.
pub fn command(session: &Session, kept: &KeptBuild, program: &OsStr) -> Result<Command> {
    let mut tools = UserTools::default();
    let mut wanted = Vec::from(DEBUGGERS.map(String::from));
    for (name, defaults) in CHOSEN {
        let line = variable(name).and_then(|line| line.into_string().ok());
        let words = line.and_then(|line| shlex::split(&line));
        match words.as_deref().unwrap_or_default() {
            [] => wanted.extend(defaults.iter().map(ToString::to_string)),
            [program, arguments @ ..] => {
                // The sandbox has it under its name, but perhaps not at this path.
                let words = [file_name(program)].into_iter();
                let line = shlex::try_join(words.chain(arguments.iter().map(String::as_str)));
                (tools.variables).extend(line.ok().map(|line| (name.to_owned(), line)));
                wanted.push(program.clone());
            }
        }
    }
    let host = session.host()?;
    for program in &wanted {
        let Some(path) = locate(program) else {
            continue;
        };
        match host.view_for_program(&path, kept.is_isolated()) {
            Ok(view) => {
                tools.view.layers.extend(view.layers);
                tools.view.prefixes.extend(view.prefixes);
                tools.programs.insert(file_name(program).into(), path);
            }
            Err(error) => session.warn(format_args!("cannot bring `{program}` along: {error}")),
        }
    }
    let data = DATA.into_iter().map(PathBuf::from);
    tools.view.prefixes.extend(data.filter(|it| it.is_dir()));
    if let Some(home) = variable("HOME").map(PathBuf::from) {
        let real = |place: &str| Some((fs_err::canonicalize(home.join(place)).ok()?, place.into()));
        tools.settings = SETTINGS.into_iter().filter_map(real).collect();
    }
    for name in ["TERM", "LESS"] {
        let value = variable(name).and_then(|value| value.into_string().ok());
        (tools.variables).extend(value.map(|value| (name.to_owned(), value)));
    }
    let prompt = format!("(failed {}) \\w\\$ ", kept.id().name());
    tools.variables.insert("PS1".into(), prompt);
    Ok(kept.command(program, &tools, &session.lease()?, &*session.sandbox()?)?)
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// The file that the user's shell would run for `program`.
fn locate(program: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        fs_err::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let folders = variable("PATH").unwrap_or_default();
    let found = match program.contains('/') {
        true => Some(PathBuf::from(program)).filter(is_program),
        false => (std::env::split_paths(&folders).map(|it| it.join(program))).find(is_program),
    };
    fs_err::canonicalize(found?).ok()
}
