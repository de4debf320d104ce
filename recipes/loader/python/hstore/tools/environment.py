"""Changes to environment variables, recorded first and applied later."""

import contextlib
import functools
import os
from typing import Any, Dict, Iterable, Iterator, List, Mapping, MutableMapping, Optional, Type

from hstore.tools import process
from hstore.tools.errors import ProcessError
from hstore.tools.language import StrPath, dedupe

_SYSTEM_DIRECTORIES = frozenset(
    os.path.normpath(os.path.join(root, part))
    for root in ("/", "/usr", "/usr/local")
    for part in ("", "bin", "bin64", "include", "lib", "lib64")
)

#: What a shell changes by merely running, whatever file it reads.
_SHELL_NOISE = ["SHLVL", "_", "PWD", "OLDPWD", "PS1", "PS2", "ENV", r"BASH_FUNC_.*"]

#: Stands for a user's value of a variable, to see where a sourced file puts it.
_OWN_VALUE = "/hstore-own-value"


def is_system_path(path: object) -> bool:
    """Whether tools search this directory unasked, so that naming it could only reorder them."""
    return bool(path) and os.path.normpath(str(path)) in _SYSTEM_DIRECTORIES


def filter_system_paths(paths: Iterable[str]) -> List[str]:
    return [path for path in paths if not is_system_path(path)]


@contextlib.contextmanager
def set_env(**variables: Optional[str]) -> Iterator[None]:
    """Sets variables for the length of a block; None unsets one."""
    before = {name: os.environ.get(name) for name in variables}
    try:
        for name, value in variables.items():
            _assign(os.environ, name, value)
        yield
    finally:
        for name, value in before.items():
            _assign(os.environ, name, value)


def _assign(environment: MutableMapping[str, str], name: str, value: Optional[str]) -> None:
    if value is None:
        environment.pop(name, None)
    else:
        environment[name] = str(value)


class Change:
    """One recorded call. `kind` is the name of the method that recorded it."""

    def __init__(self, kind: str, name: str, value: str = "", separator: str = ":") -> None:
        self.kind = kind
        self.name = name.strip()
        self.value = value
        self.separator = separator

    def execute(self, environment: MutableMapping[str, str]) -> None:
        _assign(environment, self.name, self._after(environment.get(self.name, "")))

    def _after(self, current: str) -> Optional[str]:
        if self.kind == "set":
            return self.value
        if self.kind == "unset":
            return None
        items = current.split(self.separator) if current else []
        return self.separator.join(self._edit(items))

    def _edit(self, items: List[str]) -> List[str]:
        if self.kind == "prepend_path":
            return [self.value, *items]
        if self.kind in ("append_path", "append_flags"):
            return [*items, self.value]
        if self.kind == "remove_flags":
            return [item for item in items if item != self.value]
        if self.kind == "prune_duplicate_paths":
            return list(dedupe(map(_normal, items)))
        if self.kind == "deprioritize_system_paths":
            return sorted(items, key=is_system_path)
        matches = [index for index, item in enumerate(items) if _normal(item) == self.value]
        removed = {"remove_first_path": matches[:1], "remove_last_path": matches[-1:]}
        return [item for i, item in enumerate(items) if i not in removed.get(self.kind, matches)]


#: Spack has a class for each kind of change, by which some recipes tell them apart.
CLASS_NAMES = {
    "set": "SetEnv",
    "unset": "UnsetEnv",
    "append_flags": "AppendFlagsEnv",
    "remove_flags": "RemoveFlagsEnv",
    "append_path": "AppendPath",
    "prepend_path": "PrependPath",
    "remove_path": "RemovePath",
    "remove_first_path": "RemoveFirstPath",
    "remove_last_path": "RemoveLastPath",
    "prune_duplicate_paths": "PruneDuplicatePaths",
    "deprioritize_system_paths": "DeprioritizeSystemPaths",
}


