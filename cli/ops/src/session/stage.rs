//! Where builds run.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Result, bail};
use hstore_store::disk;

use super::Session;

impl Session {
    /// `build_dir`, or else the first place in `build_stage` that this user can write.
    pub(crate) fn build_directory(&self) -> Result<PathBuf> {
        let settings = &self.config.settings;
        let stages = settings
            .value("build_stage")
            .filter(|_| settings.value("build_dir").is_none());
        let Some((stages, layer)) = stages.zip(settings.layer_of(&["build_stage"])) else {
            return Ok(self.config.build_dir.clone());
        };
        let stages = stages
            .as_array()
            .map_or(std::slice::from_ref(&stages), Vec::as_slice);
        let (interpolation, mut failures) = (self.interpolation(), String::new());
        for stage in stages.iter().filter_map(toml::Value::as_str) {
            let expanded = interpolation.expand(stage);
            let outcome = match expanded.contains('$') {
                true => Err(io::Error::other("a variable in it is not set")),
                false => own_folder(&layer.resolve(Path::new(&expanded))),
            };
            match outcome {
                Ok(folder) => return Ok(folder),
                Err(error) => failures += &format!("\n  {stage}: {error}"),
            }
        }
        bail!(
            "no place in the `build_stage` setting can be used:{failures}",
            hint = "add one that you can write, or set `build_dir`"
        )
    }
}

/// A stage is often shared with other users and with Spack, so builds get a private folder in it.
fn own_folder(stage: &Path) -> io::Result<PathBuf> {
    let user = nix::unistd::getuid();
    let folder = stage.join(format!("hstore-{user}"));
    disk::create_dir_all(stage)?;
    disk::create_private_dir(&folder)?;
    let metadata = fs_err::symlink_metadata(&folder)?;
    if !metadata.is_dir() || metadata.uid() != user.as_raw() {
        return Err(io::Error::other(format!(
            "{} is not a folder of yours",
            folder.display()
        )));
    }
    Ok(folder)
}
