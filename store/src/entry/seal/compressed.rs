//! The compressed parts of files, where a root can hide from replacement.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use memchr::memchr_iter;

use super::elf::{self, Compression};
use crate::entry::open_file;

/// How much of one compressed stream is searched.
const MAX_DECOMPRESSED_BYTES: u64 = 4 << 30;

type Visitor<'a> = dyn FnMut(&mut dyn Read) + 'a;

/// Shows each compressed stream in a file that starts with `magic` to `visitor`, decompressed.
///
/// A file of another format is read again only if it `may_hold_zlib`.
pub(super) fn visit(
    path: &Path,
    magic: &[u8],
    may_hold_zlib: bool,
    visitor: &mut Visitor<'_>,
) -> io::Result<()> {
    let visitor = &mut |stream: &mut dyn Read| visitor(&mut stream.take(MAX_DECOMPRESSED_BYTES));
    match magic {
        [0x1f, 0x8b, ..] => visitor(&mut MultiGzDecoder::new(open_file(path)?)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => visitor(&mut zstd::Decoder::new(open_file(path)?)?),
        [b'P', b'K', 3, 4, ..] => visit_zip(open_file(path)?, visitor),
        [0x7f, b'E', b'L', b'F', ..] => {
            let file = open_file(path)?;
            visit_sections(&file, 0, file.metadata()?.len(), visitor)?;
        }
        b"!<arch>\n" => visit_members(&open_file(path)?, visitor)?,
        // A path in a document or a picture does no harm.
        [b'%', b'P', b'D', b'F', ..] | [0x89, b'P', b'N', b'G', ..] => {}
        _ if may_hold_zlib => visit_records(open_file(path)?, visitor)?,
        _ => {}
    }
    Ok(())
}

/// Where a zlib stream may start in some bytes, which more may follow.
pub(super) fn zlib_start(bytes: &[u8]) -> Option<usize> {
    let is_level = |byte: &u8| [0x01, 0x5e, 0x9c, 0xda].contains(byte);
    memchr_iter(0x78, bytes).find(|&start| bytes.get(start + 1).is_none_or(is_level))
}

/// Visits the zlib streams in a file of unknown format. Bytes that only look like the start of one
/// soon fail to inflate.
fn visit_records(file: fs_err::File, visitor: &mut Visitor<'_>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(64 << 10, file);
    loop {
        let buffer = reader.fill_buf()?;
        let (start, length) = (zlib_start(buffer), buffer.len());
        reader.consume(start.unwrap_or(length));
        if length == 0 {
            return Ok(());
        } else if start.is_none() {
            continue;
        }
        let mut inflater = flate2::bufread::ZlibDecoder::new(&mut reader);
        visitor(&mut inflater);
        let is_whole = matches!(inflater.read(&mut [0]), Ok(0));
        let taken = i64::try_from(inflater.total_in()).map_err(io::Error::other)?;
        if !is_whole || taken == 0 {
            reader.seek_relative(1 - taken)?;
        }
    }
}

fn visit_zip(file: fs_err::File, visitor: &mut Visitor<'_>) {
    let Ok(mut archive) = zip::ZipArchive::new(BufReader::new(file)) else {
        return;
    };
    // Stored members count too: replacing a root in one would break its checksum.
    for index in 0..archive.len() {
        if let Ok(mut member) = archive.by_index(index) {
            visitor(&mut member);
        }
    }
}

/// Visits the compressed sections of the ELF object that lies at `start` in a file.
fn visit_sections(
    mut file: &fs_err::File,
    start: u64,
    size: u64,
    visitor: &mut Visitor<'_>,
) -> io::Result<()> {
    for section in elf::compressed_sections(file, start, size) {
        file.seek(SeekFrom::Start(start + section.offset))?;
        let data = file.take(section.size);
        match section.compression {
            Compression::Zlib => visitor(&mut ZlibDecoder::new(data)),
            Compression::Zstd => visitor(&mut zstd::Decoder::new(data)?),
        }
    }
    Ok(())
}

/// Visits each object in a static library.
fn visit_members(mut file: &fs_err::File, visitor: &mut Visitor<'_>) -> io::Result<()> {
    let mut header = [0; 60];
    let mut position = 8;
    while file
        .seek(SeekFrom::Start(position))
        .and_then(|_| file.read_exact(&mut header))
        .is_ok()
    {
        let Ok(size) = String::from_utf8_lossy(&header[48..58])
            .trim()
            .parse::<u64>()
        else {
            break;
        };
        position += header.len() as u64;
        visit_sections(file, position, size, visitor)?;
        position += size.next_multiple_of(2);
    }
    Ok(())
}