@functools.lru_cache(maxsize=None)
def change_class(kind: str) -> Type[Change]:
    return type(CLASS_NAMES[kind], (Change,), {})


def _normal(path: object) -> str:
    return os.path.normpath(str(path)) if str(path) else ""


class EnvironmentModifications:
    """The `env` that a recipe's `setup_*_environment` methods are given."""

    def __init__(
        self, other: Optional["EnvironmentModifications"] = None, traced: Optional[bool] = None
    ) -> None:
        self.env_modifications: List[Change] = list(other or ())

    def __iter__(self) -> Iterator[Change]:
        return iter(self.env_modifications)

    def __len__(self) -> int:
        return len(self.env_modifications)

    def _record(self, kind: str, name: str, value: str = "", separator: str = ":") -> None:
        self.env_modifications.append(change_class(kind)(kind, name, value, separator))

    def set(self, name: str, value: object, *, force: bool = False, raw: bool = False) -> None:
        self._record("set", name, str(value))

    def unset(self, name: str) -> None:
        self._record("unset", name)

    def set_path(self, name: str, elements: Iterable[object], separator: str = ":") -> None:
        self.set(name, separator.join(map(str, elements)))

    def append_flags(self, name: str, value: object, sep: str = " ") -> None:
        self._record("append_flags", name, str(value), sep)

    def remove_flags(self, name: str, value: object, sep: str = " ") -> None:
        self._record("remove_flags", name, str(value), sep)

    def append_path(self, name: str, path: object, separator: str = ":") -> None:
        self._record("append_path", name, _normal(path), separator)

    def prepend_path(self, name: str, path: object, separator: str = ":") -> None:
        self._record("prepend_path", name, _normal(path), separator)

    def remove_path(self, name: str, path: object, separator: str = ":") -> None:
        self._record("remove_path", name, _normal(path), separator)

    def remove_first_path(self, name: str, path: object, separator: str = ":") -> None:
        self._record("remove_first_path", name, _normal(path), separator)

    def remove_last_path(self, name: str, path: object, separator: str = ":") -> None:
        self._record("remove_last_path", name, _normal(path), separator)

    def prune_duplicate_paths(self, name: str, separator: str = ":") -> None:
        self._record("prune_duplicate_paths", name, separator=separator)

    def deprioritize_system_paths(self, name: str, separator: str = ":") -> None:
        self._record("deprioritize_system_paths", name, separator=separator)

    def extend(self, other: "EnvironmentModifications") -> None:
        self.env_modifications.extend(other)

    def clear(self) -> None:
        self.env_modifications = []

    def drop(self, *names: str) -> bool:
        """Forgets every change to these variables, and tells whether there was one."""
        before = len(self)
        self.env_modifications = [change for change in self if change.name not in names]
        return len(self) < before

    def group_by_name(self) -> Dict[str, List[Change]]:
        groups: Dict[str, List[Change]] = {}
        for change in self:
            groups.setdefault(change.name, []).append(change)
        return groups

    def is_unset(self, name: str) -> bool:
        changes = self.group_by_name().get(name)
        return changes is not None and changes[-1].kind == "unset"

    def apply_modifications(self, env: Optional[MutableMapping[str, str]] = None) -> None:
        """Makes the changes in `env`, or in this process."""
        for change in self:
            change.execute(os.environ if env is None else env)

    def shell_modifications(
        self, shell: str = "sh", explicit: bool = False, env: Optional[Mapping[str, str]] = None
    ) -> str:
        """Shell code with the same effect on `env`, or on this process's environment."""
        import shlex

        before = os.environ if env is None else env
        after = dict(before)
        self.apply_modifications(after)
        export, unset = {
            "csh": ("setenv {} {};\n", "unsetenv {};\n"),
            "fish": ("set -gx {} {};\n", "set -e {};\n"),
        }.get(shell, ("export {}={};\n", "unset {};\n"))
        return "".join(
            export.format(name, shlex.quote(after[name])) if name in after else unset.format(name)
            for name in sorted(self.group_by_name())
            if explicit or before.get(name) != after.get(name)
        )

    @staticmethod
    def from_environment_diff(
        before: Mapping[str, str], after: Mapping[str, str], clean: bool = False
    ) -> "EnvironmentModifications":
        """The changes that lead from one environment to the other.

        A search path yields only the entries that it gained and lost, so that the result also
        suits an environment that starts differently. `clean` drops repeated entries.
        """
        changes = EnvironmentModifications()
        for name in sorted({*before, *after}):
            old, new = before.get(name), after.get(name)
            if new is None:
                changes.unset(name)
            elif new != old and ("PATH" in name or (old and f":{old}:" in f":{new}:")):
                changes._record_list_difference(name, old or "", new, clean)
            elif new != old:
                changes.set(name, new)
        return changes

    def _record_list_difference(self, name: str, old: str, new: str, clean: bool) -> None:
        had, has = ([item for item in value.split(":") if item] for value in (old, new))
        if clean:
            has = list(dedupe(has))
        for item in had:
            if item not in has:
                self.remove_path(name, item)
        first_kept = next((index for index, item in enumerate(has) if item in had), len(has))
        for item in reversed(has[:first_kept]):
            self.prepend_path(name, item)
        for item in has[first_kept:]:
            if item not in had:
                self.append_path(name, item)

    def _record_additions(self, name: str, value: str) -> bool:
        """Records what a value has around the user's own, if it has that as one item of a list."""
        head, found, tail = value.partition(_OWN_VALUE)
        separators = {head[-1:], tail[:1]} - {""}
        if not found or _OWN_VALUE in tail or len(separators) != 1 or separators - set(":; ,"):
            return False
        (separator,) = separators
        for kind, text in (("prepend_path", head[:-1]), ("append_flags", tail[1:])):
            items = [item for item in text.split(":") if item] if separator == ":" else [text]
            for item in filter(None, reversed(items) if kind == "prepend_path" else items):
                self._record(kind, name, item, separator)
        return True

    @staticmethod
    def from_sourcing_file(
        filename: StrPath, *arguments: str, **options: Any
    ) -> "EnvironmentModifications":
        """The changes that a shell script makes when it is sourced.

        `exclude` lists patterns of variables to ignore, `include` those to keep all the same.
        """
        import re

        if not os.path.isfile(filename):
            raise RuntimeError(f"cannot source {filename}: no such file")
        shell = str(options.get("shell", "bash"))
        ignored = _SHELL_NOISE + list(options.get("exclude", ()))

        def matters(name: str) -> bool:
            return any(re.fullmatch(wanted, name) for wanted in options.get("include", ())) or (
                not any(re.fullmatch(pattern, name) for pattern in ignored)
            )

        def environment_after(script: str, **preset: str) -> Dict[str, str]:
            program = 'script=$1; shift; . "$script" "$@" >&2 && /usr/bin/env -0'
            command = [shell, "-c", program, "sh", script, *map(str, arguments)]
            status, (listing, _) = process.run(
                command, {**os.environ, **preset}, None, str, None, None
            )
            if status != 0:
                raise process.failure(command, status, None)
            pairs = (entry.partition("=") for entry in listing.split("\0") if entry)
            return {name: value for name, _, value in pairs if matters(name)}

        script = os.path.abspath(filename)
        before, after = environment_after(os.devnull), environment_after(script)
        # A variable that is empty here may not be for a user. A second run shows if it is extended.
        fresh = {name: _OWN_VALUE for name in after if not before.get(name) and after[name]}
        additions = EnvironmentModifications()
        with contextlib.suppress(ProcessError):
            for name, value in sorted(environment_after(script, **fresh).items()) if fresh else ():
                if name in fresh and additions._record_additions(name, value):
                    after.pop(name)
                    before.pop(name, None)
        changes = EnvironmentModifications.from_environment_diff(
            before, after, options.get("clean", False)
        )
        changes.extend(additions)
        return changes
