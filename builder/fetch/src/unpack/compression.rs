//! The compressions that sources and patches come in.

use std::io::{self, BufReader, Read, Seek};
use std::process::{Child, ChildStdout, Command, Stdio};

use hstore_diagnostic::Logged;
use lzma_rust2::{LzipReader, LzmaReader, XzReader};

/// The most memory that an xz, lzma or lzip dictionary may take. `xz -9` needs 65 MiB.
const DICTIONARY_LIMIT_KIB: u32 = 200 << 10;

/// A file's contents without their compression, and whether they had any.
pub(super) fn decompress(mut file: fs_err::File) -> io::Result<(Box<dyn Read>, bool)> {
    let magic = super::read_start(&mut file, 6)?;
    file.rewind()?;
    if magic.starts_with(b"\x1f\x9d") {
        return Ok((Box::new(Uncompress::start(file)?), true));
    }
    let file = BufReader::with_capacity(128 << 10, file);
    let reader: Box<dyn Read> = match magic.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        b"\xfd7zXZ\0" => Box::new(XzReader::new_mem_limit(file, true, DICTIONARY_LIMIT_KIB)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        [b'L', b'Z', b'I', b'P', _, size] if lzip_dictionary_kib(*size) > DICTIONARY_LIMIT_KIB => {
            let limit = DICTIONARY_LIMIT_KIB >> 10;
            return Err(io::Error::other(format!(
                "its dictionary passes the limit of {limit} MiB"
            )));
        }
        [b'L', b'Z', b'I', b'P', ..] => Box::new(LzipReader::new(file)),
        [0x5d, 0, 0, ..] => Box::new(LzmaReader::new_mem_limit(file, DICTIONARY_LIMIT_KIB, None)?),
        _ => return Ok((Box::new(file), false)),
    };
    Ok((reader, true))
}

/// lzip states a power of two, and how many sixteenths of it to take off.
fn lzip_dictionary_kib(size: u8) -> u32 {
    let whole = 1_u32 << (size & 0x1f);
    (whole - whole / 16 * u32::from(size >> 5)) >> 10
}

/// The old `.Z` format is so rare that it is left to the host's gzip.
struct Uncompress {
    child: Child,
    output: ChildStdout,
}

impl Uncompress {
    fn start(file: fs_err::File) -> io::Result<Self> {
        let mut child = Command::new("gzip")
            .arg("-dc")
            .stdin(file.into_file())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .logged()
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run gzip for a .Z file: {error}")))?;
        let output = child.stdout.take().expect("stdout is a pipe");
        Ok(Self { child, output })
    }
}

impl Read for Uncompress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.output.read(buffer)?;
        if count == 0 && !buffer.is_empty() && !self.child.wait()?.success() {
            return Err(io::Error::other("the .Z file is damaged"));
        }
        Ok(count)
    }
}

impl Drop for Uncompress {
    fn drop(&mut self) {
        // Either fails only if gzip has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
