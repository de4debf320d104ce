"""Making, copying and removing files.

`shutil` and `glob` are imported where they are used: loading them costs more than a small build.
"""

import contextlib
import os
import stat
from typing import Any, Callable, Iterator, List, Optional, Tuple

from hstore.tools.language import StrPath

Ignore = Optional[Callable[[str], bool]]


def join_path(prefix: object, *parts: object) -> str:
    return os.path.join(str(prefix), *map(str, parts))


def ancestor(dir: StrPath, n: int = 1) -> str:
    return os.path.abspath(os.path.join(dir, *[os.pardir] * n))


def path_contains_subdirectory(path: StrPath, root: StrPath) -> bool:
    """Whether `path` is `root` or lies below it."""
    root = os.path.abspath(root)
    return os.path.commonpath([os.path.abspath(path), root]) == root


def is_exe(path: StrPath) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def can_access(file_name: StrPath) -> bool:
    return os.access(file_name, os.R_OK | os.W_OK)


def mkdirp(
    *paths: StrPath, mode: Optional[int] = None, group: object = None, default_perms: object = None
) -> None:
    """Makes directories with their parents. Entries have one owner, so `group` has no effect."""
    for path in paths:
        os.makedirs(os.path.abspath(path), exist_ok=True)
        if mode is not None:
            os.chmod(path, mode)


@contextlib.contextmanager
def working_dir(dirname: StrPath, *, create: bool = False) -> Iterator[None]:
    if create:
        mkdirp(dirname)
    previous = os.getcwd()
    os.chdir(dirname)
    try:
        yield
    finally:
        os.chdir(previous)


def touch(path: StrPath) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))
    os.utime(path)


