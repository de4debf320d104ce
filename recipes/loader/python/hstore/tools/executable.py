"""Running programs, and finding them."""

import contextlib
import os
import sys
from typing import Any, Dict, List, Optional, Sequence, Tuple, Union

from hstore.tools import tty
from hstore.tools.environment import EnvironmentModifications
from hstore.tools.errors import CommandNotFoundError, ProcessError
from hstore.tools.filesystem import is_exe
from hstore.tools.jobs import get_effective_jobs

Variables = Union[Dict[str, str], EnvironmentModifications, None]


class Executable:
    """A program that is run by calling it: `tar("-xf", name)`."""

    #: Whether each command is written to the log first. Only builds turn this on.
    echo = False

    def __init__(self, name: Any) -> None:
        self.exe = [str(name)]
        self.default_env: Dict[str, str] = {}
        self.default_envmod = EnvironmentModifications()
        self.returncode: Optional[int] = None

    @property
    def path(self) -> str:
        return self.exe[0]

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def command(self) -> str:
        """The program with its default arguments."""
        return " ".join(self.exe)

    def add_default_arg(self, *args: Any) -> None:
        self.exe.extend(map(str, args))

    def add_default_env(self, key: str, value: str) -> None:
        self.default_env[key] = value

    def add_default_envmod(self, envmod: EnvironmentModifications) -> None:
        self.default_envmod.extend(envmod)

    def copy(self) -> "Executable":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.exe = list(self.exe)
        twin.default_env = dict(self.default_env)
        twin.default_envmod = EnvironmentModifications(self.default_envmod)
        return twin

    def with_default_args(self, *args: Any) -> "Executable":
        twin = self.copy()
        twin.add_default_arg(*args)
        return twin

    def __call__(
        self,
        *args: Any,
        fail_on_error: bool = True,
        ignore_errors: Union[int, Sequence[int]] = (),
        ignore_quotes: Optional[bool] = None,
        timeout: Optional[float] = None,
        env: Variables = None,
        extra_env: Variables = None,
        input: Any = None,
        output: Any = None,
        error: Any = None,
    ) -> Any:
        """Runs the program, with no shell between.

        `input`, `output` and `error` are file names or open files. The last two may also be `str`,
        to capture the stream, or `str.split`, to capture it and log it too. Returns what was
        captured. A dictionary as `env` replaces the whole environment.
        """
        command = self.exe + [str(argument) for argument in args]
        if Executable.echo:
            tty.msg(_quoted(command))
        environment = self._environment(env, extra_env)
        self.returncode, streams = _run(command, environment, input, output, error, timeout)

        for text, mode in zip(streams, (output, error)):
            if mode is str.split:
                sys.stderr.write(text)
        captured = "".join(streams) if _captures(output) or _captures(error) else None
        accepted = (ignore_errors,) if isinstance(ignore_errors, int) else tuple(ignore_errors)
        if fail_on_error and self.returncode not in (0, *accepted):
            account = "\n".join(filter(None, [_quoted(command), captured]))
            raise ProcessError(f"`{self.name}` {_ending(self.returncode)}", account)
        return captured

    def _environment(self, env: Variables, extra_env: Variables) -> Dict[str, str]:
        environment = dict(env if isinstance(env, dict) else os.environ)
        for changes in (self.default_envmod, self.default_env, env, extra_env):
            if isinstance(changes, EnvironmentModifications):
                changes.apply_modifications(environment)
            elif changes:
                environment.update((name, str(value)) for name, value in changes.items())
        return environment

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Executable) and self.exe == other.exe

    def __hash__(self) -> int:
        return hash(tuple(self.exe))

    def __str__(self) -> str:
        return self.command

    def __repr__(self) -> str:
        return f"<exe: {self.exe}>"


class MakeExecutable(Executable):
    """make, ninja or one of their kin: a program that is told how many jobs to run."""

    def __init__(self, name: Any, *, jobs: int, supports_jobserver: bool = True) -> None:
        super().__init__(name)
        self.jobs = jobs
        # The jobserver is a pair of inherited descriptors, a form that ninja does not read.
        self.supports_jobserver = supports_jobserver and self.name != "ninja"

    def __call__(  # type: ignore[override]
        self,
        *args: Any,
        parallel: bool = True,
        jobs_env: Optional[str] = None,
        jobs_env_supports_jobserver: bool = False,
        **options: Any,
    ) -> Any:
        """As for any program. `jobs_env` names a variable that also gets the number of jobs."""
        jobs = get_effective_jobs(self.jobs, parallel, self.supports_jobserver)
        if jobs is not None:
            args = (f"-j{jobs}", *args)
        nested_jobs = get_effective_jobs(self.jobs, parallel, jobs_env_supports_jobserver)
        if jobs_env and nested_jobs is not None:
            options["extra_env"] = {**options.get("extra_env", {}), jobs_env: str(nested_jobs)}
        return super().__call__(*args, **options)


def which_string(*names: Any, path: Any = None, required: bool = False) -> Optional[str]:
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


def which(*names: Any, path: Any = None, required: bool = False) -> Optional[Executable]:
    """As `which_string`, but ready to run."""
    found = which_string(*names, path=path, required=required)
    return Executable(found) if found else None


def _run(
    command: List[str],
    environment: Dict[str, str],
    source: Any,
    output: Any,
    error: Any,
    timeout: Optional[float],
) -> Tuple[int, List[str]]:
    """The exit status, and what was captured of the two output streams."""
    import subprocess

    with contextlib.ExitStack() as files:

        def stream(target: Any, mode: str) -> Any:
            if _captures(target):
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
            raise ProcessError(_why_not_started(command[0], cause), _quoted(command)) from None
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


def _captures(target: Any) -> bool:
    return target is str or target is str.split


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def _quoted(command: List[str]) -> str:
    import shlex

    return " ".join(map(shlex.quote, command))
