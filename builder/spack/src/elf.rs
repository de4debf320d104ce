//! Changing the RPATH of a 64-bit, little-endian ELF file, even to a longer one.
//!
//! A longer one goes into a copy of the dynamic string table, in a new segment at the end of the
//! file. No address of the program's changes.

use std::ops::Range;

const MAGIC: &[u8] = b"\x7fELF\x02\x01";

// Where the file's header has these fields.
const E_PHOFF: usize = 32;
const E_SHOFF: usize = 40;
const E_PHNUM: usize = 56;
const E_SHNUM: usize = 60;

const SEGMENT_HEADER_SIZE: usize = 56;
const SECTION_HEADER_SIZE: usize = 64;
const MIN_PAGE_SIZE: usize = 4096;

const PT_LOAD: usize = 1;
const PT_DYNAMIC: usize = 2;
const PT_NOTE: usize = 4;
const PT_PHDR: usize = 6;
const PT_GNU_PROPERTY: usize = 0x6474_e553;
const PF_R: usize = 4;
const SHT_STRTAB: usize = 3;

const DT_STRTAB: usize = 5;
const DT_STRSZ: usize = 10;
const DT_RPATH: usize = 15;
const DT_RUNPATH: usize = 29;

#[derive(Clone, Copy)]
struct Segment {
    /// Where its header is.
    at: usize,
    kind: usize,
    offset: usize,
    address: usize,
    file_size: usize,
    memory_size: usize,
    alignment: usize,
}

/// An RPATH or RUNPATH that has been erased from its file.
pub(crate) struct SearchPath {
    pub(crate) text: Vec<u8>,
    /// Where it starts in the string table.
    index: usize,
    /// How many bytes were erased.
    room: usize,
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let field = bytes.get(at..)?.get(..size)?;
    Some(
        field
            .iter()
            .rfold(0, |sum, &byte| sum << 8 | usize::from(byte)),
    )
}

fn set(bytes: &mut [u8], at: usize, size: usize, value: usize) -> Option<()> {
    let field = bytes.get_mut(at..)?.get_mut(..size)?;
    field.copy_from_slice(&(value as u64).to_le_bytes()[..size]);
    Some(())
}

fn segments(bytes: &[u8]) -> Option<Vec<Segment>> {
    let start =
        number(bytes, E_PHOFF, 8).filter(|it| bytes.starts_with(MAGIC) && *it < bytes.len())?;
    let segment = |at: usize| {
        Some(Segment {
            at,
            kind: number(bytes, at, 4)?,
            offset: number(bytes, at + 8, 8)?,
            address: number(bytes, at + 16, 8)?,
            file_size: number(bytes, at + 32, 8)?,
            memory_size: number(bytes, at + 40, 8)?,
            alignment: number(bytes, at + 48, 8)?,
        })
    };
    (0..number(bytes, E_PHNUM, 2)?)
        .map(|index| segment(start + index * SEGMENT_HEADER_SIZE))
        .collect()
}

/// The parts of a file that a running program has in memory, or `None` if that cannot be told.
pub(crate) fn loaded_ranges(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let loads = segments(bytes)?.into_iter().filter(|it| it.kind == PT_LOAD);
    Some(Vec::from_iter(
        loads.map(|it| it.offset..it.offset.saturating_add(it.file_size)),
    ))
}

/// The dynamic section.
struct Dynamic {
    /// Each tag, with where its value is, and that value.
    tags: Vec<(usize, usize, usize)>,
    /// Where the string table is in the file.
    strings: Range<usize>,
}

impl Dynamic {
    fn read(bytes: &[u8]) -> Option<Self> {
        let segments = segments(bytes)?;
        let dynamic = segments.iter().find(|it| it.kind == PT_DYNAMIC)?;
        let places = (dynamic.offset..dynamic.offset.checked_add(dynamic.file_size)?).step_by(16);
        let tags =
            places.map_while(|at| Some((number(bytes, at, 8)?, at + 8, number(bytes, at + 8, 8)?)));
        let mut read = Self {
            tags: tags.take_while(|(tag, ..)| *tag != 0).collect(),
            strings: 0..0,
        };
        let (address, size) = (read.find(DT_STRTAB)?.1, read.find(DT_STRSZ)?.1);
        let start = segments
            .iter()
            .filter(|it| it.kind == PT_LOAD)
            .find_map(|it| {
                let within = address
                    .checked_sub(it.address)
                    .filter(|within| *within < it.file_size)?;
                it.offset.checked_add(within)
            })?;
        read.strings = start..start.checked_add(size).filter(|end| *end <= bytes.len())?;
        Some(read)
    }

    fn find(&self, wanted: usize) -> Option<(usize, usize)> {
        let found = self.tags.iter().find(|(tag, ..)| *tag == wanted);
        found.map(|&(_, at, value)| (at, value))
    }

    /// Where each search path is named, and its index in the string table.
    fn search_paths(&self) -> impl Iterator<Item = (usize, usize)> {
        [DT_RPATH, DT_RUNPATH]
            .into_iter()
            .filter_map(|tag| self.find(tag))
    }
}

