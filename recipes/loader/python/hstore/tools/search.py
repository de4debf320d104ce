"""Finding files, headers and libraries below a directory."""

import collections
import os
from typing import Any, Iterator, List, Optional, Tuple

from hstore.tools.errors import SkipTest
from hstore.tools.filelists import HeaderList, LibraryList
from hstore.tools.language import Paths, as_strings, dedupe

_HEADER_SUFFIXES = ("h", "hpp", "hxx", "hh", "H", "txx", "tcc", "icc", "mod", "inc")
_SYSTEM_LIBRARIES = (
    "/lib64",
    "/lib",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib64",
    "/usr/local/lib",
)


def find(
    root: Paths, files: Paths, recursive: bool = True, max_depth: Optional[int] = None
) -> List[str]:
    """Paths below one root or several that match shell patterns, which may hold slashes.

    Matches of an earlier pattern come first; those of one pattern are sorted.
    """
    patterns = as_strings(files)
    found: List[List[str]] = [[] for _ in patterns]
    for directory, names in _directories(root, max_depth if recursive else 0):
        for pattern, matches in zip(patterns, found):
            matches.extend(_matches(directory, names, pattern))
    return list(dedupe(path for matches in found for path in sorted(matches)))


def find_first(root: Paths, files: Paths, bfs_depth: int = 2) -> Optional[str]:
    """The shallowest match, or None."""
    for directory, names in _directories(root, None):
        for pattern in as_strings(files):
            for path in _matches(directory, names, pattern):
                return path
    return None


def find_required_file(
    root: Paths, filename: str, expected: int = 1, recursive: bool = True
) -> Any:
    """The one match, or the list of `expected` many. Any other count skips the running test."""
    paths = find(root, filename, recursive=recursive)
    if len(paths) != expected:
        raise SkipTest(f"{root} holds {len(paths)} of {filename}, not {expected}")
    return paths[0] if expected == 1 else paths


def _directories(roots: Paths, max_depth: Optional[int]) -> Iterator[Tuple[str, List[str]]]:
    """Each directory once, breadth first, with the sorted names in it. Follows links."""
    queue = collections.deque((os.path.abspath(root), 0) for root in as_strings(roots))
    seen = set()
    while queue:
        directory, depth = queue.popleft()
        try:
            status = os.stat(directory)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError:
            continue
        yield directory, [entry.name for entry in entries]
        if max_depth is None or depth < max_depth:
            # A directory is better known by its own name than by a link beside it.
            below = sorted(filter(_is_directory, entries), key=lambda entry: entry.is_symlink())
            queue.extend((entry.path, depth + 1) for entry in below)


def _is_directory(entry: "os.DirEntry[str]") -> bool:
    try:
        # An entry's own record holds recipes and patches, which are no part of the package.
        return entry.is_dir() and entry.name != ".hstore"
    except OSError:
        return False


def _matches(directory: str, names: List[str], pattern: str) -> List[str]:
    import fnmatch
    import glob

    if os.sep in pattern:
        return sorted(glob.glob(os.path.join(glob.escape(directory), pattern)))
    return [os.path.join(directory, name) for name in fnmatch.filter(names, pattern)]


def find_headers(headers: Paths, root: Paths, recursive: bool = False) -> HeaderList:
    """Headers by name, without suffix."""
    patterns = [f"{name}.{suffix}" for name in as_strings(headers) for suffix in _HEADER_SUFFIXES]
    return HeaderList(find(root, patterns, recursive))


def find_all_headers(root: Paths) -> HeaderList:
    return find_headers("*", root, recursive=True)


def find_libraries(
    libraries: Paths,
    root: Paths,
    shared: bool = True,
    recursive: bool = False,
    runtime: bool = True,
    max_depth: Optional[int] = None,
) -> LibraryList:
    """Libraries by name, with `lib` but without suffix.

    A recursive search ends early if `lib` or `lib64` holds any of them.
    """
    patterns = [f"{name}.{'so' if shared else 'a'}" for name in as_strings(libraries)]
    if recursive:
        for usual in ("lib", "lib64"):
            found = find([os.path.join(top, usual) for top in as_strings(root)], patterns, False)
            if found:
                return LibraryList(found)
    return LibraryList(find(root, patterns, recursive, max_depth))


def find_all_libraries(root: Paths, recursive: bool = False) -> LibraryList:
    shared, static = (find_libraries("*", root, kind, recursive) for kind in (True, False))
    return shared + static


def find_system_libraries(libraries: Paths, shared: bool = True) -> LibraryList:
    """Each library from the first system directory that has it. In a build those hold the base."""
    found = LibraryList([])
    for name in as_strings(libraries):
        places = (find_libraries(name, root, shared, recursive=True) for root in _SYSTEM_LIBRARIES)
        found += next(filter(None, places), [])
    return found
