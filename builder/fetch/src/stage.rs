//! Laying a build's source, resources and patches out in its stage, as recipes expect them.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use hstore_diagnostic::Hint;
use hstore_loader::Placement;
use hstore_store::disk;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::checksum::Hasher;
use crate::local::LocalSource;
use crate::locked::{self, Locked};
use crate::unpack::{self, Limits, Tree, UnpackError, normalise};

/// The folder of the stage that holds the source. Some recipes count on this name.
const SOURCE: &str = "spack-src";

/// The largest patch, after decompression.
const PATCH_LIMIT: u64 = 128 << 20;

/// A source that is on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fetched {
    /// A download that has been checked.
    File {
        /// Where it is in the source cache.
        path: PathBuf,
        /// The name that the recipe knows it by.
        name: String,
        /// Whether it is unpacked, or handed to the build as it is.
        expand: bool,
    },
    /// A git commit, as an archive.
    Checkout {
        /// Where it is in the source cache.
        path: PathBuf,
        /// The folder that `git clone` would make.
        name: String,
    },
    /// The user's own tree or archive.
    Local(LocalSource),
}

/// A further download that goes inside the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    /// The `resource()` directive.
    pub directive: hstore_loader::Resource,
    /// Its files.
    pub fetched: Fetched,
}

/// A `patch()` directive that applies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patch {
    /// Its file's name or its URL, for messages.
    pub name: String,
    /// The file, which may be compressed or the only one in an archive.
    pub path: PathBuf,
    /// The SHA-256 of the patch itself, which is in the build's hash.
    pub sha256: String,
    /// How many leading folders to drop from the names in it.
    pub level: u32,
    /// The folder of the source in which it applies.
    pub working_dir: PathBuf,
    /// Whether it is applied with `--reverse`.
    pub reverse: bool,
}

/// Everything that goes into one build's stage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageLayout {
    /// The source, unless the package has no code.
    pub source: Option<Fetched>,
    /// The resources, in the recipe's order.
    pub resources: Vec<Resource>,
    /// The patches, in the order in which they apply.
    pub patches: Vec<Patch>,
    /// What the source's lock files name.
    #[serde(default)]
    pub locked: Locked,
}

/// What a stage holds. Its paths are relative to the stage.
#[derive(Debug, Serialize)]
pub struct Staged {
    /// The source with its resources, not yet patched.
    pub source: PathBuf,
    /// The downloaded file, if the source is one.
    pub archive: Option<PathBuf>,
    /// The resources as they came, in the recipe's order.
    pub resources: Vec<StagedResource>,
    /// What is left to run. Patches come from recipes, so they belong inside the sandbox.
    pub patches: Vec<PatchCommand>,
}

/// A resource's own folder in the stage, from which some recipes take files themselves.
#[derive(Debug, Serialize)]
pub struct StagedResource {
    /// Its name in the recipe.
    pub name: String,
    /// Its files.
    pub source: PathBuf,
    /// The downloaded file, if the resource is one.
    pub archive: Option<PathBuf>,
}

/// A run of `patch`, from the stage.
#[derive(Debug, Serialize)]
pub struct PatchCommand {
    /// The patch's name, for messages.
    pub name: String,
    /// The program and its arguments.
    pub arguments: Vec<String>,
}

/// Why a stage could not be filled.
#[derive(Debug, thiserror::Error)]
#[error("cannot unpack {what}")]
pub struct StageError {
    what: String,
    source: UnpackError,
}

impl Hint for StageError {
    fn hints(&self) -> Vec<String> {
        match &self.source {
            UnpackError::Io(error) => error.hints(),
            _ => Vec::new(),
        }
    }
}

impl StageLayout {
    /// Fills a stage, which nobody else may be able to write.
    pub fn write(&self, stage: &Path) -> Result<Staged, StageError> {
        let about = |what: String| move |source| StageError { what, source };
        let source = stage.join(SOURCE);
        let mut archive = None;
        if let Some(fetched) = &self.source {
            archive = (fetched.unpack(&source))
                .and_then(|_| fetched.keep_download(stage, SOURCE.as_ref()))
                .map_err(about(fetched.description()))?;
        }
        locked::vendor(&self.locked, stage).map_err(about("the locked packages".into()))?;
        let mut tree = Tree::new(&source, Limits::SOURCE)
            .map_err(UnpackError::Io)
            .map_err(about("the source".into()))?;
        let resources = self
            .resources
            .iter()
            .enumerate()
            .map(|(position, resource)| {
                resource
                    .write(stage, position, &mut tree)
                    .map_err(about(format!("the resource `{}`", resource.directive.name)))
            });
        let patches = self.patches.iter().enumerate().map(|(position, patch)| {
            patch
                .write(stage, position)
                .map_err(about(format!("the patch `{}`", patch.name)))
        });
        Ok(Staged {
            source: SOURCE.into(),
            archive,
            resources: resources.collect::<Result<_, _>>()?,
            patches: patches.collect::<Result<_, _>>()?,
        })
    }
}

