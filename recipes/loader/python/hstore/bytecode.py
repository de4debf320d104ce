"""Byte-compiles this package. Python may write nowhere, so hstore stores and checks the result."""

import __future__

import marshal
import os
import struct
import sys
from importlib.util import MAGIC_NUMBER, cache_from_source
from typing import Dict, List

#: Evaluating annotations takes a tenth of the package's start-up. Python 3.6 cannot skip it.
_FLAGS = __future__.annotations.compiler_flag if sys.version_info >= (3, 7) else 0


def missing(sources: List[str]) -> Dict[str, str]:
    """The contents, in hexadecimal, of each `.pyc` file that this interpreter would look for."""
    compiled = {}
    for source in sources:
        cache, header = cache_from_source(source), _header(source)
        if not _starts_with(cache, header):
            with open(source, "rb") as file:
                code = compile(file.read(), source, "exec", _FLAGS, dont_inherit=True)
            compiled[cache] = (header + marshal.dumps(code)).hex()
    return compiled


def _header(source: str) -> bytes:
    status = os.stat(source)
    flags = bytes(4) if sys.version_info >= (3, 7) else b""
    stamp = struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
    return MAGIC_NUMBER + flags + stamp


def _starts_with(path: str, header: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(header)) == header
    except OSError:
        return False
