//! Filling a mirror, for a machine that has no internet.

use std::io::Write;
use std::path::PathBuf;

use hstore_loader::Fetch;
use hstore_store::disk;
use hstore_store::transport::{Download, MARKER, Writable};

use crate::{FetchError, Report, Source, Sources, names};

const MARKER_CONTENTS: &[u8] = b"{\"format\":1}\n";

/// What became of one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exported {
    /// It has been copied into the mirror.
    Added,
    /// The mirror had it.
    Present,
}

impl Sources {
    /// Fetches a source and puts it in a mirror. For a branch or tag, the mirror also records
    /// the commit: the one in `source`, or else the one that it is at now.
    pub fn export(
        &self,
        source: &Source,
        mirror: &dyn Writable,
        report: Report<'_>,
    ) -> Result<Exported, FetchError> {
        let source = self.pin(source, report)?;
        let (key, readable_key) = match &source.fetch {
            Fetch::Archive(archive) if let Some(checksum) = &archive.checksum => (
                names::by_checksum(archive, checksum).swap_remove(0),
                names::by_version(&source, archive).swap_remove(0),
            ),
            Fetch::Git(git) if let Some(commit) = &git.commit => (
                names::by_commit(git, commit).swap_remove(0),
                names::snapshot(&source),
            ),
            _ => return Ok(Exported::Present),
        };
        let file = || Ok(self.fetch(&source, report)?.path().to_owned());
        let exported = copy_if_missing(mirror, &key, file)?;
        if let Fetch::Git(git) = &source.fetch
            && let Some(commit) = &git.commit
        {
            mirror.update(&names::by_reference(git), u64::MAX, &|_| {
                format!("{commit}\n").into()
            })?;
        }
        link(mirror, &readable_key, &key)?;
        mirror.update(MARKER, u64::MAX, &|old| {
            old.unwrap_or(MARKER_CONTENTS).to_vec()
        })?;
        Ok(exported)
    }
}

pub(crate) fn copy_if_missing(
    mirror: &dyn Writable,
    key: &str,
    file: impl FnOnce() -> Result<PathBuf, FetchError>,
) -> Result<Exported, FetchError> {
    if mirror.size(key)?.is_some() {
        return Ok(Exported::Present);
    }
    let file = &file()?;
    let vanished = || std::io::Error::other(format!("`{}` has vanished", file.display()));
    let mut upload = mirror.upload(key)?;
    let download = Download::from_file(file)?.ok_or_else(vanished)?;
    download.for_each_chunk(u64::MAX, |chunk| {
        upload.write_all(chunk).map_err(FetchError::Io)
    })?;
    upload.finish()?;
    Ok(Exported::Added)
}

/// Gives a file in a directory the second name by which people look for it.
fn link(mirror: &dyn Writable, name: &str, key: &str) -> std::io::Result<()> {
    let Some(path) = mirror
        .local_path(name)
        .filter(|path| path.is_symlink() || !path.exists())
    else {
        return Ok(());
    };
    path.parent().map(disk::create_public_dir_all).transpose()?;
    disk::replace_symlink("../".repeat(name.matches('/').count()) + key, path)
}
