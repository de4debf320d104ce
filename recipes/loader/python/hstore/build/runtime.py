"""gcc's run-time libraries, for a package that was compiled without declaring a language.

Such a package has no gcc-runtime in its graph, so it takes along a copy of what it needs.
"""

import os
import re
from typing import Dict, Iterator, List

from hstore.build.package import ConcretePackage
from hstore.tools import Executable, install, mkdirp
from hstore.tools.elf import ElfFile, ElfParsingError

_LIBRARIES = re.compile(r"lib(gcc_s|atomic|gomp|quadmath|stdc\+\+|gfortran)\.so\.\d+")


def directory(package: ConcretePackage) -> str:
    """Where the copies go. The wrapper puts it in each RPATH."""
    return os.path.join(package.metadata_dir, "runtime")


def copy_libraries(package: ConcretePackage, compilers: Dict[str, str]) -> None:
    """Copies the libraries of these compilers that the installed files would look for there."""
    log = os.environ.get("HSTORE_LINK_LOG", "")
    if not compilers or not os.path.exists(log):
        return
    target = directory(package)
    wanted = [name for path in _files(package.prefix) for name in _needed(path, target)]
    driver = Executable(next(iter(compilers.values())))
    while wanted:
        name = wanted.pop()
        copy = os.path.join(target, name)
        if os.path.exists(copy):
            continue
        original = driver(f"-print-file-name={name}", output=str).strip()
        if os.path.isabs(original):
            mkdirp(target)
            install(original, copy)
            wanted.extend(_needed(copy))


def _files(prefix: str) -> Iterator[str]:
    for folder, _, names in os.walk(prefix):
        paths = (os.path.join(folder, name) for name in names)
        yield from (path for path in paths if os.path.isfile(path) and not os.path.islink(path))


def _needed(path: str, searching: str = "") -> List[str]:
    """gcc's libraries that a file needs, if its RPATH has `searching`."""
    try:
        with open(path, "rb") as file:
            elf = ElfFile(file)
    except (ElfParsingError, PermissionError):
        return []
    if os.fsencode(searching) not in elf.dt_rpath_str:
        return []
    return list(filter(_LIBRARIES.fullmatch, map(os.fsdecode, elf.dt_needed_strs)))
