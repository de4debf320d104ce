//! An entry as a zstd-compressed tar, with the placeholder for every root.
//!
//! It holds directories, files and links, each directory before what is in it. Owners and times
//! are zero, and a mode says only whether a file may be run. The record is not in it.

use std::cell::Cell;
use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Mutex, PoisonError};
use std::thread;

use tar::{EntryType, Header};
use zstd::stream::raw::CParameter;
use zstd::stream::raw::{self, Operation};

use crate::disk::parallel;
use crate::format::{Content, Tree};
use crate::{Entry, Error, Item, ItemKind, Receiver, Result};

/// The most names in one entry. A whole TeX Live has 250,000.
const MAX_ITEMS: usize = 2_000_000;

/// The most bytes that may describe one member. The tar library reads them all into memory.
const MAX_HEADER_SIZE: u64 = 1 << 20;

/// On programs and libraries, zstd's usual level 3 takes half as long again to save 4 %.
const LEVEL: i32 = 2;

/// Each of zstd's workers takes about 15 MB, and a login node's cores are not all ours.
const MAX_THREADS: usize = 6;

/// How much each worker compresses at a time. A smaller entry needs no workers.
const JOB_SIZE: u32 = 4 << 20;

/// Files up to this size are handed to other threads to be written, [`QUEUE_LENGTH`] at most
/// waiting at a time.
const MAX_QUEUED_FILE_SIZE: u64 = 1 << 20;
const QUEUE_LENGTH: usize = 32;

fn threads() -> usize {
    parallel::cpu_threads().min(MAX_THREADS)
}

/// Writes an entry's archive, and fails if its files are no longer those that its record describes.
/// `progress` is told how many of the entry's bytes have been read.
pub fn pack(entry: &Entry, output: impl Write, progress: &dyn Fn(u64)) -> Result<()> {
    let mut context = None;
    if entry.record().size > JOB_SIZE.into() {
        // The system may refuse the workers.
        context = with_workers().ok();
    }
    let compressor = match context {
        Some(context) => zstd::Encoder::with_encoder(output, context),
        None => zstd::Encoder::new(output, LEVEL)?,
    };
    let mut archive = tar::Builder::new(BufWriter::with_capacity(256 << 10, compressor));
    let mut tree = Tree::default();
    let done = Cell::new(0);
    let advance = |count| {
        done.set(done.get() + count);
        progress(done.get());
    };
    for item in entry.items()? {
        let content = append(&mut archive, entry, &item, &advance)?;
        tree.insert(item.path, content);
    }
    let record = entry.record();
    if (tree.content_hash(), tree.metadata_hash()) != (record.content_hash, record.metadata_hash) {
        return Err(Error::WrongContents(entry.id().clone().into()));
    }
    archive
        .into_inner()?
        .into_inner()
        .map_err(io::Error::from)?
        .finish()?;
    Ok(())
}

/// A compressor whose workers have started, which they do at its first step.
fn with_workers() -> io::Result<raw::Encoder<'static>> {
    let mut context = raw::Encoder::new(LEVEL)?;
    context.set_parameter(CParameter::NbWorkers(threads() as u32))?;
    context.set_parameter(CParameter::JobSize(JOB_SIZE))?;
    context.run_on_buffers(&[], &mut [])?;
    Ok(context)
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    entry: &Entry,
    item: &Item,
    advance: &dyn Fn(u64),
) -> Result<Content> {
    let header = |kind, mode, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    Ok(match &item.kind {
        ItemKind::Directory => {
            archive.append_data(
                &mut header(EntryType::Directory, 0o755, 0),
                &item.path,
                io::empty(),
            )?;
            Content::Directory
        }
        ItemKind::Symlink { target } => {
            let target = target.as_os_str().as_encoded_bytes().to_vec();
            // The library would tidy `a//b/.`, and the target must stay as it was hashed.
            let mut long_name = header(EntryType::GNULongLink, 0o644, target.len() as u64);
            archive.append_data(&mut long_name, "@LongLink", target.as_slice())?;
            let mut link = header(EntryType::Symlink, 0o777, 0);
            link.set_link_name_literal(&target[..target.len().min(100)])?;
            archive.append_data(&mut link, &item.path, io::empty())?;
            Content::Symlink { target }
        }
        &ItemKind::File { executable, size } => {
            let mut hasher = blake3::Hasher::new();
            let contents = Watched {
                reader: entry.read(item)?.take(size),
                watch: |bytes: &[u8]| {
                    hasher.update(bytes);
                    advance(bytes.len() as u64);
                    Ok(())
                },
            };
            let mode = if executable { 0o755 } else { 0o644 };
            // The library copies 8 KiB at a time, which is too little for BLAKE3 to be fast.
            let contents = io::BufReader::with_capacity(size.min(128 << 10) as usize, contents);
            archive.append_data(
                &mut header(EntryType::Regular, mode, size),
                &item.path,
                contents,
            )?;
            Content::File {
                executable,
                size,
                digest: hasher.finalize().into(),
            }
        }
    })
}

