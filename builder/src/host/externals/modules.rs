//! Loads environment modules once, outside any sandbox, and keeps only what they change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hstore_diagnostic::Logged;
use hstore_spec::EnvOp;

use super::paths::{paths_in, prefix_around};
use crate::host::error::{Error, Result};
use crate::host::probe;

/// Prints the environment before loading its arguments, after that, and after unloading them, with
/// an empty entry between.
///
/// What the user has loaded or listed already would not show as a change, so it goes first. Their
/// `MODULEPATH` stays, for a module that a hierarchy shows only while its compiler is loaded.
const SCRIPT: &str = r#"
exec 3>&1 1>&2
if [ -n "$LMOD_CMD" ]; then
    module() { eval "$("$LMOD_CMD" bash "$@")"; }
elif [ -n "$MODULES_CMD" ]; then
    module() { eval "$("$MODULES_CMD" bash "$@")"; }
fi
for setup in "${MODULESHOME:-/usr/share/Modules}/init/bash" /etc/profile.d/{modules,lmod}.sh; do
    declare -F module >/dev/null || ! [ -r "$setup" ] || . "$setup"
done
declare -F module >/dev/null || { echo 'there is no `module` command'; exit 1; }
modules=$MODULEPATH
module purge 2>/dev/null
export MODULEPATH=$modules
for name; do module unload "$name" 2>/dev/null; done
for list in $(compgen -e); do
    case $list in _* | LMOD_* | LUA_* | MODULE*) ;; PATH) PATH=/usr/bin:/bin ;; *PATH) unset "$list" ;; esac
done
/usr/bin/env -0 >&3
printf '\0' >&3
for name; do module load "$name" || exit; done
/usr/bin/env -0 >&3
printf '\0' >&3
module purge 2>/dev/null
/usr/bin/env -0 >&3
"#;

/// How the variables start in which the shell and the module systems keep their own state.
const BOOKKEEPING: [&str; 8] = [
    "_",
    "BASH_FUNC_",
    "LMOD_",
    "LOADEDMODULES",
    "MODULEPATH",
    "MODULES_",
    "OLDPWD",
    "SHLVL",
];

type Variables = BTreeMap<String, String>;

/// What loading some modules does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct LoadedModules {
    /// The changes that they make to the environment.
    pub(super) environment: Vec<EnvOp>,
}

impl LoadedModules {
    /// Loads `modules` in order, with Lmod or Environment Modules, in a shell of its own.
    pub(super) fn load(modules: &[String]) -> Result<Self> {
        // A module file is a program, and a stranger's project could bring its own.
        let is_path =
            |name: &&String| name.starts_with(['/', '.', '~', '-']) || name.contains("..");
        if let Some(name) = modules.iter().find(is_path) {
            return Err(Error::ModuleName(name.clone()));
        }
        let failure = |cause: &str| Error::Module {
            module: modules.join(" "),
            cause: cause.to_owned(),
        };
        let bash =
            probe::system_program("bash").ok_or_else(|| failure("the system has no bash"))?;
        let output = Command::new(bash)
            .args(["-c", SCRIPT, "bash"])
            .args(modules)
            .stdin(Stdio::null())
            .logged()
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let mut stages = printed.split("\0\0").map(variables);
        let [mut before, after, unloaded] = [(); 3].map(|()| stages.next().unwrap_or_default());
        // What unloading removes is the modules', even if the user had set it to the same value.
        before.retain(|name, _| unloaded.contains_key(name));
        let environment = changes(&before, &after);
        // Not every module system reports a missing module in its exit status.
        if !output.status.success() || environment.is_empty() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let first_line = complaint
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty());
            return Err(failure(first_line.unwrap_or("it changes no variable")));
        }
        Ok(Self { environment })
    }

    /// The directories that the modules put in a list such as `PATH`, in the order of the list.
    pub(super) fn directories(&self, variable: &str) -> Vec<PathBuf> {
        let mut variables = Variables::new();
        self.environment
            .iter()
            .for_each(|change| change.apply(&mut variables));
        variables
            .get(variable)
            .map(|list| paths_in(list))
            .unwrap_or_default()
    }

    /// The prefix of the package `name`, by the customs that module files follow.
    pub(super) fn prefix_of(&self, name: &str) -> Option<PathBuf> {
        let name = name.to_uppercase().replace('-', "_");
        let named = ["ROOT", "HOME", "DIR", "PREFIX"].map(|word| format!("{name}_{word}"));
        let lists = [
            "PATH",
            "LD_LIBRARY_PATH",
            "LIBRARY_PATH",
            "CMAKE_PREFIX_PATH",
            "PKG_CONFIG_PATH",
            "CPATH",
        ];
        let variables = named.iter().map(String::as_str).chain(lists);
        let directory = variables
            .flat_map(|variable| self.directories(variable))
            .find(|path| path.is_dir())?;
        Some(Path::to_owned(prefix_around(&directory)))
    }
}

