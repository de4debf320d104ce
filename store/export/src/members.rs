//! The files of an image, whichever format holds them.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hstore_diagnostic::Result;
use hstore_store::disk::FIXED_TIME;
use hstore_store::{Entry, Item, Mover};
use tar::{EntryType, Header};

/// Paths without a leading slash, each directory before what it holds.
#[derive(Default)]
pub(crate) struct Members<'a>(pub(crate) BTreeMap<PathBuf, Member<'a>>);

pub(crate) enum Member<'a> {
    Directory { mode: u16 },
    Symlink(PathBuf),
    File(File<'a>),
}

pub(crate) struct File<'a> {
    pub(crate) executable: bool,
    pub(crate) size: u64,
    pub(crate) source: Source<'a>,
}

pub(crate) enum Source<'a> {
    Entry(&'a Mover, &'a Entry, Item),
    Host(PathBuf),
    Bytes(Vec<u8>),
}

impl<'a> Members<'a> {
    /// Adds a member and the directories above it, unless its name is taken.
    pub(crate) fn add(&mut self, path: impl AsRef<Path>, member: Member<'a>) {
        let path = path.as_ref().strip_prefix("/").unwrap_or(path.as_ref());
        for above in path.ancestors().skip(1) {
            if above.as_os_str().is_empty() || self.0.contains_key(above) {
                break;
            }
            self.0.insert(above.to_owned(), Member::DIRECTORY);
        }
        self.0.entry(path.to_owned()).or_insert(member);
    }

    /// Writes them, and hands `watch` the path and each piece of every file.
    pub(crate) fn append_to(
        &self,
        archive: &mut tar::Builder<impl Write>,
        mut watch: impl FnMut(&Path, &[u8]),
    ) -> Result<()> {
        for (path, member) in &self.0 {
            let mode = member.mode();
            match member {
                Member::Directory { .. } => {
                    let mut header = header(EntryType::Directory, mode, 0);
                    archive.append_data(&mut header, path, io::empty())?;
                }
                Member::Symlink(target) => {
                    archive.append_link(&mut header(EntryType::Symlink, mode, 0), path, target)?;
                }
                Member::File(file) => {
                    let contents = Watched(file.open()?, |bytes: &[u8]| watch(path, bytes));
                    let mut header = header(EntryType::Regular, mode, file.size);
                    archive.append_data(&mut header, path, contents)?;
                }
            }
        }
        Ok(())
    }
}

impl Member<'_> {
    pub(crate) const DIRECTORY: Self = Self::Directory { mode: 0o755 };

    pub(crate) fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::bytes(text.into(), false)
    }

    pub(crate) fn script(text: impl Into<Vec<u8>>) -> Self {
        Self::bytes(text.into(), true)
    }

    fn bytes(bytes: Vec<u8>, executable: bool) -> Self {
        Self::File(File {
            executable,
            size: bytes.len() as u64,
            source: Source::Bytes(bytes),
        })
    }

    /// A copy of a regular file of the host.
    pub(crate) fn of_host(path: &Path) -> io::Result<Self> {
        Ok(Self::File(File {
            executable: true,
            size: fs_err::metadata(path)?.len(),
            source: Source::Host(path.to_owned()),
        }))
    }

    /// The owner may write, so that `rm -r` removes what was unpacked.
    pub(crate) fn mode(&self) -> u16 {
        match self {
            Self::Directory { mode } => *mode,
            Self::Symlink(_) => 0o777,
            Self::File(file) if file.executable => 0o755,
            Self::File(_) => 0o644,
        }
    }
}

impl File<'_> {
    /// Gives exactly `size` bytes, or fails.
    pub(crate) fn open(&self) -> Result<impl Read + '_> {
        let contents: Box<dyn Read> = match &self.source {
            Source::Entry(mover, entry, item) => Box::new(mover.read(entry, item)?),
            Source::Host(path) => Box::new(fs_err::File::open(path)?),
            Source::Bytes(bytes) => Box::new(bytes.as_slice()),
        };
        Ok(contents.chain(Shrunk).take(self.size))
    }
}

/// Follows the end of a file, and is reached only if that comes too soon.
struct Shrunk;

impl Read for Shrunk {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("a file was changed while it was exported"))
    }
}

struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(&[u8])> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        (self.1)(&buffer[..count]);
        Ok(count)
    }
}

/// The time is that of sealed files, which Python's byte code depends on.
pub(crate) fn header(kind: EntryType, mode: u16, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode.into());
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(FIXED_TIME.unsigned_abs());
    header
}
