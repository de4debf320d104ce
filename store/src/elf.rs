//! What the dynamic loader reads in a program or a library.

mod symbols;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, ReadRef};

pub(crate) use self::symbols::{Symbol, Symbols};

/// How a 64-bit ELF file for this machine is linked. A static one has none of these.
#[derive(Debug, Default)]
pub struct Linkage {
    /// The dynamic loader that a program names.
    pub interpreter: Option<PathBuf>,
    /// The name by which others ask for a library.
    pub soname: Option<String>,
    /// The libraries that it asks for.
    pub needed: Vec<String>,
    /// Its RUNPATH, or else its RPATH, as it is written.
    pub search_path: Vec<String>,
}

impl Linkage {
    /// Like [`read`](Self::read). A file that cannot be opened gives nothing too.
    pub fn of(path: &Path) -> Option<Self> {
        Self::read(fs_err::File::open(path).ok()?)
    }

    /// Reads the segments, as the loader does, so a file without sections is understood too. Any
    /// other kind of file gives nothing, and so do firmware and cross-compiled code.
    pub fn read(file: fs_err::File) -> Option<Self> {
        let data = &ReadCache::new(file);
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let native = match std::env::consts::ARCH {
            "x86_64" => elf::EM_X86_64,
            "aarch64" => elf::EM_AARCH64,
            "powerpc64" => elf::EM_PPC64,
            "riscv64" => elf::EM_RISCV,
            _ => return None,
        };
        if header.e_machine(endian) != native {
            return None;
        }
        let segments = header.program_headers(endian, data).ok()?;
        let interpreter = segments
            .iter()
            .find_map(|segment| segment.interpreter(endian, data).ok()?);
        Some(Self {
            interpreter: interpreter.map(|bytes| OsStr::from_bytes(bytes).into()),
            ..Self::from_dynamic_segment(segments, endian, data).unwrap_or_default()
        })
    }

    /// The absolute directories of the search path, for a file that lies in `origin`.
    pub fn search_directories(&self, origin: &Path) -> Vec<PathBuf> {
        let origin = origin.to_string_lossy();
        self.search_path
            .iter()
            .map(|item| item.replace("${ORIGIN}", &origin))
            .map(|item| PathBuf::from(item.replace("$ORIGIN", &origin)))
            .filter(|path| path.is_absolute())
            .collect()
    }

    fn from_dynamic_segment<'data>(
        segments: &[ProgramHeader64<Endianness>],
        endian: Endianness,
        data: impl ReadRef<'data>,
    ) -> Option<Self> {
        let tags = segments
            .iter()
            .find_map(|segment| segment.dynamic(endian, data).ok()?)?;
        let values = |wanted| {
            tags.iter()
                .take_while(move |tag| tag.tag(endian) != elf::DT_NULL)
                .filter(move |tag| tag.tag(endian) == wanted)
                .map(move |tag| tag.val(endian))
        };
        let address = values(elf::DT_STRTAB).next()?;
        let offset = segments
            .iter()
            .filter(|segment| segment.p_type(endian) == elf::PT_LOAD)
            .find_map(|segment| {
                let within = address.checked_sub(segment.p_vaddr(endian))?;
                (within < segment.p_filesz(endian))
                    .then(|| segment.p_offset(endian).checked_add(within))?
            })?;
        let size = values(elf::DT_STRSZ).next()?;
        let strings = data.read_bytes_at(offset, size).ok()?;
        let text = |offset: u64| {
            let rest = strings.get(usize::try_from(offset).ok()?..)?;
            let bytes = rest.split(|&byte| byte == 0).next()?;
            Some(String::from_utf8_lossy(bytes).into_owned())
        };
        let search_path = values(elf::DT_RUNPATH)
            .chain(values(elf::DT_RPATH))
            .find_map(text)
            .unwrap_or_default();
        Some(Self {
            interpreter: None,
            soname: values(elf::DT_SONAME).find_map(text),
            needed: values(elf::DT_NEEDED).filter_map(text).collect(),
            search_path: search_path
                .split(':')
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect(),
        })
    }
}