def set_executable(path: StrPath) -> None:
    """Lets whoever may read the file run it."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    os.chmod(path, mode | (mode & 0o444) >> 2)


def set_install_permissions(path: StrPath) -> None:
    if not os.path.islink(path):
        os.chmod(path, 0o755 if os.path.isdir(path) else 0o644)


@contextlib.contextmanager
def keep_modification_time(*filenames: StrPath) -> Iterator[None]:
    """Hides an edit from make, which would otherwise regenerate what depends on the files."""
    times = {name: os.stat(name) for name in filenames if os.path.exists(name)}
    yield
    for name, before in times.items():
        if os.path.exists(name):
            os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def copy(src: StrPath, dest: StrPath, _permissions: bool = False) -> None:
    """Copies a file, or all that match a pattern, to a file or into a directory."""
    sources = _matches(src)
    if len(sources) > 1 and not os.path.isdir(dest):
        raise ValueError(f"{src} matches several files, but {dest} is not a directory")
    for source in sources:
        into = os.path.join(dest, os.path.basename(source)) if os.path.isdir(dest) else dest
        _copy_file(source, into, _permissions)


def install(src: StrPath, dest: StrPath) -> None:
    """As `copy`, and makes the copies readable by all."""
    copy(src, dest, _permissions=True)


def copy_tree(
    src: StrPath,
    dest: StrPath,
    symlinks: bool = True,
    ignore: Ignore = None,
    _permissions: bool = False,
) -> None:
    """Merges the contents of a directory, or of all that match a pattern, into `dest`.

    `ignore` is asked about each path, relative to the source. Without `symlinks`, links are
    replaced by what they point to.
    """
    destination = os.path.abspath(dest)
    for source in map(os.path.abspath, _matches(src)):
        if path_contains_subdirectory(destination, source):
            raise ValueError(f"cannot copy {source} into itself, at {destination}")
        mkdirp(destination)
        for relative in _walk(source, "", not symlinks, ignore):
            old, new = os.path.join(source, relative), os.path.join(destination, relative)
            if symlinks and os.path.islink(old):
                force_symlink(_retargeted(os.readlink(old), source, destination), new)
            elif os.path.isdir(old):
                mkdirp(new)
            else:
                _copy_file(old, new, _permissions)
                times = os.stat(old)
                os.utime(new, ns=(times.st_atime_ns, times.st_mtime_ns))


def install_tree(src: StrPath, dest: StrPath, symlinks: bool = True, ignore: Ignore = None) -> None:
    """As `copy_tree`, and makes the copies readable by all."""
    copy_tree(src, dest, symlinks, ignore, _permissions=True)


def make_copies_writable() -> None:
    """From now on, `shutil` lets the owner write a copy, as `copy` does.

    Recipes copy their dependencies' files and change them, which are read-only here.
    """
    import shutil

    def then_writable(copy_mode: Callable[..., None]) -> Callable[..., None]:
        def copy_writable_mode(src: StrPath, dst: StrPath, **options: bool) -> None:
            copy_mode(src, dst, **options)
            if not os.path.islink(dst):
                os.chmod(dst, stat.S_IMODE(os.stat(dst).st_mode) | stat.S_IWUSR)

        return copy_writable_mode

    for name in ("copymode", "copystat"):
        setattr(shutil, name, then_writable(getattr(shutil, name)))


def _matches(pattern: StrPath) -> List[str]:
    pattern = str(pattern)
    if os.path.exists(pattern):
        return [pattern]
    import glob

    found = sorted(glob.glob(pattern))
    if not found:
        raise FileNotFoundError(f"no such file or directory: {pattern}")
    return found


def _copy_file(source: str, target: StrPath, installing: bool) -> None:
    import shutil

    shutil.copyfile(source, target)
    mode = stat.S_IMODE(os.stat(source).st_mode)
    # A copy out of the sealed store must not inherit its lack of write bits.
    os.chmod(target, 0o644 | mode & 0o111 if installing else mode | stat.S_IWUSR)


def _walk(root: str, below: str, follow_links: bool, ignore: Ignore) -> Iterator[str]:
    """Relative paths in a fixed order, each directory before its contents."""
    for name in sorted(os.listdir(os.path.join(root, below))):
        relative = os.path.join(below, name)
        if ignore and ignore(relative):
            continue
        yield relative
        path = os.path.join(root, relative)
        if os.path.isdir(path) and (follow_links or not os.path.islink(path)):
            yield from _walk(root, relative, follow_links, ignore)


def _retargeted(target: str, source: str, destination: str) -> str:
    """An absolute link into the copied tree must point into the copy."""
    if os.path.isabs(target) and path_contains_subdirectory(target, source):
        return os.path.normpath(os.path.join(destination, os.path.relpath(target, source)))
    return target


def force_symlink(src: StrPath, dest: StrPath) -> None:
    force_remove(dest)
    os.symlink(src, dest)


def move(src: StrPath, dst: StrPath, **options: Any) -> Any:
    import shutil

    return shutil.move(str(src), str(dst), **options)


def rmtree(path: StrPath, *arguments: Any, **options: Any) -> None:
    import shutil

    shutil.rmtree(path, *arguments, **options)


def force_remove(*paths: StrPath) -> None:
    """Removes files, as `rm -f` does."""
    for path in paths:
        with contextlib.suppress(OSError):
            os.remove(path)


def remove_linked_tree(path: StrPath) -> None:
    """Removes a directory; given a link to one, removes both."""
    if os.path.exists(path):
        rmtree(os.path.realpath(path), ignore_errors=True)
        force_remove(path)


def remove_directory_contents(dir: StrPath) -> None:
    for name in os.listdir(dir) if os.path.exists(dir) else ():
        _remove(os.path.join(dir, name))


@contextlib.contextmanager
def safe_remove(*files_or_dirs: StrPath) -> Iterator[None]:
    """Removes what matches these patterns, and puts it back if the block fails."""
    import glob

    patterns = map(str, files_or_dirs)
    paths = {os.path.abspath(p) for one in patterns for p in glob.glob(one) or [one]}
    hidden: List[Tuple[str, str]] = []
    try:
        for path in sorted(paths):
            if os.path.lexists(path):
                aside = os.path.join(os.path.dirname(path), f".removed-{len(hidden)}")
                os.rename(path, aside)
                hidden.append((aside, path))
        yield
    except BaseException:
        for aside, path in hidden:
            os.rename(aside, path)
        raise
    for aside, _ in hidden:
        _remove(aside)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        rmtree(path)
    else:
        os.remove(path)


class LinkTree:
    """Mirrors a directory elsewhere, as directories of links to its files."""

    def __init__(self, source_root: StrPath) -> None:
        if not os.path.exists(source_root):
            raise FileNotFoundError(f"no such directory: {source_root}")
        self._root = os.path.abspath(source_root)

    def merge(
        self, dest_root: StrPath, ignore_conflicts: bool = False, ignore: Ignore = None
    ) -> None:
        mkdirp(dest_root)
        for relative in _walk(self._root, "", False, ignore):
            old, new = os.path.join(self._root, relative), os.path.join(dest_root, relative)
            if os.path.isdir(old) and not os.path.islink(old):
                mkdirp(new)
            elif not (ignore_conflicts and os.path.lexists(new)):
                os.symlink(old, new)


def bash_completion_path(root: StrPath) -> Any:
    return _path(root, "share/bash-completion/completions")


def fish_completion_path(root: StrPath) -> Any:
    return _path(root, "share/fish/vendor_completions.d")


def zsh_completion_path(root: StrPath) -> Any:
    return _path(root, "share/zsh/site-functions")


def _path(root: StrPath, relative: str) -> Any:
    import pathlib

    return pathlib.Path(str(root), relative)
