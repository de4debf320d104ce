"""Programs as objects that recipes call."""

import contextlib
import os
import sys
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Union

from hstore.tools import process, tty
from hstore.tools.environment import EnvironmentModifications
from hstore.tools.errors import CommandNotFoundError
from hstore.tools.jobs import make_jobs
from hstore.tools.language import Paths
from hstore.tools.process import Stream, which_string

Variables = Union[Dict[str, str], EnvironmentModifications, None]


class Executable:
    """A program that is run by calling it: `tar("-xf", name)`."""

    #: Whether each command is written to the log first. Only builds turn this on.
    echo = False

    #: For programs by name, what changes the arguments that a recipe gives them.
    amendments: Dict[str, Callable[[List[str]], List[str]]] = {}

    def __init__(self, name: object) -> None:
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

    def add_default_arg(self, *args: object) -> None:
        self.exe.extend(map(str, args))

    def add_default_env(self, key: str, value: str) -> None:
        self.default_env[key] = value

    def add_default_envmod(self, envmod: EnvironmentModifications) -> None:
        self.default_envmod.extend(envmod)

    def copy(self) -> "Executable":
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        duplicate.exe = list(self.exe)
        duplicate.default_env = dict(self.default_env)
        duplicate.default_envmod = EnvironmentModifications(self.default_envmod)
        return duplicate

    def with_default_args(self, *args: object) -> "Executable":
        duplicate = self.copy()
        duplicate.add_default_arg(*args)
        return duplicate

    def __call__(
        self,
        *args: object,
        fail_on_error: bool = True,
        ignore_errors: Union[int, Sequence[int]] = (),
        ignore_quotes: Optional[bool] = None,
        timeout: Optional[float] = None,
        env: Variables = None,
        extra_env: Variables = None,
        input: Stream = None,
        output: Stream = None,
        error: Stream = None,
    ) -> Any:
        """Runs the program, with no shell between.

        `input`, `output` and `error` are file names or open files. The last two may also be `str`,
        to capture the stream, or `str.split`, to capture it and log it too. Returns what was
        captured. A dictionary as `env` replaces the whole environment.
        """
        command = self.exe + [str(argument) for argument in args]
        command[1:] = Executable.amendments.get(self.name, list)(command[1:])
        if Executable.echo:
            tty.msg(process.quoted(command))
        environment = self._environment(env, extra_env)
        self.returncode, streams = process.run(command, environment, input, output, error, timeout)

        for text, mode in zip(streams, (output, error)):
            if mode is str.split:
                sys.stderr.write(text)
        captured = "".join(streams) if process.captures(output) or process.captures(error) else None
        accepted = (ignore_errors,) if isinstance(ignore_errors, int) else tuple(ignore_errors)
        if fail_on_error and self.returncode not in (0, *accepted):
            raise process.failure(command, self.returncode, captured)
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
    """make, ninja or the like: a program that is told how many jobs to run."""

    def __init__(self, name: object, *, jobs: int, supports_jobserver: bool = True) -> None:
        super().__init__(name)
        self.jobs = jobs
        # The jobserver is a pair of inherited descriptors, a form that ninja does not read.
        self.supports_jobserver = supports_jobserver and self.name != "ninja"

    def __call__(  # type: ignore[override]
        self,
        *args: object,
        parallel: bool = True,
        jobs_env: Optional[str] = None,
        jobs_env_supports_jobserver: bool = False,
        **options: Any,
    ) -> Any:
        """As for any program. `jobs_env` names a variable that also gets the number of jobs."""
        jobs = make_jobs(self.jobs, parallel, self.supports_jobserver)
        if jobs is not None:
            args = (f"-j{jobs}", *args)
        nested_jobs = make_jobs(self.jobs, parallel, jobs_env_supports_jobserver)
        if jobs_env and nested_jobs is not None:
            options["extra_env"] = {**options.get("extra_env", {}), jobs_env: str(nested_jobs)}
        return super().__call__(*args, **options)


#: The programs that `which` has looked for in vain.
_not_found: List[str] = []


def which(
    *names: object, path: Optional[Paths] = None, required: bool = False
) -> Optional[Executable]:
    """As `which_string`, but ready to run."""
    found = which_string(*names, path=path, required=required)
    if not found and names:
        _not_found.append(str(names[0]))
    return Executable(found) if found else None


@contextlib.contextmanager
def naming_missing_programs() -> Iterator[None]:
    """Turns what Python raises for a program that is not there into an error that names it.

    Recipes call what `which` returns without a look, and count on the host to have the program.
    """
    try:
        yield
    except (TypeError, FileNotFoundError) as error:
        import traceback

        if isinstance(error, FileNotFoundError):
            raiser = traceback.extract_tb(error.__traceback__)[-1].filename
            name = error.filename if os.path.basename(raiser) == "subprocess.py" else None
        else:
            called_none = str(error) == "'NoneType' object is not callable"
            name = _not_found[-1] if called_none and _not_found else None
        if name is None or os.sep in str(name):
            raise
        missing = CommandNotFoundError(f"{name}: command not found")
        raise missing.with_traceback(error.__traceback__) from None
