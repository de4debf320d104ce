"""Recognising installed software by a recipe's own methods."""

import os
import re
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple, Type

from hstore.recipe.package import DeclaredPackage
from hstore.spec import Spec
from hstore.tools import Executable, is_exe, tty
from hstore.version import Version

_PROGRAM_FOLDERS = ("bin",)
_LIBRARY_FOLDERS = ("lib", "lib64")


def detect(cls: Type[DeclaredPackage], directories: List[str]) -> List[Dict[str, Any]]:
    """Each copy of a package whose programs or libraries are in `directories`."""
    found: Dict[Any, Dict[str, Any]] = {}
    for directory in _distinct(directories):
        for prefix, files in _candidates(cls, directory):
            for spec, own_files in _specs(cls, prefix, files):
                place = spec.external_path or spec.extra_attributes.pop("prefix", prefix)
                detected = {
                    "spec": str(spec),
                    "prefix": str(place),
                    "modules": spec.external_modules or [],
                    "attributes": spec.extra_attributes,
                    "files": own_files,
                }
                found.setdefault((str(spec), place), detected)
    return list(found.values())


def find_compilers(path_hints: Optional[List[str]] = None, **_: object) -> List[Spec]:
    """None: a recipe sees only the compilers that its graph holds."""
    return []


def libc_from_dynamic_linker(dynamic_linker: str) -> Optional[Spec]:
    """The external glibc that a dynamic linker belongs to, or None for any other C library."""
    if not os.path.exists(dynamic_linker):
        return None
    banner = Executable(dynamic_linker)("--version", output=str, error=str, fail_on_error=False)
    release = re.search(r"(?:GLIBC|GNU libc).* version (\d+\.\d+)", banner)
    if not release:
        return None
    libc = Spec(f"glibc@={release.group(1)}")
    libc.external_path = os.path.realpath(dynamic_linker).partition("/lib")[0] or "/"
    return libc


def _distinct(directories: List[str]) -> List[str]:
    """Where `/bin` is a link to `/usr/bin`, only the latter shows the prefix."""
    existing = [directory for directory in directories if os.path.isdir(directory)]
    real = {os.path.realpath(directory) for directory in existing if not os.path.islink(directory)}
    kept = [
        each for each in existing if not (os.path.islink(each) and os.path.realpath(each) in real)
    ]
    return list(dict.fromkeys(kept))


def _candidates(cls: Type[DeclaredPackage], directory: str) -> Iterator[Any]:
    """The files in a folder that the recipe's patterns match, with the prefix that they suggest."""
    kinds = (
        ("executables", is_exe, _PROGRAM_FOLDERS),
        ("libraries", os.path.isfile, _LIBRARY_FOLDERS),
    )
    for attribute, fits, folders in kinds:
        patterns = [re.compile(pattern) for pattern in getattr(cls, attribute, None) or ()]
        if patterns and os.access(directory, os.R_OK):
            matching = (
                name for name in os.listdir(directory) if any(p.search(name) for p in patterns)
            )
            files = sorted(filter(fits, (os.path.join(directory, name) for name in matching)))
            if files:
                yield _prefix(directory, folders), files


def executable_prefix(directory: str) -> str:
    """The prefix that a folder of programs belongs to."""
    return _prefix(directory, _PROGRAM_FOLDERS)


def _prefix(directory: str, folders: Sequence[str]) -> str:
    parts = directory.split("/")
    ends = [at for at, part in enumerate(parts) if part in folders]
    return ("/".join(parts[: ends[-1]]) or "/") if ends else directory


def _specs(
    cls: Type[DeclaredPackage], prefix: str, files: List[str]
) -> List[Tuple[Spec, List[str]]]:
    if hasattr(cls, "determine_spec_details"):
        specs = _attempt(cls.determine_spec_details, prefix, set(files)) or []
        found = [(spec, files) for spec in (specs if isinstance(specs, list) else [specs])]
    else:
        found = _attempt(_by_version, cls, prefix, files) or []
    return [(spec, own_files) for spec, own_files in found if _attempt(_validate, cls, spec)]


def _by_version(
    cls: Type[DeclaredPackage], prefix: str, files: List[str]
) -> List[Tuple[Spec, List[str]]]:
    """Each spec, with only the files that tell its version: `libz` matches libzstd too."""
    if hasattr(cls, "filter_detected_exes"):
        files = cls.filter_detected_exes(prefix, files)
    if not hasattr(cls, "determine_version"):
        return []
    versions: Dict[str, List[str]] = {}
    for file in files:
        version = _attempt(cls.determine_version, file)
        if version and _attempt(Version, version):
            versions.setdefault(str(version).strip(), []).append(file)
    specs = []
    for version in sorted(versions, key=Version, reverse=True):
        answers: Any = ""
        if hasattr(cls, "determine_variants"):
            answers = _attempt(cls.determine_variants, versions[version], version)
        for answer in answers if isinstance(answers, list) else [answers or ""]:
            attributes: Dict[str, Any] = {} if isinstance(answer, str) else answer[1]
            variants = answer if isinstance(answer, str) else answer[0]
            text = f"{cls.name}@={version} {variants}"
            modules = attributes.pop("modules", None)
            spec = Spec.from_detection(text, extra_attributes=attributes, external_modules=modules)
            specs.append((spec, versions[version]))
    return specs


def _validate(cls: Type[DeclaredPackage], spec: Spec) -> bool:
    if hasattr(cls, "validate_detected_spec"):
        cls.validate_detected_spec(spec, spec.extra_attributes)
    return bool(spec.version)


def _attempt(method: Callable[..., Any], *arguments: object) -> Any:
    """The result, or None on any error: the file may be another program with a similar name."""
    try:
        return method(*arguments)
    except Exception as error:
        tty.debug(f"{getattr(method, '__name__', method)}{arguments}: {error}")
        return None
