"""Lets recipes work on files that no source and no build has made.

A call that fails for want of a file is tried again with an empty one. This holds only for calls
that a recipe makes itself: hstore and Spack rely on such failures.
"""

import builtins
import contextlib
import functools
import glob
import io
import os
import re
import shutil
import sys
from typing import Any, Callable, Sequence

from prefixes import create_file
from recorder import Recorder

#: The standard functions, each with what its leading arguments must be for it to succeed.
_NEEDS = [
    (os, "chdir listdir scandir rmdir removedirs", ["folder"]),
    (os, "chmod stat lstat remove unlink utime readlink", ["file"]),
    (os, "mkdir makedirs", ["parent"]),
    (os, "rename replace link", ["file", "parent"]),
    (os, "symlink", ["", "parent"]),
    (shutil, "copy copy2 copyfile move", ["file", "parent"]),
    (shutil, "copymode copystat", ["file", "file"]),
    (shutil, "copytree", ["folder"]),
    (shutil, "rmtree", ["folder"]),
]

#: The files by which build systems recognise a source.
_IN_EVERY_SOURCE = ("configure", "Makefile.PL")


def install(recorder: Recorder) -> None:
    """Must come before the Package API is imported, which takes some of these for its own."""
    for module, names, needs in _NEEDS:
        for name in names.split():
            setattr(module, name, _retrying(recorder, getattr(module, name), needs))
    builtins.open = io.open = _opening(recorder, io.open)  # type: ignore
    os.path.exists = _expecting(recorder, os.path.exists)
    os.path.isfile = _expecting(recorder, os.path.isfile)
    glob.glob = _globbing(recorder, glob.glob)


def example(pattern: Any) -> str:
    """A name that a shell pattern matches."""
    pattern = re.sub(r"\[([^]!])[^]]*\]", r"\1", str(pattern))
    return re.sub(r"\*+|\?", "x", pattern)


def provide(need: str, path: Any) -> None:
    """Makes `path` a `file` or a `folder`, or gives it a `parent`, as far as that can be done."""
    if not need or not isinstance(path, (str, os.PathLike)):
        return
    need = "folder" if need == "file" and str(path).endswith("/") else need
    path = os.path.abspath(path)
    with contextlib.suppress(OSError):
        if need == "parent":
            _make_folder(os.path.dirname(path))
        elif need == "folder":
            _make_folder(path)
        elif not os.path.exists(path):
            _make_folder(os.path.dirname(path))
            create_file(path)


def _make_folder(path: str) -> None:
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        # What was invented as a file may turn out to be a folder.
        if os.path.isfile(path) and not os.path.getsize(path):
            os.remove(path)
        os.mkdir(os.path.realpath(path))


def _from_recipe(recorder: Recorder) -> bool:
    frame: Any = sys._getframe(2)
    while "/pathlib" in frame.f_code.co_filename or "/fileinput" in frame.f_code.co_filename:
        if frame.f_code.co_name.startswith(("is_", "exists", "resolve")):
            return False
        frame = frame.f_back
    return recorder.active and recorder.is_recipe(frame.f_code.co_filename)


def _retrying(recorder: Recorder, function: Any, needs: Sequence[str]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except OSError:
            if not _from_recipe(recorder):
                raise
        for need, path in zip(needs, arguments):
            provide(need, path)
        # What still fails, such as a link over a file that we invented, is no fault of the recipe.
        with contextlib.suppress(OSError):
            return function(*arguments, **options)
        return [] if function.__name__ == "listdir" else ""

    # `shutil` looks the functions up in these sets to learn what the system can do.
    for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if function in abilities:
            abilities.add(call)
    return call


def _opening(recorder: Recorder, function: Any) -> Callable[..., Any]:
    def call(file: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return function(file, *arguments, **options)
        except (FileNotFoundError, NotADirectoryError):
            if not _from_recipe(recorder):
                raise
        provide("file", file)
        return function(file, *arguments, **options)

    return call


def _expecting(recorder: Recorder, function: Any) -> Callable[..., bool]:
    def call(path: Any) -> bool:
        expected = isinstance(path, str) and os.path.basename(path) in _IN_EVERY_SOURCE
        return (expected and _from_recipe(recorder)) or function(path)

    return call


def _globbing(recorder: Recorder, function: Any) -> Callable[..., Any]:
    def call(pattern: Any, **options: Any) -> Any:
        found = sorted(function(pattern, **options))
        return found if found or not _from_recipe(recorder) else [example(pattern)]

    return call
