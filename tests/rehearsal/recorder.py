"""Notes what a recipe does, the same way under hstore and under Spack, and starts no program."""

import io
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import traceback
from typing import Any, Dict, List, Optional, Sequence, Tuple

import confine
from scratch import Record, Scratch

#: What a program prints, by a piece of its command line. The first that matches counts.
#: `PREFIX` stands for the folder above the program's own.
_OUTPUTS = [
    ("json.dumps", "{}"),
    ("sysconfig.get_path", "PREFIX/lib/python/site-packages\n"),
    ("", "1.2.3\n"),
]

#: How much of a written file is kept.
_MAX_TEXT = 1 << 16


class Recorder:
    """Collects steps. Until `active` is set, files and searches work as usual."""

    def __init__(self, scratch: Scratch, repositories: Sequence[str]) -> None:
        self.scratch = scratch
        self.active = False
        self._repositories = tuple(folder + "/" for folder in repositories)
        self._steps: List[Record] = []
        self._ended = False
        self._own_files: Sequence[str] = ()
        self._environment: Optional[Dict[str, str]] = None
        platform.processor()  # It runs `uname` once, and keeps the answer.
        # Now, because recipes take these names for their own when they are imported.
        _Process.recorder = self
        subprocess.Popen = _Process  # type: ignore
        os.system = lambda line: _Process(line, shell=True).returncode  # type: ignore

    def start(self, package: type, environment: Dict[str, str]) -> None:
        """Takes over this process, which must be a fork, to build a recipe's class."""
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(self.scratch.source)
        self._own_files = _files_of(package)
        self.active = True
        time.sleep = lambda _seconds: None
        tempfile._name_sequence = map(str, itertools.count())  # type: ignore

    def begin_phases(self) -> None:
        """The environment is ready. What hooks did on the way to it is not compared."""
        self._environment = dict(os.environ)
        self._steps = []

    def end_phases(self) -> None:
        """Nor is what hstore's hooks do afterwards, which Spack leaves until a package is used."""
        self._ended = True

    def is_recipe(self, file: str) -> bool:
        return file.startswith(self._repositories)

    def note(self, kind: str, **details: Any) -> None:
        if not self._ended:
            self._steps.append({"kind": kind, **details, "at": self._place()[0]})

    def note_command(self, words: List[str], cwd: Any, environment: Any, captured: bool) -> None:
        # What a dependency asks its own programs is remembered, so when it asks is an accident.
        if self._environment is None or (captured and not self._place()[1]):
            return
        before = self._environment
        now = {str(k): str(v) for k, v in (environment or os.environ).items()}
        changes = {key: now.get(key) for key in {*before, *now} if before.get(key) != now.get(key)}
        self.note("command", words=words, cwd=os.path.abspath(cwd or "."), changes=changes)

    def finish(self, error: Optional[BaseException]) -> Record:
        self.active = False
        record = {
            "environment": self._environment,
            "steps": self._steps,
            "files": _written(self.scratch.build) | _written(self.scratch.prefix),
            "dependency_files": _written(confine.store_changes(self.scratch)),
            "raised": error and self._describe(error),
        }
        return json.loads(self.scratch.shorten(json.dumps(record)))

    def _place(self) -> Tuple[str, bool]:
        """The innermost line of a recipe that is running, and whether it is the root's own."""
        frame: Any = sys._getframe()
        while frame and not self.is_recipe(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is None:
            return "", False
        file = frame.f_code.co_filename
        return _short(file, frame.f_lineno), file in self._own_files or "/build_systems/" in file

    def _describe(self, error: BaseException) -> Record:
        frames = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        in_recipes = [frame for frame in frames if self.is_recipe(frame[0])]
        return {
            "kind": type(error).__name__,
            "message": str(error)[:400],
            "at": _short(*(in_recipes or frames)[-1]),
            "trace": [_short(*frame) for frame in frames],
        }


def _files_of(package: type) -> List[str]:
    members = (member for base in package.__mro__ for member in vars(base).values())
    codes = (vars(type(member)).get("__code__") and member.__code__ for member in members)
    own = os.path.join(package.package_dir, "package.py")  # type: ignore
    return [own, *{code.co_filename for code in codes if code}]


def _short(file: str, line: int) -> str:
    return f"{'/'.join(file.split('/')[-2:])}:{line}"


def _written(root: str) -> Dict[str, str]:
    """The links, and the files with something in them. Those that we invented are empty."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            if os.path.islink(path):
                found[path] = f"-> {os.readlink(path)}"
            elif os.path.isfile(path) and os.path.getsize(path):
                with open(path, errors="replace") as file:
                    found[path] = file.read(_MAX_TEXT)
    return found


class _Process:
    """A `subprocess.Popen` that has succeeded already."""

    recorder: Recorder
    returncode = pid = 0

    def __init__(self, args: Any, **options: Any) -> None:
        self.args = args
        words = [args] if isinstance(args, (str, os.PathLike)) else args
        words = ["sh", "-c"] * bool(options.get("shell")) + [os.fsdecode(word) for word in words]
        captured = options.get("stdout") == subprocess.PIPE
        self.recorder.note_command(words, options.get("cwd"), options.get("env"), captured)
        line = " ".join(words)
        output = next(text for piece, text in _OUTPUTS if piece in line)
        output = output.replace("PREFIX", os.path.dirname(os.path.dirname(words[0])))
        as_text = any(map(options.get, ("text", "universal_newlines", "encoding")))

        def stream(name: str, text: str) -> Any:
            if options.get(name) != subprocess.PIPE:
                return None
            return io.StringIO(text) if as_text else io.BytesIO(text.encode())

        self.stdin, self.stderr = stream("stdin", ""), stream("stderr", "")
        self.stdout = stream("stdout", output)

    def communicate(self, input: Any = None, timeout: Any = None) -> Tuple[Any, Any]:
        return self.stdout and self.stdout.read(), self.stderr and self.stderr.read()

    def wait(self, timeout: Any = None) -> int:
        return 0

    poll = kill = terminate = wait

    def __enter__(self) -> "_Process":
        return self

    def __exit__(self, *_error: Any) -> None:
        pass
