//! The little that sealing reads of ELF files. One that does not parse is taken for data.

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{CompressionHeader, Dyn, FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, ReadCache, ReadRef};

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
        let data = &ReadCache::new(file);
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let is_native = match std::env::consts::ARCH {
            "x86_64" => header.e_machine(endian) == elf::EM_X86_64,
            "aarch64" => header.e_machine(endian) == elf::EM_AARCH64,
            "powerpc64" => header.e_machine(endian) == elf::EM_PPC64,
            "riscv64" => header.e_machine(endian) == elf::EM_RISCV,
            _ => false,
        };
        let segments = header
            .program_headers(endian, data)
            .ok()
            .filter(|_| is_native)?;
        let tags = segments
            .iter()
            .find_map(|segment| segment.dynamic(endian, data).ok()?)?;
        let values = |wanted| {
            let live = tags
                .iter()
                .take_while(move |tag| tag.tag(endian) != elf::DT_NULL);
            live.filter(move |tag| tag.tag(endian) == wanted)
                .map(move |tag| tag.val(endian))
        };
        let (address, size) = (
            values(elf::DT_STRTAB).next()?,
            values(elf::DT_STRSZ).next()?,
        );
        let table = segments
            .iter()
            .filter(|segment| segment.p_type(endian) == elf::PT_LOAD)
            .find_map(|segment| {
                let within = address.checked_sub(segment.p_vaddr(endian))?;
                (within < segment.p_filesz(endian))
                    .then(|| segment.p_offset(endian).checked_add(within))?
            })?;
        let table = data.read_bytes_at(table, size).ok()?;
        let text = |offset: u64| {
            let bytes = table
                .get(usize::try_from(offset).ok()?..)?
                .split(|&byte| byte == 0)
                .next()?;
            Some(String::from_utf8_lossy(bytes).into_owned())
        };
        let path = values(elf::DT_RUNPATH)
            .chain(values(elf::DT_RPATH))
            .find_map(text)
            .unwrap_or_default();
        Some(Self {
            libraries: values(elf::DT_NEEDED).filter_map(text).collect(),
            search_path: path
                .split(':')
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect(),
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
