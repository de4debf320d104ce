//! A tree or an archive of the user's own, given with `--source`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hstore_diagnostic::{diagnostic, io_error};
use hstore_loader::{Fetch, Placement, Resource};
use hstore_store::disk::{self, parallel};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::git::Runner;
use crate::unpack::{Tree, UnpackError, normalise};
use crate::{names, tool};

/// Lustre keeps times in whole seconds.
const COARSEST_CLOCK: Duration = Duration::from_secs(1);

/// A source on this machine, as it was when it was hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalSource {
    path: PathBuf,
    digest: String,
    /// The paths within it that are no part of it.
    #[serde(default)]
    excluded: Vec<PathBuf>,
}

impl LocalSource {
    /// Hashes an archive, or a tree without what git ignores in it. Neither the tree's place nor
    /// its times count.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::open_without(path, &[])
    }

    /// The same without those of some absolute paths that lie in it, which need not exist.
    pub fn open_without(path: &Path, excluded: &[PathBuf]) -> io::Result<Self> {
        let mut source = Self::unhashed(path, excluded)?;
        source.digest = digest(&source.path, &source.members()?)?;
        Ok(source)
    }

    /// A digest of the names, sizes and times of what [`open_without`](Self::open_without) would
    /// read. There is none while a file is so new that another edit could leave its times alone.
    pub fn signature(path: &Path, excluded: &[PathBuf]) -> io::Result<Option<String>> {
        let source = Self::unhashed(path, excluded)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let settled = now.saturating_sub(COARSEST_CLOCK).as_secs().cast_signed();
        let mut paths = Vec::from_iter(source.members()?.iter().map(|name| source.path.join(name)));
        paths.push(source.path);
        let mut hasher = blake3::Hasher::new();
        for path in paths {
            let found = fs_err::symlink_metadata(&path)?;
            hasher.update(path.as_os_str().as_bytes()).update(&[0]);
            if !found.is_dir() {
                if found.ctime() >= settled {
                    return Ok(None);
                }
                let facts = [
                    found.ctime(),
                    found.ctime_nsec(),
                    found.size().cast_signed(),
                ];
                hasher.update(facts.map(i64::to_le_bytes).as_flattened());
            }
        }
        Ok(Some(hasher.finalize().to_string()))
    }

    fn unhashed(path: &Path, excluded: &[PathBuf]) -> io::Result<Self> {
        let path = fs_err::canonicalize(path)?;
        // The last part may be a link that leads out of the tree, and its parents may not exist yet.
        let within = |whole: &PathBuf| {
            let mut parents = whole.ancestors().skip(1);
            let real = parents.find_map(|parent| {
                let rest = whole.strip_prefix(parent).ok()?;
                Some(fs_err::canonicalize(parent).ok()?.join(rest))
            })?;
            let inner = real.strip_prefix(&path).ok()?;
            (inner != Path::new("")).then(|| inner.to_owned())
        };
        Ok(Self {
            excluded: excluded.iter().filter_map(within).collect(),
            digest: String::new(),
            path,
        })
    }

    /// A folder above an excluded path counts only through the other files in it.
    fn members(&self) -> io::Result<BTreeSet<PathBuf>> {
        let mut members = members(&self.path)?;
        members.retain(|member| {
            let touches = |gone: &PathBuf| member.starts_with(gone) || gone.starts_with(member);
            !self.excluded.iter().any(touches)
        });
        Ok(members)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The input to the hash of what is built from it, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Whether the tree has its own files in each place that `resource` would fill. The default
    /// place is named by the resource's archive, and cannot be known without it.
    pub fn holds(&self, resource: &Resource) -> bool {
        let places = match &resource.placement {
            Placement::Default => return false,
            Placement::Folder(folder) => vec![folder],
            Placement::Parts(parts) => parts.iter().map(|(_, place)| place).collect(),
        };
        self.members().is_ok_and(|members| {
            places.iter().all(|place| {
                let place = normalise(&Path::new(&resource.destination).join(place));
                let is_file = |member: &PathBuf| !self.path.join(member).is_dir();
                (members.iter()).any(|member| member.starts_with(&place) && is_file(member))
            })
        })
    }

    /// Copies a tree. The copy is hashed again, since the user may have gone on editing.
    pub(crate) fn copy_into(&self, tree: &mut Tree, root: &Path) -> Result<(), UnpackError> {
        let members = self.members()?;
        for member in &members {
            tree.copy(&self.path.join(member), member)?;
        }
        tree.finish()?;
        Ok(self.expect_digest(&digest(root, &members)?)?)
    }

    /// Checks that an archive is still the one that was hashed.
    pub(crate) fn check_file(&self) -> io::Result<()> {
        self.expect_digest(&digest(&self.path, &BTreeSet::new())?)
    }

    fn expect_digest(&self, found: &str) -> io::Result<()> {
        if found != self.digest {
            return Err(io_error(
                io::ErrorKind::Other,
                diagnostic!(
                    "it has changed since the build was planned",
                    hint = "run the command again"
                ),
            ));
        }
        Ok(())
    }
}