impl Fetched {
    /// The file or tree on this machine.
    pub fn path(&self) -> &Path {
        match self {
            Self::File { path, .. } | Self::Checkout { path, .. } => path,
            Self::Local(local) => local.path(),
        }
    }

    /// Where in `stage` the download itself is, once it has been laid out in `folder`. Some recipes
    /// hand it to an installer even though it is unpacked, so then a copy is put beside the folder.
    fn keep_download(&self, stage: &Path, folder: &Path) -> Result<Option<PathBuf>, UnpackError> {
        let (path, name) = match self {
            Self::File { name, expand, .. } if !expand => return Ok(Some(folder.join(name))),
            Self::File { path, name, .. } => (&**path, Path::new(name)),
            Self::Local(local) if local.path().is_file() => {
                let name = local.path().file_name().unwrap_or_default();
                (local.path(), Path::new(name))
            }
            _ => return Ok(None),
        };
        let beside = folder.with_extension("download");
        let mut download = fs_err::File::open(path)?;
        Tree::new(&stage.join(&beside), Limits::SOURCE)?.file(name, false, None, &mut download)?;
        Ok(Some(beside.join(name)))
    }

    fn description(&self) -> String {
        match self {
            Self::File { name, .. } | Self::Checkout { name, .. } => format!("`{name}`"),
            Self::Local(local) => format!("`{}`", local.path().display()),
        }
    }

    /// Makes `destination`, and returns the name of the top folder that it stands for.
    fn unpack(&self, destination: &Path) -> Result<Option<PathBuf>, UnpackError> {
        match self {
            Self::File {
                path,
                name,
                expand: true,
            } => expand(path, name, destination),
            Self::File {
                path,
                name,
                expand: false,
            } => {
                let mut tree = Tree::new(destination, Limits::SOURCE)?;
                tree.file(Path::new(name), false, None, &mut fs_err::File::open(path)?)?;
                Ok(None)
            }
            Self::Checkout { path, name } => {
                expand(path, name, destination).map(|_| Some(name.into()))
            }
            Self::Local(local) if local.path().is_dir() => {
                local.copy_into(&mut Tree::new(destination, Limits::SOURCE)?, destination)?;
                Ok(None)
            }
            Self::Local(local) => {
                let name = local
                    .path()
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy();
                let top = expand(local.path(), &name, destination)?;
                local.check_file()?;
                Ok(top)
            }
        }
    }
}

/// Unpacks an archive. If all that it shows is one folder, that folder becomes `destination`.
pub(crate) fn expand(
    archive: &Path,
    name: &str,
    destination: &Path,
) -> Result<Option<PathBuf>, UnpackError> {
    let unpacked = destination.with_extension("unpacked");
    unpack::extract(archive, name, &mut Tree::new(&unpacked, Limits::SOURCE)?)?;
    let mut visible = fs_err::read_dir(&unpacked)?.collect::<io::Result<Vec<_>>>()?;
    visible.retain(|item| !item.file_name().as_encoded_bytes().starts_with(b"."));
    match visible.as_slice() {
        [top] if top.file_type()?.is_dir() => {
            disk::rename(top.path(), destination)?;
            disk::remove_tree(&unpacked)?;
            Ok(Some(top.file_name().into()))
        }
        _ => Ok(disk::rename(&unpacked, destination).map(|()| None)?),
    }
}

impl Resource {
    fn write(
        &self,
        stage: &Path,
        position: usize,
        source: &mut Tree,
    ) -> Result<StagedResource, UnpackError> {
        let folder = PathBuf::from(format!("resource-{position}"));
        let top = self.fetched.unpack(&stage.join(&folder))?;
        let hstore_loader::Resource {
            name,
            destination,
            placement,
            ..
        } = &self.directive;
        let placement: Vec<(PathBuf, PathBuf)> = match placement {
            Placement::Default => vec![(PathBuf::new(), top.unwrap_or_else(|| name.into()))],
            Placement::Folder(folder) => vec![(PathBuf::new(), folder.into())],
            Placement::Parts(parts) => parts
                .iter()
                .map(|(from, to)| (from.into(), to.into()))
                .collect(),
        };
        let destination = Path::new(destination);
        source.directory(&normalise(destination), None)?;
        for (member, place) in &placement {
            let original = Tree::new(&stage.join(&folder), Limits::SOURCE)?.locate(member)?;
            if !disk::exists(&original)? {
                return Err(UnpackError::NoSuchMember(member.clone()));
            }
            merge(&original, &normalise(&destination.join(place)), source)?;
        }
        Ok(StagedResource {
            name: name.clone(),
            archive: self.fetched.keep_download(stage, &folder)?,
            source: folder,
        })
    }
}