/// Erases the search paths, but for their last names, whose bytes a symbol may share.
pub(crate) fn take_search_paths(bytes: &mut [u8]) -> Vec<SearchPath> {
    let Some(dynamic) = Dynamic::read(bytes) else {
        return Vec::new();
    };
    let take = |(_, index): (usize, usize)| {
        let rest = bytes[dynamic.strings.clone()].get_mut(index..)?;
        let text = rest[..rest.iter().position(|&byte| byte == 0)?].to_vec();
        let room = text.iter().rposition(|&byte| byte == b'/')? + 1;
        rest[..room].fill(0);
        Some(SearchPath { text, index, room })
    };
    dynamic.search_paths().filter_map(take).collect()
}

impl SearchPath {
    /// Makes `new` the search path. `None` if the file has no room for it.
    pub(crate) fn put_back(&self, bytes: &mut Vec<u8>, new: &[u8]) -> Option<()> {
        let dynamic = Dynamic::read(bytes)?;
        if new.len() < self.room
            || (new.len() == self.text.len() && new.ends_with(&self.text[self.room..]))
        {
            bytes[dynamic.strings.start + self.index..][..new.len()].copy_from_slice(new);
            return Some(());
        }
        let table = [&bytes[dynamic.strings.clone()], new, b"\0"].concat();
        let (offset, address) = append_segment(bytes, &table)?;
        let (address_at, old_address) = dynamic.find(DT_STRTAB)?;
        set(bytes, address_at, 8, address)?;
        set(bytes, dynamic.find(DT_STRSZ)?.0, 8, table.len())?;
        for (at, _) in dynamic
            .search_paths()
            .filter(|(_, index)| *index == self.index)
        {
            set(bytes, at, 8, dynamic.strings.len())?;
        }
        // A linker finds the table of a library through its section.
        let start = number(bytes, E_SHOFF, 8)?.min(bytes.len());
        for at in (0..number(bytes, E_SHNUM, 2)?).map(|index| start + index * SECTION_HEADER_SIZE) {
            if (number(bytes, at + 4, 4)?, number(bytes, at + 16, 8)?) == (SHT_STRTAB, old_address)
            {
                for (field, value) in [(16, address), (24, offset), (32, table.len())] {
                    set(bytes, at + field, 8, value)?;
                }
            }
        }
        Some(())
    }
}

/// Adds a read-only segment that holds `contents`, and returns their offset and address.
///
/// Its header takes the place of a note's, which the loader does not need. A library with no note
/// gets a longer table of headers, in the new segment. A program's table must stay where it is.
fn append_segment(bytes: &mut Vec<u8>, contents: &[u8]) -> Option<(usize, usize)> {
    let mut all = segments(bytes)?;
    let of_kind =
        |all: &[Segment], kind| Vec::from_iter(all.iter().copied().filter(|it| it.kind == kind));
    let (loads, properties) = (of_kind(&all, PT_LOAD), of_kind(&all, PT_GNU_PROPERTY));
    let is_repeated = |note: &Segment| properties.iter().any(|it| it.offset == note.offset);
    let note = of_kind(&all, PT_NOTE).into_iter().max_by_key(is_repeated);
    if note.is_none() && !of_kind(&all, PT_PHDR).is_empty() {
        return None;
    }
    let old_table = all.first()?.at;
    all.retain(|it| note.is_none_or(|note| note.at != it.at));
    let table_size = if note.is_some() {
        0
    } else {
        (all.len() + 1) * SEGMENT_HEADER_SIZE
    };

    let alignment = loads
        .iter()
        .map(|it| it.alignment)
        .max()?
        .max(MIN_PAGE_SIZE);
    let end = loads
        .iter()
        .map(|it| it.address.saturating_add(it.memory_size))
        .max()?;
    let offset = bytes.len().next_multiple_of(8);
    let address = end
        .checked_next_multiple_of(alignment)?
        .checked_add(offset % alignment)?;
    let size = table_size + contents.len();
    let fields = [
        PF_R << 32 | PT_LOAD,
        offset,
        address,
        address,
        size,
        size,
        alignment,
    ];
    let mut table = Vec::new();
    for segment in &all {
        table.extend_from_slice(&bytes[segment.at..][..SEGMENT_HEADER_SIZE]);
        // Segments are loaded in the order of their addresses.
        if segment.at == loads.last()?.at {
            table.extend(
                fields
                    .iter()
                    .flat_map(|&field| (field as u64).to_le_bytes()),
            );
        }
    }
    bytes.resize(offset, 0);
    if note.is_some() {
        bytes[old_table..][..table.len()].copy_from_slice(&table);
    } else {
        bytes.extend(table);
        set(bytes, E_PHOFF, 8, offset)?;
        set(bytes, E_PHNUM, 2, all.len() + 1)?;
    }
    bytes.extend(contents);
    Some((offset + table_size, address.checked_add(table_size)?))
}
