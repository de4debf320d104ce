"""Finding a program and running it: what `Executable` and sourced scripts share."""

import contextlib
import os
import sys
from typing import IO, Any, Callable, List, Mapping, Optional, Tuple, Union

from hstore.tools.errors import CommandNotFoundError, ProcessError
from hstore.tools.filesystem import is_exe
from hstore.tools.language import Paths, StrPath

#: A file's name, an open file, or `str` or `str.split` to capture what is written.
Stream = Union[None, StrPath, IO[Any], Callable[..., Any]]


def which_string(
    *names: object, path: Optional[Paths] = None, required: bool = False
) -> Optional[str]:
    """The path of the first of these programs that exists, on `path` or else on `PATH`."""
    path = os.environ.get("PATH", "") if path is None else path
    directories = path if isinstance(path, (list, tuple)) else str(path).split(os.pathsep)
    for name in map(str, names):
        for directory in ["."] if os.sep in name else directories:
            candidate = os.path.join(directory, name)
            if is_exe(candidate):
                return os.path.abspath(candidate)
    if required:
        raise CommandNotFoundError(f"{names[0]}: command not found")
    return None


def run(
    command: List[str],
    environment: Mapping[str, str],
    source: Stream,
    output: Stream,
    error: Stream,
    timeout: Optional[float],
) -> Tuple[int, List[str]]:
    """The exit status, and what was captured of the two output streams."""
    import subprocess

    with contextlib.ExitStack() as files:

        def stream(target: Stream, mode: str) -> Any:
            if captures(target):
                return subprocess.PIPE
            if isinstance(target, (str, os.PathLike)):
                return files.enter_context(open(target, mode))
            return target

        stdin, stdout = stream(source, "rb"), stream(output, "wb")
        one_file = isinstance(error, str) and error == output
        stderr = stdout if one_file else stream(error, "wb")
        sys.stdout.flush()
        try:
            # Descriptors stay open because two of them are the jobserver.
            done = subprocess.run(
                command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                timeout=timeout,
                close_fds=False,
            )
        except subprocess.TimeoutExpired:
            raise ProcessError(f"`{command[0]}` still ran after {timeout} s") from None
        except OSError as cause:
            raise ProcessError(_why_not_started(command[0], cause), quoted(command)) from None
    texts = [(data or b"").decode(errors="replace") for data in (done.stdout, done.stderr)]
    return done.returncode, texts


def _why_not_started(program: str, cause: OSError) -> str:
    if not isinstance(cause, FileNotFoundError):
        return f"{program}: {cause.strerror}"
    found = which_string(program)
    if found is None:
        return f"{program}: command not found"
    with open(found, "rb") as script:
        first_line = script.readline(256).decode(errors="replace")
    words = first_line[2:].split() if first_line.startswith("#!") else []
    interpreter = words[0] if words else "its dynamic loader"
    return f"{program}: {interpreter}: bad interpreter: {cause.strerror}"


def captures(target: Stream) -> bool:
    return target is str or target is str.split


def failure(command: List[str], status: int, output: Optional[str]) -> ProcessError:
    """The error for a command that ended badly."""
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    # The bar marks the command's own words, as in an excerpt of a log.
    printed = [f"| {line}" for line in (output or "").splitlines()]
    details = "\n".join([quoted(command), *printed])
    return ProcessError(f"`{os.path.basename(command[0])}` {ending}", details)


def quoted(command: List[str]) -> str:
    import shlex

    return " ".join(map(shlex.quote, command))