/// Copies a file or tree into the source, unless the source has its own. An empty folder is
/// what a release archive keeps of a submodule, and is filled.
fn merge(original: &Path, name: &Path, source: &mut Tree) -> Result<(), UnpackError> {
    let target = source.locate(name)?;
    let is_taken = match disk::optional(fs_err::symlink_metadata(&target))? {
        Some(found) => !found.is_dir() || fs_err::read_dir(&target)?.next().is_some(),
        None => false,
    };
    if is_taken {
        return Ok(());
    }
    for item in WalkDir::new(original).follow_root_links(false) {
        let item = item.map_err(io::Error::from)?;
        let inner = item
            .path()
            .strip_prefix(original)
            .expect("a walk stays below its root");
        source.copy(item.path(), &name.join(inner))?;
    }
    Ok(source.finish()?)
}

impl PatchCommand {
    /// The same run from anywhere, on `source` in place of the source of `stage`.
    #[must_use]
    pub fn redirected(mut self, stage: &Path, source: &Path) -> Self {
        for word in &mut self.arguments {
            if let Some(below) = word.strip_prefix(&format!("--directory=./{SOURCE}")) {
                *word = format!("--directory={}{below}", source.display());
            } else if let Some(file) = word.strip_prefix("--input=") {
                let file = stage.join(file.trim_start_matches("../"));
                *word = format!("--input={}", file.display());
            }
        }
        self
    }
}

impl Patch {
    fn write(&self, stage: &Path, position: usize) -> Result<PatchCommand, UnpackError> {
        let file = format!("{position}.patch");
        let contents = self.contents(&stage.join(format!("patch-{position}")))?;
        Tree::new(&stage.join("patches"), Limits::SOURCE)?.file(
            Path::new(&file),
            false,
            None,
            &mut contents.as_slice(),
        )?;
        let directory = normalise(&Path::new(SOURCE).join(&self.working_dir));
        let way_back = "../".repeat(directory.components().count());
        let mut arguments = vec![
            "patch".into(),
            // Never ask, and never guess that a patch was meant the other way round.
            "--force".into(),
            "--no-backup-if-mismatch".into(),
            format!("--strip={}", self.level),
            format!("--directory=./{}", directory.display()),
            format!("--input={way_back}patches/{file}"),
        ];
        arguments.extend(self.reverse.then(|| "--reverse".into()));
        Ok(PatchCommand {
            name: self.name.clone(),
            arguments,
        })
    }

    fn contents(&self, scratch: &Path) -> Result<Vec<u8>, UnpackError> {
        let as_it_is = read_patch(&self.path)?;
        if self.matches(&as_it_is) {
            return Ok(as_it_is);
        }
        unpack::extract(
            &self.path,
            "patch",
            &mut Tree::new(
                scratch,
                Limits {
                    bytes: PATCH_LIMIT,
                    ..Limits::SOURCE
                },
            )?,
        )?;
        for item in WalkDir::new(scratch)
            .into_iter()
            .flatten()
            .filter(|item| item.file_type().is_file())
        {
            let contents = read_patch(item.path())?;
            if self.matches(&contents) {
                disk::remove_tree(scratch)?;
                return Ok(contents);
            }
        }
        Err(io::Error::other(format!(
            "it holds nothing with the SHA-256 sum {}",
            self.sha256
        ))
        .into())
    }

    fn matches(&self, contents: &[u8]) -> bool {
        let mut hasher = Hasher::sha256();
        hasher.update(contents);
        hasher.finish().hex().eq_ignore_ascii_case(&self.sha256)
    }
}

fn read_patch(path: &Path) -> Result<Vec<u8>, UnpackError> {
    let file = fs_err::File::open(path)?;
    if file.metadata()?.len() > PATCH_LIMIT {
        return Err(UnpackError::Limit {
            limit: PATCH_LIMIT,
            what: "bytes",
        });
    }
    let mut contents = Vec::new();
    file.take(PATCH_LIMIT).read_to_end(&mut contents)?;
    Ok(contents)
}
