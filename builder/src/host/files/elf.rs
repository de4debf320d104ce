//! What the dynamic loader reads in a program or a library.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

/// How a 64-bit ELF file is linked.
#[derive(Debug, Default)]
pub(crate) struct Linkage {
    pub(crate) interpreter: Option<PathBuf>,
    pub(crate) soname: Option<String>,
    pub(crate) needed: Vec<String>,
    /// Its RPATH or RUNPATH, with `$ORIGIN` filled in.
    pub(crate) search_path: Vec<PathBuf>,
}

impl Linkage {
    /// Reads only the headers of `path`, and gives nothing if it is another kind of file.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let data = &ReadCache::new(fs_err::File::open(path).ok()?);
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, data).ok()?;
        let interpreter = segments
            .iter()
            .find_map(|segment| segment.interpreter(endian, data).ok()?);
        let mut linkage = Self {
            interpreter: interpreter.map(|bytes| OsStr::from_bytes(bytes).into()),
            ..Self::default()
        };
        let origin = path.parent()?.to_string_lossy();
        let table = header
            .sections(endian, data)
            .ok()?
            .dynamic_table(endian, data)
            .ok()?;
        for entry in table.iter().filter(|entry| entry.is_string()) {
            let text = String::from_utf8_lossy(table.string(entry).ok()?).into_owned();
            match entry.tag {
                DT_NEEDED => linkage.needed.push(text),
                DT_SONAME => linkage.soname = Some(text),
                DT_RPATH | DT_RUNPATH => {
                    let list = text
                        .replace("${ORIGIN}", &origin)
                        .replace("$ORIGIN", &origin);
                    let directories = list.split(':').map(PathBuf::from);
                    linkage
                        .search_path
                        .extend(directories.filter(|path| path.is_absolute()));
                }
                _ => {}
            }
        }
        Some(linkage)
    }
}