/// A file that waits for a thread to write it.
struct QueuedFile {
    path: PathBuf,
    executable: bool,
    contents: Vec<u8>,
}

/// Feeds an archive to a receiver. One thread decompresses while others make the files, since a
/// filesystem takes longer over a small file than zstd does, and a network filesystem far longer.
pub fn unpack(archive: impl Read, receiver: &Receiver) -> Result<()> {
    let (queue, waiting) = mpsc::sync_channel::<QueuedFile>(QUEUE_LENGTH);
    let waiting = Mutex::new(waiting);
    let next = || {
        waiting
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .recv()
            .ok()
    };
    let write_files = || {
        let mut files = std::iter::from_fn(next);
        let outcome = files.try_for_each(|file| {
            receiver.file(&file.path, file.executable, file.contents.as_slice())
        });
        // After a failure the queue is still emptied, or the reader would wait for ever.
        files.for_each(drop);
        outcome
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, write_files).ok();
        let writers: Vec<_> = (0..threads()).map_while(start).collect();
        let read = read_items(archive, receiver, (!writers.is_empty()).then_some(queue));
        let written = writers
            .into_iter()
            .try_for_each(|writer| writer.join().expect("a writer does not panic"));
        written.and(read)
    })
}

/// With no `queue`, because the system refused every thread, it writes each file itself.
fn read_items(
    archive: impl Read,
    receiver: &Receiver,
    queue: Option<SyncSender<QueuedFile>>,
) -> Result<()> {
    let mut count = 0;
    for_each_member(zstd::Decoder::new(archive)?, |member| {
        let path = member.path()?.into_owned();
        count += 1;
        if count > MAX_ITEMS {
            let reason = "is past the limit of 2,000,000 names in an entry";
            return Err(Error::UnsafePath { path, reason });
        }
        match member.header().entry_type() {
            EntryType::Directory => receiver.directory(&path),
            EntryType::Symlink => receiver.symlink(&path, &member.link_name()?.unwrap_or_default()),
            EntryType::Regular => {
                let executable = member.header().mode()? & 0o100 != 0;
                let is_small = member.size() <= MAX_QUEUED_FILE_SIZE;
                let Some(queue) = queue.as_ref().filter(|_| is_small) else {
                    return receiver.file(&path, executable, member);
                };
                let mut contents = vec![0; member.size() as usize];
                member.read_exact(&mut contents)?;
                queue
                    .send(QueuedFile {
                        path,
                        executable,
                        contents,
                    })
                    .expect("the queue outlives its reader");
                Ok(())
            }
            _ => Err(Error::UnsafePath {
                path,
                reason: "is not a file, a directory or a symbolic link",
            }),
        }
    })
}

/// Visits the members of any tar stream, in bounded memory whatever its headers claim.
pub fn for_each_member<E: From<io::Error>>(
    reader: impl Read,
    mut visit: impl FnMut(&mut tar::Entry<'_, &mut dyn Read>) -> Result<(), E>,
) -> Result<(), E> {
    let allowance = Cell::new(MAX_HEADER_SIZE);
    let mut rationed = Watched {
        reader,
        watch: |bytes: &[u8]| {
            let left = allowance.get().checked_sub(bytes.len() as u64);
            left.map(|left| allowance.set(left)).ok_or_else(|| {
                io::Error::other(format!(
                    "an entry's header passes the limit of {MAX_HEADER_SIZE} bytes"
                ))
            })
        },
    };
    let mut archive = tar::Archive::new(&mut rationed as &mut dyn Read);
    for member in archive.entries()? {
        let mut member = member?;
        allowance.set(member.size());
        visit(&mut member)?;
        allowance.set(MAX_HEADER_SIZE);
    }
    Ok(())
}

/// A reader whose bytes are shown to a function, which may stop it.
struct Watched<R, F> {
    reader: R,
    watch: F,
}

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        (self.watch)(&buffer[..count])?;
        Ok(count)
    }
}
