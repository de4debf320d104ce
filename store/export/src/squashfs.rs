//! An image as a SquashFS 4.0 filesystem, laid out for Apptainer.
//!
//! The file is a superblock, the files' blocks, the inodes, the directories and the owners. It is
//! compressed with zlib, which every kernel reads, and has no fragments or extended attributes.

use std::collections::HashMap;
use std::io::{BufWriter, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hstore_diagnostic::Result;
use hstore_store::disk::FIXED_TIME;

use crate::Image;
use crate::compress::{Workers, zlib};
use crate::image::HOME;
use crate::members::{Member, Members};

const SUPERBLOCK_SIZE: usize = 96;
const BLOCK_SIZE: u32 = 128 << 10;
const METADATA_BLOCK_SIZE: usize = 8 << 10;
const UNCOMPRESSED_BLOCK: u32 = 1 << 24;
const UNCOMPRESSED_METADATA: u16 = 1 << 15;
const ZLIB: u16 = 1;
const NO_FRAGMENTS_OR_ATTRIBUTES: u16 = 0x0210;
/// How many names may follow one header in a directory.
const MAX_RUN: usize = 256;
/// A loop device drops a last block that is not whole.
const DEVICE_BLOCK_SIZE: u64 = 4096;

const DIRECTORY: u16 = 1;
const FILE: u16 = 2;
const SYMLINK: u16 = 3;
/// Added to a kind, it gives the form of inode that has room for any size.
const EXTENDED: u16 = 7;

const RUNSCRIPT: &str = "#!/bin/sh\n[ $# -gt 0 ] || set -- /bin/sh\nexec \"$@\"\n";

/// The numbers, one after another, each with its lowest byte first.
macro_rules! pack {
    ($($number:expr),* $(,)?) => { [$(&$number.to_le_bytes()[..]),*].concat() };
}

/// Writes the filesystem.
pub fn write(image: &Image, output: &mut (impl Write + Seek)) -> Result<()> {
    let mut members = Members::default();
    image.host.add_to(&mut members)?;
    for entry in &image.entries {
        image.add_entry(&mut members, entry, image.root.as_path())?;
    }
    image.add_scaffolding(&mut members);
    let environment = Member::script(format!("#!/bin/sh\n. {HOME}/env.sh\n"));
    members.add(".singularity.d/env/90-environment.sh", environment);
    members.add(".singularity.d/runscript", Member::script(RUNSCRIPT));
    members.0.insert("".into(), Member::DIRECTORY);

    let mut output = BufWriter::with_capacity(1 << 20, output);
    output.write_all(&[0; SUPERBLOCK_SIZE])?;
    let sizes = write_blocks(&members, &mut output)?;
    let (tables, root) = Tables::of(&members, &sizes);
    let mut owners = Table::default();
    owners.append(&pack!(0_u32));
    let mut starts = [0; 3];
    for (start, table) in (starts.iter_mut()).zip([tables.inodes, tables.directories, owners]) {
        *start = output.stream_position()?;
        output.write_all(&table.finish())?;
    }
    let [inodes, directories, owners] = starts;
    let list_of_owners = output.stream_position()?;
    output.write_all(&pack!(owners))?;
    let used = output.stream_position()?;
    output.write_all(&vec![
        0;
        (used.next_multiple_of(DEVICE_BLOCK_SIZE) - used)
            as usize
    ])?;

    output.rewind()?;
    let (count, time, fragments) = (members.0.len() as u32, FIXED_TIME as u32, 0_u32);
    let (block_log, owner_count) = (BLOCK_SIZE.ilog2() as u16, 1_u16);
    let root = u64::from(root.block) << 16 | u64::from(root.offset);
    let (no_table, empty_table) = (u64::MAX, owners);
    for part in [
        b"hsqs".to_vec(),
        pack!(count, time, BLOCK_SIZE, fragments, ZLIB, block_log),
        pack!(NO_FRAGMENTS_OR_ATTRIBUTES, owner_count, 4_u16, 0_u16),
        pack!(root, used, list_of_owners, no_table),
        pack!(inodes, directories, empty_table, no_table),
    ] {
        output.write_all(&part)?;
    }
    Ok(output.flush()?)
}

/// Writes the blocks of every file in order, and returns the size of each as an inode gives it.
fn write_blocks(members: &Members<'_>, output: &mut impl Write) -> Result<Vec<u32>> {
    let mut workers = Workers::start(|block| match zlib(&block) {
        Some(compressed) => (compressed, 0),
        None => (block, UNCOMPRESSED_BLOCK),
    })?;
    let mut sizes = Vec::new();
    let mut store = |(bytes, flag): (Vec<u8>, u32)| {
        sizes.push(bytes.len() as u32 | flag);
        output.write_all(&bytes)
    };
    for member in members.0.values() {
        let Member::File(file) = member else { continue };
        let mut contents = file.open()?;
        for start in (0..file.size).step_by(BLOCK_SIZE as usize) {
            let mut block = vec![0; (file.size - start).min(BLOCK_SIZE.into()) as usize];
            contents.read_exact(&mut block)?;
            workers.submit(block).map(&mut store).transpose()?;
        }
    }
    while let Some(block) = workers.oldest() {
        store(block)?;
    }
    Ok(sizes)
}

/// A place in a [`Table`].
#[derive(Clone, Copy)]
struct Place {
    block: u32,
    offset: u16,
}

/// Metadata, which is compressed in blocks of its own.
#[derive(Default)]
struct Table {
    written: Vec<u8>,
    block: Vec<u8>,
}

impl Table {
    fn append(&mut self, bytes: &[u8]) -> Place {
        let place = Place {
            block: self.written.len() as u32,
            offset: self.block.len() as u16,
        };
        self.block.extend_from_slice(bytes);
        while self.block.len() >= METADATA_BLOCK_SIZE {
            self.close_block(METADATA_BLOCK_SIZE);
        }
        place
    }

    fn close_block(&mut self, length: usize) {
        let block = Vec::from_iter(self.block.drain(..length));
        let (bytes, flag) = zlib(&block).map_or((block, UNCOMPRESSED_METADATA), |bytes| (bytes, 0));
        self.written.extend(pack!(bytes.len() as u16 | flag));
        self.written.extend(bytes);
    }

    fn finish(mut self) -> Vec<u8> {
        if !self.block.is_empty() {
            self.close_block(self.block.len());
        }
        self.written
    }
}

/// A name in a directory.
struct Child<'a> {
    name: &'a [u8],
    kind: u16,
    number: u32,
    inode: Place,
}

