//! The compiler wrapper: hstore's own binary, standing in for `cc`, `c++`, `fc`, `cpp` and `ld`.
//!
//! It adds the dependencies' search paths and RPATHs and the spec's flags, then becomes the real
//! tool. Its variables keep Spack's names, because recipes read and change them:
//!
//! | Variables, after `SPACK_` | Hold |
//! |---|---|
//! | `CC`, `CXX`, `F77`, `FC` | the real compilers |
//! | `COMPILER_WRAPPER_PATH` | the wrappers' place on `PATH`, which the real tool does not see |
//! | `{INCLUDE,LINK,RPATH}_DIRS`, `COMPILER_{EXTRA,IMPLICIT}_RPATHS` | folders, between colons |
//! | `{CPP,C,CXX,F,LD}FLAGS`, `LDLIBS`, `TARGET_ARGS_{CC,CXX,FORTRAN}` | words, quoted as for a shell |
//! | `ALWAYS_{C,CXX,F}FLAGS` | the same, but given even to `--version` |
//! | `{CC,CXX,F77,FC}_LINKER_ARG` | what hands a word to the linker, if not `-Wl,` |
//!
//! `-Werror` is disarmed, since recipes outlive compilers, unless `HSTORE_KEEP_WERROR` is set.

mod invocation;
mod rewrite;
mod role;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, process};

use fs_err::os::unix::fs::OpenOptionsExt;

use self::rewrite::Additions;
use self::role::Role;

/// Starts the first argument of a wrapper's call, before its role.
const MARKER: &str = "--wrap=";

/// Kernels before 5.1 read no more of a script's first line.
const SHEBANG_LIMIT: usize = 127;

/// If this process was started as a wrapper, becomes the wrapped tool; otherwise returns.
pub fn intercept() {
    let mut arguments = env::args_os().skip(1);
    let role = arguments
        .next()
        .and_then(|first| Role::named(first.to_str()?.strip_prefix(MARKER)?));
    let Some(role) = role else { return };
    let called_as = PathBuf::from(arguments.next().unwrap_or_default());
    let Err(error) = become_tool(role, &called_as, arguments.collect());
    let _ = writeln!(io::stderr(), "{}: error: {error}", called_as.display());
    process::exit(1);
}

/// Writes a wrapper for each role, and an empty `bin`, into `directory`.
///
/// `hstore` is the path of our binary where the wrappers will be used. A wrapper is a
/// script rather than a link so that it keeps its role under any name that a recipe gives it.
pub(super) fn install(directory: &Path, hstore: &Path) -> io::Result<()> {
    fs_err::create_dir_all(directory.join("bin"))?;
    for role in Role::ALL {
        let mut options = fs_err::OpenOptions::new();
        options.write(true).create_new(true).mode(0o755);
        let mut file = options.open(directory.join(role.name()))?;
        file.write_all(&script(role, hstore)?)?;
    }
    Ok(())
}

/// Names our binary as the interpreter where the kernel allows it, which saves starting a shell.
fn script(role: Role, hstore: &Path) -> io::Result<Vec<u8>> {
    let (program, marker) = (
        hstore.as_os_str().as_bytes(),
        format!(" {MARKER}{}", role.name()),
    );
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

fn become_tool(role: Role, called_as: &Path, arguments: Vec<OsString>) -> io::Result<Infallible> {
    let path = path_without_wrappers(called_as);
    let tool = real_tool(role, called_as, &path)?;
    let additions = Additions::read(role, &tool, &|name| env::var_os(name));
    let error = Command::new(&tool)
        .args(additions.apply(arguments)?)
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

fn real_tool(role: Role, called_as: &Path, path: &[PathBuf]) -> io::Result<PathBuf> {
    let Some(variable) = role.compiler_variable() else {
        let name = called_as.file_name().unwrap_or(OsStr::new(role.name()));
        let ourselves = fs_err::canonicalize(called_as).ok();
        return (path.iter().map(|folder| folder.join(name)))
            .find(|tool| is_executable(tool) && fs_err::canonicalize(tool).ok() != ourselves)
            .ok_or_else(|| io::Error::other(format!("{}: command not found", name.display())));
    };
    match env::var_os(variable) {
        Some(compiler) if !compiler.is_empty() => Ok(compiler.into()),
        _ => Err(io::Error::other(format!(
            "{variable} is not set; this wrapper works only in a build or under `hstore develop`"
        ))),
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
        String::from_utf8(script(Role::Cxx, Path::new(hstore)).unwrap()).unwrap()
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
