//! Finding and reading a project.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use hstore_project::Project;

use crate::context::Context;

/// The file of the project at `given`, or else of the nearest one from the working directory up.
pub(super) fn find(given: Option<&Path>) -> Result<PathBuf> {
    const HINT: &str =
        "hint: name the project's file, or write an hstore.toml such as `roots = [\"zlib\"]`";
    match given {
        Some(folder) if folder.is_dir() => Project::file_in(folder).with_context(|| {
            format!(
                "{} holds no hstore.toml or spack.yaml\n{HINT}",
                folder.display()
            )
        }),
        Some(file) => {
            ensure!(file.exists(), "{} does not exist", file.display());
            Ok(file.to_owned())
        }
        None => nearest().with_context(|| {
            format!("there is no hstore.toml or spack.yaml here, or in a folder above\n{HINT}")
        }),
    }
}

fn nearest() -> Option<PathBuf> {
    Project::file_in(Path::new("")).or_else(|| {
        std::env::current_dir()
            .ok()?
            .ancestors()
            .find_map(Project::file_in)
    })
}

impl Context {
    /// Reads a project, and warns of the keys that it ignores.
    pub(super) fn read_project(&self, given: Option<&Path>) -> Result<Project> {
        let inherited = ["packages", "modules"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), self.settings.value(key)?)));
        let project = Project::read(&find(given)?, &inherited.collect(), &self.surroundings())?;
        if let Some(warning) = project.remarks.warning() {
            self.ui.warn(warning);
        }
        Ok(project)
    }
}
