//! The compiler wrapper: hstore's own binary, standing in for `cc`, `c++`, `fc`, `cpp` and `ld`.
//!
//! It adds the dependencies' search paths and RPATHs and the spec's flags, then becomes the real
//! tool. Its variables keep Spack's names, because recipes read and change them:
//!
//! | Variables, after `SPACK_` | Hold |
//! |---|---|
//! | `CC`, `CXX`, `F77`, `FC` | the real compilers |
//! | `COMPILER_WRAPPER_PATH` | the wrappers' place on `PATH`, which the real tool does not see |
//! | `[STORE_]{INCLUDE,LINK,RPATH}_DIRS`, `COMPILER_{EXTRA,IMPLICIT}_RPATHS` | folders, between colons |
//! | `{CPP,C,CXX,F,LD}FLAGS`, `LDLIBS`, `TARGET_ARGS_{CC,CXX,FORTRAN}` | words, quoted as for a shell |
//! | `ALWAYS_{CPP,C,CXX,F}FLAGS` | the same, but given even to `--version` |
//! | `{CC,CXX,F77,FC}_LINKER_ARG` | what hands a word to the linker, if not `-Wl,` |
//! | `MANAGED_DIRS` | the build's tree and the stores, whose folders come first in a search path |
//! | `COMPILER_FLAGS_{KEEP,REPLACE}` | how `-Werror` is disarmed, since recipes outlive compilers |
//!
//! A wrapper that is called with none of them, as from an editor, takes those that `develop` has
//! left beside it.
//!
//! The name of each file that it links is added to the file that [`LINK_LOG`] names.

#![allow(
    clippy::disallowed_methods,
    reason = "it fills a build's private directory"
)]

mod arguments;
pub(super) mod copy;
mod invocation;
mod rewrite;
mod role;
mod variables;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, process};

use fs_err::os::unix::fs::OpenOptionsExt;

use self::role::Role;
use self::variables::Variables;

/// Starts the first argument of a wrapper's call, before its role.
const MARKER: &str = "--wrap=";

/// Kernels before 5.1 read no more of a script's first line.
const SHEBANG_LIMIT: usize = 127;

/// The variable that names the log of links, by which sealing tells built files from prebuilt ones.
pub(super) const LINK_LOG: &str = "HSTORE_LINK_LOG";

/// The name, beside the wrappers, of the script that `sbang_shebang_line()` names.
pub(super) const SBANG: &str = "sbang";

/// The file, beside the wrappers of `develop`, that holds their variables.
const REMEMBERED: &str = "variables.json";

/// Runs a script with the interpreter on its second line. Perl and Ruby would act on the first line
/// themselves, unless `-x` makes them look for their own name.
const SBANG_SCRIPT: &str = r#"#!/bin/sh
interpreter=$(sed -n '2s/^[^!]*! *//p' "$1")
case ${interpreter##*/} in *perl* | *ruby*) interpreter="$interpreter -x" ;; esac
exec $interpreter "$@"
"#;

/// If this process was started as a wrapper, becomes the wrapped tool; otherwise returns.
pub fn intercept() {
    let mut arguments = env::args_os().skip(1);
    let first = arguments.next().unwrap_or_default();
    let Some(name) = first.to_str().and_then(|word| word.strip_prefix(MARKER)) else {
        return;
    };
    let called_as = PathBuf::from(arguments.next().unwrap_or_default());
    let arguments: Vec<_> = arguments.collect();
    let outcome = match (name, Role::named(name)) {
        (_, Some(role)) => become_tool(role, &called_as, arguments),
        (copy::NAME, None) => copy::run(&arguments),
        (_, None) => return,
    };
    process::exit(outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{}: error: {error}", called_as.display());
        1
    }));
}

/// Writes a wrapper for each role, [`SBANG`], and an empty `bin` into `directory`.
///
/// `hstore` is the path of our binary where the wrappers will be used. A wrapper is a
/// script rather than a link so that it keeps its role under any name that a recipe gives it.
pub(super) fn install(directory: &Path, hstore: &Path) -> io::Result<()> {
    fs_err::create_dir_all(directory.join("bin"))?;
    for (name, text) in programs(hstore)? {
        write_program(&directory.join(name), &text)?;
    }
    Ok(())
}

/// Whether `directory` holds all that [`install`] writes there.
pub(super) fn is_installed(directory: &Path, hstore: &Path) -> io::Result<bool> {
    let holds = |(name, text): &(&str, Vec<u8>)| {
        fs_err::read(directory.join(name)).is_ok_and(|found| found == *text)
    };
    Ok(programs(hstore)?.iter().all(holds) && directory.join("bin").is_dir())
}

fn programs(hstore: &Path) -> io::Result<Vec<(&'static str, Vec<u8>)>> {
    let wrappers = Role::ALL.map(|role| Ok((role.name(), script(role.name(), hstore)?)));
    let sbang = Ok((SBANG, SBANG_SCRIPT.into()));
    wrappers.into_iter().chain([sbang]).collect()
}

/// Lets the wrappers in `directory` work outside `environment`.
pub(super) fn remember(directory: &Path, environment: &BTreeMap<String, String>) -> io::Result<()> {
    let mut ours = environment.clone();
    ours.retain(|name, _| name.starts_with("SPACK_"));
    hstore_store::disk::write_unflushed(directory.join(REMEMBERED), serde_json::to_vec(&ours)?)
}

