"""The little of ELF that recipes read and edit: the interpreter and the dynamic section."""

import struct
from typing import BinaryIO, Callable, List, Optional, Tuple

from hstore.tools.language import StrPath

_PT_LOAD, _PT_DYNAMIC, _PT_INTERP = 1, 2, 3
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 0, 1, 5, 14, 15, 29


class ElfParsingError(Exception):
    """A file is not ELF, or is cut short."""


class ElfFile:
    """An ELF file's headers. Strings are bytes, as in the file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.seek(0)
        identity = file.read(16)
        if len(identity) < 16 or identity[:4] != b"\x7fELF":
            raise ElfParsingError("not an ELF file")
        self.is_64_bit = identity[4] == 2
        self.is_little_endian = identity[5] == 1
        header = self._read(16, "HHIWWWIHHH")
        self.machine = header[1]
        segments = [self._segment(header[4] + n * header[8]) for n in range(header[9])]

        interpreters = [offset for kind, offset, _, _ in segments if kind == _PT_INTERP]
        self.has_pt_interp = bool(interpreters)
        self.pt_interp_str = self._string(interpreters[0]) if interpreters else b""

        self._read_dynamic_section(segments)
        self.dt_needed_strs = self._strings(_DT_NEEDED)
        self.dt_soname_str = b"".join(self._strings(_DT_SONAME))
        self.dt_rpath_str = b":".join(self._strings(_DT_RUNPATH) or self._strings(_DT_RPATH))
        self.has_needed = bool(self.dt_needed_strs)
        self.has_soname = bool(self.dt_soname_str)
        self.has_rpath = bool(self.dt_rpath_str)

    def _format(self, fields: str) -> str:
        """A `struct` format in this file's byte order, where W is a word of its width."""
        order = "<" if self.is_little_endian else ">"
        return order + fields.replace("W", "Q" if self.is_64_bit else "I")

    def _read(self, offset: int, fields: str) -> Tuple[int, ...]:
        layout = struct.Struct(self._format(fields))
        self._file.seek(offset)
        data = self._file.read(layout.size)
        if len(data) < layout.size:
            raise ElfParsingError("the ELF file is cut short")
        return layout.unpack(data)

    def _segment(self, offset: int) -> Tuple[int, ...]:
        """Its kind, its offset in the file, its address and its size."""
        fields = self._read(offset, "IIWWWW" if self.is_64_bit else "IWWWW")
        return fields[0], fields[-4], fields[-3], fields[-1]

    def _read_dynamic_section(self, segments: List[Tuple[int, ...]]) -> None:
        self._entries: List[Tuple[int, ...]] = []
        self._dynamic = self._string_table = 0
        for kind, offset, _, size in segments:
            if kind == _PT_DYNAMIC:
                self._dynamic = offset
                step = struct.calcsize(self._format("WW"))
                self._entries = [self._read(at, "WW") for at in range(offset, offset + size, step)]
        table = next((value for tag, value in self._entries if tag == _DT_STRTAB), -1)
        for kind, offset, address, size in segments:
            if kind == _PT_LOAD and address <= table < address + size:
                self._string_table = table - address + offset

    def _string(self, offset: int) -> bytes:
        self._file.seek(offset)
        return b"".join(iter(lambda: self._file.read(1).strip(b"\0"), b""))

    def _strings(self, wanted: int) -> List[bytes]:
        offsets = (value for tag, value in self._entries if tag == wanted)
        return [self._string(self._string_table + offset) for offset in offsets]

    def _remove_entries(self, file: BinaryIO, unwanted: Callable[[int, int], bool]) -> None:
        """Closes the gaps and pads the end, so that nothing else in the file moves."""
        kept = [entry for entry in self._entries if not unwanted(*entry)]
        self._entries = kept + [(_DT_NULL, 0)] * (len(self._entries) - len(kept))
        file.seek(self._dynamic)
        file.write(b"".join(struct.pack(self._format("WW"), *entry) for entry in self._entries))


def parse_elf(
    f: BinaryIO, interpreter: bool = False, dynamic_section: bool = False, only_header: bool = False
) -> ElfFile:
    """Reads all the headers, whichever the caller asks for."""
    return ElfFile(f)


def delete_needed_from_elf(f: BinaryIO, elf: ElfFile, needed: bytes) -> None:
    elf._remove_entries(
        f, lambda tag, value: tag == _DT_NEEDED and elf._string(elf._string_table + value) == needed
    )


def delete_rpath(path: StrPath) -> None:
    with open(path, "rb+") as file:
        ElfFile(file)._remove_entries(file, lambda tag, _: tag in (_DT_RPATH, _DT_RUNPATH))


def get_elf_compat(path: StrPath) -> Tuple[bool, bool, int]:
    """Equal for two files exactly when they can be linked together."""
    with open(path, "rb") as file:
        elf = ElfFile(file)
    return elf.is_64_bit, elf.is_little_endian, elf.machine


def parse_dynamic_linker(output: str) -> Optional[str]:
    """The dynamic linker that a compiler's verbose output names last."""
    words = [
        word.strip('"') for word in output.replace("-dynamic-linker=", "-dynamic-linker ").split()
    ]
    named = [value for flag, value in zip(words, words[1:]) if flag.endswith("-dynamic-linker")]
    return named[-1] if named else None
