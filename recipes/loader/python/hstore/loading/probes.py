"""Sends a recipe's questions about the host to hstore, and notes the answers. See `probe.rs`."""

import os
import sys
from typing import Any, Callable, Dict, Optional, Sequence, Union

from hstore import api, channel
from hstore.loading import library
from hstore.tools import Executable, SpackError
from hstore.tools.language import StrPath


def install() -> None:
    """Replaces the functions through which recipes look at the host, for this whole process."""
    environment = _Environment(os.environ)
    vars(api).update(which=_which, which_string=_which_string, env=environment)
    vars(os).update(environ=environment, getenv=environment.get, getcwd=_working_directory)
    vars(os.path).update(
        exists=_path_test(os.path.exists, ("file", "directory", "other")),
        isfile=_path_test(os.path.isfile, ("file",)),
        isdir=_path_test(os.path.isdir, ("directory",)),
    )


def _probe(kind: str, subject: str) -> Optional[str]:
    answer = channel.ask("probe", probe={kind: subject})
    if library.loading:
        library.loading[-1].probes[kind, subject] = answer
    return answer


def _is_recipe_asking() -> bool:
    return channel.RECIPE_MARK in sys._getframe(2).f_globals


def _working_directory() -> str:
    """Recipes put it in the URL of a manual download. This path is right for whoever fetches."""
    return "/proc/self/cwd"


def _path_test(real: Callable[[Any], bool], kinds: Sequence[str]) -> Callable[[Any], bool]:
    def test(path: StrPath) -> bool:
        return _probe("path", os.fsdecode(path)) in kinds if _is_recipe_asking() else real(path)

    return test


class _Environment(Dict[str, str]):
    """The fixed environment, and the few variables of the host that hstore lets through."""

    def get(self, name: str, default: Any = None) -> Any:
        value = super().get(name)
        if value is None and isinstance(name, str):
            value = _probe("variable", name)
        return default if value is None else value

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __missing__(self, name: str) -> str:
        value = self.get(name)
        if value is None:
            raise KeyError(name)
        return value


class _HostProgram(Executable):
    """A program that the host has. Where confinement hides it, it prints nothing."""

    def __call__(self, *arguments: object, **options: Any) -> Any:
        return super().__call__(*arguments, **options) if os.access(self.path, os.X_OK) else ""


def _which_string(
    *names: object, path: Union[None, str, Sequence[str]] = None, required: bool = False
) -> Optional[str]:
    folders = path.split(":") if isinstance(path, str) else path or [""]
    for candidate in (os.path.join(folder, str(name)) for name in names for folder in folders):
        found = _probe("program", candidate)
        if found:
            return found
    if required:
        raise SpackError(f"{names[0]}: command not found")
    return None


def _which(
    *names: object, path: Union[None, str, Sequence[str]] = None, required: bool = False
) -> Optional[Executable]:
    found = _which_string(*names, path=path, required=required)
    return _HostProgram(found) if found else None