/// The variables that were left for the wrapper `called_as`, unless it has been given others.
fn recall(called_as: &Path) -> Option<BTreeMap<String, String>> {
    if env::var_os("SPACK_COMPILER_WRAPPER_PATH").is_some() {
        return None;
    }
    let file = (fs_err::canonicalize(called_as).ok()?).with_file_name(REMEMBERED);
    serde_json::from_slice(&fs_err::read(file).ok()?).ok()
}

/// Writes the wrapper for `cp` to `path`.
pub(super) fn install_copy(path: &Path, hstore: &Path) -> io::Result<()> {
    write_program(path, &script(copy::NAME, hstore)?)
}

fn write_program(path: &Path, text: &[u8]) -> io::Result<()> {
    let mut options = fs_err::OpenOptions::new();
    options.write(true).create_new(true).mode(0o755);
    options.open(path)?.write_all(text)
}

/// Names our binary as the interpreter where the kernel allows it, which saves starting a shell.
fn script(role: &str, hstore: &Path) -> io::Result<Vec<u8>> {
    let (program, marker) = (hstore.as_os_str().as_bytes(), format!(" {MARKER}{role}"));
    let line = [b"#!", program, marker.as_bytes(), b"\n"].concat();
    if line.len() <= SHEBANG_LIMIT && !program.iter().any(u8::is_ascii_whitespace) {
        return Ok(line);
    }
    let program = shlex::bytes::try_quote(program).map_err(io::Error::other)?;
    Ok([
        b"#!/bin/sh\nexec ",
        &*program,
        marker.as_bytes(),
        b" \"$0\" \"$@\"\n",
    ]
    .concat())
}

/// Returns only if the tool cannot be run.
fn become_tool(role: Role, called_as: &Path, arguments: Vec<OsString>) -> io::Result<i32> {
    let path = path_without_wrappers(called_as);
    let recalled = recall(called_as).unwrap_or_default();
    let lookup = |name: &str| env::var_os(name).or_else(|| recalled.get(name).map(Into::into));
    let variables = Variables::new(&lookup);
    let tool = real_tool(role, called_as, &path, &variables)?;
    let command = rewrite::rewrite(role, &tool, &variables, arguments)?;
    if let Some((log, linked)) = env::var_os(LINK_LOG).zip(command.linked) {
        let name = linked.file_name().unwrap_or_default().as_bytes();
        let mut log = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(log)?;
        log.write_all(&[name, b"\n"].concat())?;
    }
    let error = Command::new(&tool)
        .args(command.arguments)
        .env("PATH", env::join_paths(path).map_err(io::Error::other)?)
        .exec();
    Err(io::Error::new(
        error.kind(),
        format!("cannot run {}: {error}", tool.display()),
    ))
}

/// A compiler finds its linker on `PATH`, and must not come back through us.
fn path_without_wrappers(called_as: &Path) -> Vec<PathBuf> {
    let ours = env::var_os("SPACK_COMPILER_WRAPPER_PATH").unwrap_or_default();
    let mut ours: Vec<PathBuf> = env::split_paths(&ours).collect();
    if ours.iter().all(|folder| folder.as_os_str().is_empty()) {
        ours = called_as.parent().map(Path::to_owned).into_iter().collect();
    }
    env::split_paths(&env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()))
        .filter(|folder| !ours.contains(folder))
        .collect()
}

fn real_tool(
    role: Role,
    called_as: &Path,
    path: &[PathBuf],
    variables: &Variables<'_>,
) -> io::Result<PathBuf> {
    let Some(variable) = role.compiler_variable() else {
        let name = called_as.file_name().unwrap_or(OsStr::new(role.name()));
        let ourselves = fs_err::canonicalize(called_as).ok();
        return (path.iter().map(|folder| folder.join(name)))
            .find(|tool| is_executable(tool) && fs_err::canonicalize(tool).ok() != ourselves)
            .ok_or_else(|| io::Error::other(format!("{}: command not found", name.display())));
    };
    let compiler = variables.value(variable);
    if !compiler.is_empty() {
        Ok(compiler.into())
    } else if variables.value("COMPILER_WRAPPER_PATH").is_empty() {
        Err(io::Error::other(format!(
            "SPACK_{variable} is not set; this wrapper works only in a build or under `hstore develop`"
        )))
    } else {
        Err(io::Error::other(format!(
            "the recipe does not depend on the language `{}`",
            role.dependency()
        )))
    }
}

fn is_executable(path: &Path) -> bool {
    fs_err::metadata(path)
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script_for(hstore: &str) -> String {
        String::from_utf8(script("cxx", Path::new(hstore)).unwrap()).unwrap()
    }

    #[test]
    fn a_plain_path_is_the_interpreter() {
        assert_eq!(script_for("/opt/hstore"), "#!/opt/hstore --wrap=cxx\n");
    }

    #[test]
    fn what_a_shebang_cannot_hold_goes_through_the_shell() {
        assert_eq!(
            script_for("/my $tools/hstore"),
            "#!/bin/sh\nexec '/my $tools/hstore' --wrap=cxx \"$0\" \"$@\"\n"
        );
        assert!(script_for(&"/long".repeat(30)).starts_with("#!/bin/sh\n"));
    }
}
