//! The little that sealing reads of ELF files. One that does not parse is taken for data.

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{CompressionHeader, FileHeader, SectionHeader};
use object::{Endianness, ReadCache, ReadRef};

use crate::elf::Linkage;

/// The dynamic libraries that a program or library asks for, and where it says to look.
#[derive(Debug, Default)]
pub(super) struct Needs {
    pub(super) libraries: Vec<String>,
    pub(super) search_path: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Compression {
    Zlib,
    Zstd,
}

/// Where the compressed bytes of a section are.
#[derive(Debug)]
pub(super) struct CompressedSection {
    pub(super) compression: Compression,
    pub(super) offset: u64,
    pub(super) size: u64,
}

impl Needs {
    /// Reads a file for this machine. Firmware and cross-compiled code are not ours to resolve.
    pub(super) fn read(file: fs_err::File) -> Option<Self> {
        let linkage = Linkage::read(file)?;
        Some(Self {
            libraries: linkage.needed,
            search_path: linkage.search_path,
        })
    }
}

/// The compressed sections of the object at `start` in a file, with offsets from that start.
pub(super) fn compressed_sections(
    file: &fs_err::File,
    start: u64,
    size: u64,
) -> Vec<CompressedSection> {
    let cache = ReadCache::new(file);
    let data = cache.range(start, size);
    sections_of::<FileHeader64<Endianness>>(data)
        .or_else(|| sections_of::<FileHeader32<Endianness>>(data))
        .unwrap_or_default()
}

fn sections_of<'data, Header: FileHeader>(
    data: impl ReadRef<'data>,
) -> Option<Vec<CompressedSection>> {
    /// The length of `ZLIB` and a size, with which the older `.zdebug` sections start.
    const OLD_HEADER: u64 = 12;
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let compressed = sections.iter().filter_map(|section| {
        if let Some((header, offset, size)) = section.compression(endian, data).ok()? {
            let is_zstd = header.ch_type(endian) == elf::ELFCOMPRESS_ZSTD;
            let compression = if is_zstd {
                Compression::Zstd
            } else {
                Compression::Zlib
            };
            return Some(CompressedSection {
                compression,
                offset,
                size,
            });
        }
        sections
            .section_name(endian, section)
            .ok()
            .filter(|name| name.starts_with(b".zdebug"))?;
        let (offset, size) = section.file_range(endian)?;
        let (offset, size) = (
            offset.checked_add(OLD_HEADER)?,
            size.checked_sub(OLD_HEADER)?,
        );
        Some(CompressedSection {
            compression: Compression::Zlib,
            offset,
            size,
        })
    });
    Some(compressed.collect())
}