/// The folder on this machine that a source with no checksum names, if it names one.
pub fn local_folder(fetch: &Fetch) -> Option<PathBuf> {
    match fetch {
        Fetch::Archive(archive) if archive.checksum.is_none() => {
            names::local_path(archive.urls.first()?).filter(|path| path.is_dir())
        }
        _ => None,
    }
}

/// The files and links of a tree, and its directories if git does not know it.
fn members(root: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut members = BTreeSet::new();
    let Some(listed) = listed_by_git(root) else {
        let walk = WalkDir::new(root).min_depth(1).into_iter();
        for item in walk.filter_entry(|item| item.file_name() != ".git") {
            let item = item?;
            let kind = item.file_type();
            if kind.is_file() || kind.is_dir() || kind.is_symlink() {
                members.extend(item.path().strip_prefix(root).map(Path::to_owned));
            }
        }
        return Ok(members);
    };
    for name in listed {
        match disk::optional(fs_err::symlink_metadata(root.join(&name)))? {
            // git lists a submodule, or a repository inside its own, as one name.
            Some(metadata) if metadata.is_dir() => {
                members.extend(
                    self::members(&root.join(&name))?
                        .iter()
                        .map(|inner| name.join(inner)),
                );
            }
            Some(_) => drop(members.insert(name)),
            None => {}
        }
    }
    Ok(members)
}

/// What git tracks or would add. `None` outside a repository, and in a tree that one ignores.
fn listed_by_git(root: &Path) -> Option<Vec<PathBuf>> {
    if !root.is_dir() {
        return None;
    }
    let mut command = Runner::local().command(root);
    command.args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let output = tool::run_for_bytes(&mut command).ok()?;
    let names = output
        .split(|byte| *byte == 0)
        .filter(|name| !matches!(*name, b"" | b"./"));
    let names: Vec<PathBuf> = names.map(|name| OsStr::from_bytes(name).into()).collect();
    (!names.is_empty()).then_some(names)
}

fn digest(root: &Path, members: &BTreeSet<PathBuf>) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new_derive_key("hstore local source 1");
    if root.is_file() {
        hasher
            .update(b"archive")
            .update_reader(fs_err::File::open(root)?)?;
    }
    let members = Vec::from_iter(members);
    let described = parallel::try_map(&members, parallel::cpu_threads(), |name| {
        describe(&root.join(name))
    });
    for (name, (kind, contents)) in members.iter().zip(described?) {
        hasher
            .update(&[kind])
            .update(name.as_os_str().as_bytes())
            .update(&[0])
            .update(contents.as_bytes());
    }
    Ok(hasher.finalize().to_hex().to_string())
}

/// A letter for a member's kind, and the hash of what it holds.
fn describe(path: &Path) -> io::Result<(u8, blake3::Hash)> {
    let metadata = fs_err::symlink_metadata(path)?;
    let mut hasher = blake3::Hasher::new();
    let kind = if metadata.is_symlink() {
        hasher.update(fs_err::read_link(path)?.as_os_str().as_bytes());
        b'l'
    } else if metadata.is_file() {
        hasher.update_reader(fs_err::File::open(path)?)?;
        if metadata.permissions().mode() & 0o100 == 0 {
            b'f'
        } else {
            b'x'
        }
    } else {
        b'd'
    };
    Ok((kind, hasher.finalize()))
}