#[derive(Default)]
struct Tables {
    inodes: Table,
    directories: Table,
}

impl Tables {
    /// The tables, and where the root's inode is. They are written from the last member to the
    /// first, since a directory has to know where the inodes of its children are.
    fn of(members: &Members<'_>, mut sizes: &[u32]) -> (Self, Place) {
        let numbers: HashMap<&Path, u32> = members.0.keys().map(AsRef::as_ref).zip(1..).collect();
        let stored = |sizes: &[u32]| -> u64 {
            let lengths = sizes
                .iter()
                .map(|size| u64::from(size & !UNCOMPRESSED_BLOCK));
            lengths.sum()
        };
        let mut start = SUPERBLOCK_SIZE as u64 + stored(sizes);
        let (mut tables, mut children) = (Self::default(), HashMap::<&Path, Vec<Child>>::new());
        for (path, member) in members.0.iter().rev() {
            let (links, none) = (1_u32, u32::MAX);
            let (kind, form, body) = match member {
                Member::Directory { .. } => {
                    let mut own = children.remove(path.as_path()).unwrap_or_default();
                    own.reverse();
                    let parent = path
                        .parent()
                        .map_or(numbers.len() as u32 + 1, |it| numbers[it]);
                    (DIRECTORY, EXTENDED, tables.directory(&own, parent))
                }
                Member::Symlink(target) => {
                    let target = target.as_os_str().as_bytes();
                    (
                        SYMLINK,
                        0,
                        [&pack!(links, target.len() as u32), target].concat(),
                    )
                }
                Member::File(file) => {
                    let count = file.size.div_ceil(BLOCK_SIZE.into()) as usize;
                    let own;
                    (sizes, own) = sizes.split_at(sizes.len() - count);
                    start -= stored(own);
                    let (holes, in_fragment) = (0_u64, 0_u32);
                    let mut body = pack!(start, file.size, holes, links, none, in_fragment, none);
                    body.extend(own.iter().flat_map(|size| size.to_le_bytes()));
                    (FILE, EXTENDED, body)
                }
            };
            let (number, owner, time) = (numbers[path.as_path()], 0_u16, FIXED_TIME as u32);
            let head = pack!(kind + form, member.mode(), owner, owner, time, number);
            let inode = tables.inodes.append(&[head, body].concat());
            let Some((parent, name)) = path.parent().zip(path.file_name()) else {
                return (tables, inode);
            };
            children.entry(parent).or_default().push(Child {
                name: name.as_bytes(),
                kind,
                number,
                inode,
            });
        }
        unreachable!("the root is the first member")
    }

    /// Lists the children, and returns the body of their directory's inode.
    fn directory(&mut self, children: &[Child<'_>], parent: u32) -> Vec<u8> {
        let (mut listing, mut rest) = (Vec::new(), children);
        while let Some(first) = rest.first() {
            let step = |child: &Child<'_>| i16::try_from(child.number - first.number);
            let fits = |it: &&Child<'_>| it.inode.block == first.inode.block && step(it).is_ok();
            let run;
            (run, rest) = rest.split_at(rest.iter().take(MAX_RUN).take_while(fits).count());
            listing.extend(pack!(run.len() as u32 - 1, first.inode.block, first.number));
            for child in run {
                let (step, length) = (step(child).unwrap_or_default(), child.name.len() as u16);
                listing.extend(pack!(child.inode.offset, step, child.kind, length - 1));
                listing.extend(child.name);
            }
        }
        let Place { block, offset } = self.directories.append(&listing);
        let links = 2 + children.iter().filter(|it| it.kind == DIRECTORY).count() as u32;
        // The size counts `.` and `..`, which are not stored.
        let (size, indexed, attributes) = (listing.len() as u32 + 3, 0_u16, u32::MAX);
        pack!(links, size, block, parent, indexed, offset, attributes)
    }
}