fn variables(printed: &str) -> Variables {
    let entries = printed
        .split('\0')
        .filter_map(|entry| entry.split_once('='));
    let is_bookkeeping = |name: &str| {
        BOOKKEEPING.iter().any(|start| name.starts_with(start)) || name.ends_with("_modshare")
    };
    entries
        .filter(|(name, _)| !is_bookkeeping(name))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The changes that lead from `before` to `after`, holding nothing of the user's own lists.
fn changes(before: &Variables, after: &Variables) -> Vec<EnvOp> {
    let mut changes = Vec::new();
    for (name, new) in after
        .iter()
        .filter(|(name, new)| before.get(*name) != Some(new))
    {
        if !name.ends_with("PATH") || (!before.contains_key(name) && is_single_prefix(name)) {
            changes.push(EnvOp::Set {
                name: name.clone(),
                value: new.clone(),
            });
            continue;
        }
        let old: Vec<_> = before
            .get(name)
            .map(|old| old.split(':').collect())
            .unwrap_or_default();
        let items: Vec<_> = new.split(':').filter(|item| !item.is_empty()).collect();
        let (front, back) = items.split_at(
            items
                .iter()
                .position(|item| old.contains(item))
                .unwrap_or(items.len()),
        );
        let parts = |value: &str| (name.clone(), value.to_owned(), ":".to_owned());
        let prepended = front.iter().rev().map(|item| parts(item));
        changes.extend(prepended.map(|(name, value, separator)| EnvOp::Prepend {
            name,
            value,
            separator,
        }));
        let appended = back
            .iter()
            .filter(|item| !old.contains(item))
            .map(|item| parts(item));
        changes.extend(appended.map(|(name, value, separator)| EnvOp::Append {
            name,
            value,
            separator,
        }));
    }
    changes
}

/// Vendors' variables that end like a list and hold one directory.
fn is_single_prefix(name: &str) -> bool {
    matches!(name, "CUDA_PATH" | "ROCM_PATH" | "HIP_PATH" | "GCC_PATH")
}

#[cfg(test)]
mod tests {
    use super::super::describe_change;
    use super::*;

    #[test]
    fn only_what_the_module_adds_is_kept() {
        let before = variables("PATH=/home/ann/bin:/usr/bin\0TOKEN=secret\0CC=gcc\0");
        let after = variables(
            "PATH=/a/bin:/b/bin:/home/ann/bin:/usr/bin:/c/bin\0TOKEN=secret\0CC=x=y\nz\0\
             LD_LIBRARY_PATH=/a/lib\0LOADEDMODULES=a/1\0__LMOD_REF_COUNT_PATH=/a/bin:1\0",
        );
        let described: Vec<_> = changes(&before, &after)
            .iter()
            .map(describe_change)
            .collect();
        let expected = [
            "set CC=x=y\nz",
            "prepend : LD_LIBRARY_PATH=/a/lib",
            "prepend : PATH=/b/bin",
            "prepend : PATH=/a/bin",
            "append : PATH=/c/bin",
        ];
        assert_eq!(described, expected);
    }
}
