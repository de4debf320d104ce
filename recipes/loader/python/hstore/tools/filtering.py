"""Editing text files in place, as sed does."""

import os
import re
import stat
from typing import Any, Callable, Iterable, Iterator, Match, Optional, Union

from hstore.tools import tty
from hstore.tools.filesystem import copy
from hstore.tools.language import StrPath

Replacement = Union[str, Callable[[Match[str]], str]]


def filter_file(
    regex: str,
    repl: Replacement,
    *filenames: StrPath,
    string: bool = False,
    backup: bool = False,
    ignore_absent: bool = False,
    start_at: Optional[str] = None,
    stop_at: Optional[str] = None,
    encoding: Optional[str] = "utf-8",
) -> None:
    r"""Replaces each match of `regex`, line by line.

    In `repl`, `\1` to `\9` stand for groups and `\\` for a backslash; no other escape is special.
    `string` takes `regex` literally. `start_at` and `stop_at` are whole lines that bound the edit.
    """
    pattern = re.compile(re.escape(regex) if string else regex)
    replace = repl if callable(repl) else _template(str(repl))
    for name in map(str, filenames):
        if ignore_absent and not os.path.exists(name):
            continue
        with open(name, encoding=encoding, errors="surrogateescape", newline="") as file:
            lines = file.readlines()
        if backup:
            copy(name, name + "~")
        text = "".join(_edited(lines, lambda line: pattern.sub(replace, line), start_at, stop_at))
        _overwrite(name, text.encode(encoding or "utf-8", errors="surrogateescape"))


def _template(text: str) -> Callable[[Match[str]], str]:
    pieces = re.split(r"\\([1-9])", text.replace("\\\\", "\\"))
    return lambda match: "".join(
        (match.group(int(piece)) or "") if index % 2 else piece
        for index, piece in enumerate(pieces)
    )


def _edited(
    lines: Iterable[str], edit: Callable[[str], str], start: Optional[str], stop: Optional[str]
) -> Iterator[str]:
    remaining = iter(lines)
    started = start is None
    for line in remaining:
        if started and stop is not None and line.strip() == stop:
            yield line
            break
        yield edit(line) if started else line
        started = started or line.strip() == start
    yield from remaining


def _overwrite(path: StrPath, content: bytes) -> None:
    """Writes in place, so that links to the file see the edit; archives hold read-only files."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    os.chmod(path, mode | stat.S_IWUSR)
    with open(path, "wb") as file:
        file.write(content)
    os.chmod(path, mode)


class FileFilter:
    """Applies `filter_file` to the same files again and again."""

    def __init__(self, *filenames: StrPath) -> None:
        self.filenames = filenames

    def filter(self, regex: str, repl: Replacement, **options: Any) -> None:
        filter_file(regex, repl, *self.filenames, **options)


def change_sed_delimiter(old_delim: str, new_delim: str, *filenames: StrPath) -> None:
    """Rewrites sed's `s@a@b@` commands, alone on a line or quoted, to use another delimiter."""
    old = re.escape(old_delim)
    command = f"s{old}[^{old}]*{old}[^{old}]*{old}[gIp]?"
    pattern = f"""^{command}$|'{command}'|"{command}\""""
    filter_file(pattern, lambda match: match.group().replace(old_delim, new_delim), *filenames)


def has_shebang(path: StrPath) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"#!"


#: Kernels before 5.1 read no more of a script's first line.
_SHEBANG_LIMIT = 127


class Sbang:
    """The script that runs another with the interpreter on its second line."""

    #: Where the running job has put it.
    path = "/build/wrappers/sbang"


def sbang_shebang_line() -> str:
    """A short first line that runs the interpreter named on the second. Sealing removes it."""
    return f"#!/bin/sh {Sbang.path}"


def sbang_install_path() -> str:
    """The script behind `sbang_shebang_line`. Only builds have it."""
    return Sbang.path


def filter_shebang(path: StrPath) -> bool:
    """Makes a script with too long a first line runnable during this build.

    Installed scripts need no such call: sealing shortens theirs.
    """
    with open(path, "rb") as file:
        content = file.read()
    if not content.startswith(b"#!") or len(content.partition(b"\n")[0]) <= _SHEBANG_LIMIT:
        return False
    _overwrite(path, sbang_shebang_line().encode() + b"\n" + content)
    tty.msg(f"shortened the first line of {path}")
    return True
