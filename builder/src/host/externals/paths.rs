//! The paths that an external names, and which of them can be shown whole.

use std::path::{Path, PathBuf};

use hstore_spec::{EnvOp, External};

use crate::host::Options;
use crate::host::probe::{self, name_of};

/// Prefixes that hold many packages on every system, and directories that hold many prefixes.
const SHARED: [&str; 11] = [
    "/",
    "/usr",
    "/usr/local",
    "/opt",
    "/etc",
    "/home",
    "/tmp",
    "/var/tmp",
    "/dev",
    "/proc",
    "/sys",
];

/// The folders into which any package installs.
const COMMON_FOLDERS: [&str; 12] = [
    "bin",
    "sbin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "man",
    "info",
    "pkgconfig",
    "cmake",
    "aclocal",
];

/// Where an external reaches: its prefix, and all that its variables, flags and programs name.
#[derive(Debug, Default)]
pub(super) struct ExternalPaths {
    /// Directories that are its own, none inside another.
    pub(super) trees: Vec<PathBuf>,
    /// Files that lie among those of other packages.
    pub(super) files: Vec<PathBuf>,
    /// The directories that its variables and RPATHs give to the loader.
    pub(super) library_path: Vec<PathBuf>,
    /// Those, and the directories of its programs, with links resolved.
    pub(super) search_path: Vec<PathBuf>,
    shared: Vec<PathBuf>,
}

impl ExternalPaths {
    pub(super) fn of(external: &External, options: &Options) -> Self {
        let configured = options
            .shared_prefixes
            .iter()
            .chain(&options.sandbox.private)
            .map(probe::real);
        let mut found = Self {
            shared: SHARED
                .map(PathBuf::from)
                .into_iter()
                .chain(configured)
                .collect(),
            library_path: external.extra_rpaths.clone(),
            ..Self::default()
        };
        found.extend([&external.prefix].into_iter().chain(&external.extra_rpaths));
        for program in external.compilers.values() {
            found.extend(
                program
                    .parent()
                    .into_iter()
                    .chain(probe::real(program).parent()),
            );
            found.extend([program]);
        }
        found.extend(
            external
                .flags
                .values()
                .flatten()
                .flat_map(|flag| paths_in(flag)),
        );
        for change in &external.environment {
            let (EnvOp::Set { value, .. }
            | EnvOp::Prepend { value, .. }
            | EnvOp::Append { value, .. }) = change
            else {
                continue;
            };
            found.extend(paths_in(value));
            if change.name() == "LD_LIBRARY_PATH" {
                found.library_path.extend(paths_in(value));
            } else if change.name() == "PATH" {
                found
                    .search_path
                    .extend(paths_in(value).iter().map(probe::real));
            }
        }
        let compilers = external.compilers.values().map(probe::real);
        (found.search_path).extend(compilers.filter_map(|it| it.parent().map(Path::to_owned)));
        (found.search_path).extend(found.library_path.iter().map(probe::real));
        found
    }

    /// Whether showing `directory` whole would show other packages, or a home.
    pub(super) fn is_shared(&self, directory: &Path) -> bool {
        let prefix = probe::real(prefix_around(&probe::real(directory)));
        self.shared.iter().any(|shared| shared.starts_with(&prefix))
    }

    pub(super) fn add_tree(&mut self, tree: &Path) {
        if !self.trees.iter().any(|outer| tree.starts_with(outer)) {
            self.trees.retain(|inner| !inner.starts_with(tree));
            self.trees.push(tree.to_owned());
        }
    }
}

impl<P: AsRef<Path>> Extend<P> for ExternalPaths {
    fn extend<I: IntoIterator<Item = P>>(&mut self, paths: I) {
        for path in paths {
            let path = path.as_ref();
            if path.is_file() {
                match path
                    .parent()
                    .filter(|folder| is_common(folder) && !self.is_shared(folder))
                {
                    Some(folder) => self.extend([folder]),
                    None => self.files.push(path.to_owned()),
                }
            } else if path.is_dir() && !self.is_shared(path) {
                // A program in `bin` expects the `lib` and `libexec` beside it.
                let real = probe::real(path);
                self.add_tree(prefix_around(&real));
                if !path.iter().any(|part| part == "..") && !self.is_shared(prefix_around(path)) {
                    self.add_tree(prefix_around(path));
                }
            }
        }
    }
}

/// `/opt/x` for `/opt/x/lib/pkgconfig`.
pub(super) fn prefix_around(directory: &Path) -> &Path {
    directory
        .ancestors()
        .find(|ancestor| !is_common(ancestor))
        .unwrap_or(directory)
}

fn is_common(folder: &Path) -> bool {
    match name_of(folder) {
        // These are also the names of programs, and so of prefixes such as /opt/cmake.
        "cmake" | "pkgconfig" if folder.join("bin").is_dir() => false,
        name => COMMON_FOLDERS.contains(&name) || name == probe::multiarch(),
    }
}

/// The absolute paths in a list such as `/a:/b`, or in flags such as `-L/a -Wl,-rpath,/b`.
pub(super) fn paths_in(text: &str) -> Vec<PathBuf> {
    let items = text
        .split(':')
        .flat_map(|item| match Path::new(item).exists() {
            true => vec![item],
            false => item.split([' ', ',', '=', ';']).collect(),
        });
    let bare = items.map(|item| {
        ["-I", "-L", "-B"]
            .iter()
            .find_map(|flag| item.strip_prefix(flag))
            .unwrap_or(item)
    });
    bare.filter(|item| item.starts_with('/'))
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_may_have_the_name_of_a_common_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let prefix = scratch.path().join("cmake");
        for inner in ["bin", "lib/cmake"].map(|name| prefix.join(name)) {
            fs_err::create_dir_all(&inner).unwrap();
            assert_eq!(prefix_around(&inner), prefix);
        }
    }

    #[test]
    fn a_module_shows_the_prefixes_that_it_names_but_never_the_system_or_a_home() {
        let scratch = tempfile::tempdir().unwrap();
        let top = probe::real(scratch.path());
        for directory in [
            "wrapper/bin",
            "real gcc/lib/pkgconfig",
            "headers",
            "home/bin",
        ] {
            fs_err::create_dir_all(top.join(directory)).unwrap();
        }
        let set = |value: &str| EnvOp::Set {
            name: "X".into(),
            value: value.replace("TOP", top.to_str().unwrap()),
        };
        let external = External {
            prefix: top.join("wrapper"),
            environment: vec![
                set("TOP/wrapper/bin:TOP/real gcc/lib/pkgconfig:/usr/bin:/usr/share/man:/"),
                set("-O2 -ITOP/headers -LTOP/missing"),
                set("TOP/home/bin:TOP"),
            ],
            ..External::default()
        };
        let options = Options {
            sandbox: hstore_sandbox::Options {
                tier: None,
                private: vec![top.join("home")],
            },
            ..Options::default()
        };
        let found = ExternalPaths::of(&external, &options);
        assert_eq!(
            found.trees,
            ["wrapper", "real gcc", "headers"].map(|name| top.join(name))
        );
    }
}
