//! Where to look for an external that is about to be declared.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use hstore_spec::{External, Version};

use super::modules::LoadedModules;
use super::paths::ExternalPaths;
use crate::host::Host;
use crate::host::error::{Error, Result};
use crate::host::probe::{self, name_of};

/// What a recipe's detection is given.
#[derive(Clone, Debug)]
pub struct Search {
    /// The directories of programs and libraries to look in, best first.
    pub directories: Vec<PathBuf>,
    /// The variables under which those programs work.
    pub environment: BTreeMap<String, String>,
    /// What those programs must be able to read.
    pub readable: Vec<PathBuf>,
    /// The prefix to assume for a package that its recipe cannot detect.
    pub prefix: PathBuf,
}

impl Host {
    /// Where to look for `name`: in `prefix`, else where `modules` lead, else in the system and
    /// on PATH.
    pub fn search(&self, name: &str, prefix: Option<&Path>, modules: &[String]) -> Result<Search> {
        let loaded = if modules.is_empty() {
            LoadedModules::default()
        } else {
            LoadedModules::load(modules)?
        };
        let assumed = prefix
            .map(Path::to_owned)
            .or_else(|| loaded.prefix_of(name));
        let mut directories = match (prefix, &assumed) {
            (Some(prefix), _) => folders_of(prefix),
            (None, Some(assumed)) => {
                let listed = ["PATH", "LD_LIBRARY_PATH"]
                    .map(|list| loaded.directories(list))
                    .concat();
                [folders_of(assumed), listed].concat()
            }
            // Searching the system would pass off its package as the module's.
            (None, None) if !modules.is_empty() => {
                return Err(Error::ModuleLeadsNowhere(modules.join(" ")));
            }
            (None, None) => [folders_of(Path::new("/usr")), on_path()].concat(),
        };
        let mut seen = HashSet::new();
        directories.retain(|directory| directory.is_dir() && seen.insert(probe::real(directory)));

        let prefix = assumed.unwrap_or_else(|| "/usr".into());
        let external = External {
            prefix: prefix.clone(),
            environment: loaded.environment,
            ..External::default()
        };
        let mut paths = ExternalPaths::of(&external, &self.scanner.options);
        paths.extend(&directories);
        // A shared prefix is no tree of anybody's, but the programs in it must be seen.
        let shared = directories.iter().filter(|directory| {
            paths.is_shared(directory) && !hstore_sandbox::is_in_system(directory)
        });
        let shared: Vec<_> = shared.cloned().collect();
        let readable = [paths.trees, paths.files, shared].concat();
        Ok(Search {
            directories,
            environment: super::variables(&external),
            readable,
            prefix,
        })
    }

    /// The version of `name` in `prefix` by the package database or by its pkg-config file, for a
    /// package whose recipe cannot tell.
    pub fn version_of(&self, name: &str, prefix: &Path) -> Result<Option<Version>> {
        let files = self.package_files(
            name,
            &External {
                prefix: prefix.into(),
                ..External::default()
            },
        )?;
        let stated = |file: PathBuf| {
            let text = name_of(&file)
                .ends_with(".pc")
                .then(|| fs_err::read_to_string(file).ok())??;
            text.lines()
                .find_map(|line| line.strip_prefix("Version:")?.trim().parse().ok())
        };
        let packaged = files.version().and_then(|version| version.parse().ok());
        Ok(packaged.or_else(|| files.own_files().into_iter().find_map(stated)))
    }
}

fn folders_of(prefix: &Path) -> Vec<PathBuf> {
    [prefix.join("bin")]
        .into_iter()
        .chain(probe::library_directories(prefix))
        .collect()
}

/// The directories on PATH, but for those of pyenv and its kin, whose programs belong to no prefix.
fn on_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .filter(|directory| directory.is_absolute() && name_of(directory) != "shims")
        .flat_map(|directory| rust_toolchain(&directory).into_iter().chain([directory]))
        .collect()
}

/// The programs for which rustup's in `directory` stand in. Those work only with the user's settings.
fn rust_toolchain(directory: &Path) -> Option<PathBuf> {
    let rustup = Some(directory.join("rustup")).filter(|program| program.is_file())?;
    let settings = ["HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
    let settings = settings.map(|name| Some((name, std::env::var_os(name)?)));
    let mut rustup = probe::command(rustup);
    rustup
        .envs(settings.into_iter().flatten())
        .env("RUSTUP_AUTO_INSTALL", "0");
    let compiler = probe::stdout_of(rustup.args(["which", "rustc"]))?;
    Some(Path::new(&compiler).parent()?.to_owned())
}
