"""Spack's own modules as recipes reach them: `spack.util.executable`, `llnl.util.lang`.

Every name beneath them can be imported. One that hstore lacks fails when it is used.
"""

import re
import sys
from types import FrameType
from typing import Any, Callable, List, Mapping, Optional

from hstore import api
from hstore.channel import RECIPE_MARK
from hstore.recipe import names

#: Spack's packages, and the libraries that it bundles.
TOP_LEVEL = frozenset("_vendoring archspec jinja2 llnl macholib ruamel six spack".split())
if sys.version_info >= (3, 12):
    # Python has dropped these, and old recipes import them for one function of one phase.
    TOP_LEVEL |= {"distutils", "imp"}

#: The modules that recipes take public names from. Each offers the whole of `spack.package`.
_API_MODULES = frozenset(
    """
    llnl llnl.util llnl.util.filesystem llnl.util.lang llnl.util.link_tree llnl.util.symlink
    spack spack.build_environment spack.builder spack.compilers.error spack.compilers.libraries
    spack.directives spack.error spack.hooks.sbang spack.install_test spack.mixins
    spack.multimethod spack.operating_systems.linux_distro spack.package spack.package_base
    spack.package_completions spack.package_defs spack.package_test spack.patch
    spack.phase_callbacks spack.pkgkit spack.spec spack.url spack.user_environment spack.util
    spack.util.cpus spack.util.elf spack.util.environment spack.util.executable spack.util.libc
    spack.util.module_cmd spack.util.prefix spack.util.windows_registry spack.variant spack.version
    """.split()
)
#: Those that have held `spack.package`'s names, the build systems of version 1 among them.
PACKAGE_MODULES = ("spack", "spack.package", "spack.package_defs", "spack.pkgkit")

#: Modules that Spack has moved, by pattern, and the one name that we know each by.
_MOVES = (
    (r"^(spack\.vendor|_vendoring)\.", ""),
    (r"^spack\.llnl\b", "llnl"),
    (r"^spack\.util\.(filesystem|lang|link_tree|symlink|tty)\b", r"llnl.util.\1"),
    (r"^six\.moves\.", ""),
)

#: Imports a module of a repository, or of Python itself, by its whole name.
Importer = Callable[[str], Any]


class UnsupportedError(Exception):
    """A recipe has used a part of Spack that hstore does not have."""


class SpackName:
    """A module of Spack, or anything beneath one that hstore lacks."""

    def __init__(self, name: str, import_module: Importer) -> None:
        self.__name__ = name
        self.__import_module = import_module

    def __getattr__(self, member: str) -> Any:
        if member == "__all__":
            public = api.__all__ if self.__name__ in _API_MODULES else []
            return [*public, *_internals().get(self.__name__, ())]
        if member.startswith("__"):
            raise AttributeError(member)
        found = look_up(f"{self.__name__}.{member}", self.__import_module)
        if is_lacking(found) and expects_absence(sys._getframe(1)):
            raise AttributeError(f"hstore does not have {found.__name__}")
        return found

    @property
    def __call__(self) -> Any:
        """`spack.version` was both a module and a directive, and so were `variant` and `patch`."""
        parent, _, member = self.__name__.rpartition(".")
        return getattr(api, member) if parent == "spack" and member in api.__all__ else self._refuse

    def _refuse(self, *_arguments: object, **_options: object) -> Any:
        raise unsupported(self)

    __bool__ = __iter__ = __len__ = __contains__ = __getitem__ = __setitem__ = _refuse
    __str__ = __format__ = __fspath__ = __int__ = __enter__ = __exit__ = _refuse
    __add__ = __radd__ = __or__ = __ror__ = __truediv__ = __instancecheck__ = _refuse
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<{self.__name__}>"


def unsupported(name: SpackName) -> UnsupportedError:
    return UnsupportedError(f"the recipe uses {name.__name__}, which hstore does not have")


def look_up(name: str, import_module: Importer) -> Any:
    """What a dotted name stands for."""
    module, _, member = name.rpartition(".")
    if name in _API_MODULES:
        return SpackName(name, import_module)
    if name == "llnl.util.tty":
        return api.tty
    if module in _API_MODULES and member in api.__all__:
        return getattr(api, member)
    if module in PACKAGE_MODULES and member in names.BUILD_SYSTEMS:
        return getattr(import_module(f"spack.build_systems.{names.BUILD_SYSTEMS[member]}"), member)
    if names.is_repository_module(name):
        return import_module(name)
    for old, new in _MOVES:
        if re.match(old, name):
            return look_up(re.sub(old, new, name), import_module)
    if name.partition(".")[0] not in TOP_LEVEL:
        return _outside_spack(name, import_module)
    return _internals().get(module, {}).get(member, SpackName(name, import_module))


def _outside_spack(name: str, import_module: Importer) -> Any:
    """A module that `six.moves` or `spack.vendor` leads to, if Python itself has it."""
    try:
        return import_module(name)
    except ModuleNotFoundError:
        return SpackName(name, import_module)


def is_lacking(value: object) -> bool:
    """Whether it is a name under which hstore has nothing at all."""
    if not isinstance(value, SpackName) or value.__name__ in _API_MODULES:
        return False
    known: List[str] = [*_API_MODULES, *_internals()]
    return not any(f"{module}.".startswith(f"{value.__name__}.") for module in known)


def _internals() -> Mapping[str, Mapping[str, object]]:
    from hstore.api.internals import MODULES

    return MODULES


def expects_absence(frame: Optional[FrameType]) -> bool:
    """Whether a recipe's running line is in `try` or `hasattr`, to suit several versions of Spack.

    It then has another way, and must be told that this one is closed.
    """
    import ast

    module = frame and frame.f_globals.get(RECIPE_MARK)
    if frame is None or not module or frame.f_code.co_filename != module.path:
        return False
    guarded: List[ast.AST] = []
    for node in ast.walk(ast.parse(module.source)):
        if isinstance(node, ast.Try):
            caught = " ".join(ast.dump(h.type) if h.type else "'Exception'" for h in node.handlers)
            if re.search("'(Exception|(Import|ModuleNotFound|Attribute)Error)'", caught):
                guarded += node.body
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            if (node.func.id, len(node.args)) in (("hasattr", 2), ("getattr", 3)):
                guarded.append(node)
    lines = {getattr(inner, "lineno", None) for node in guarded for inner in ast.walk(node)}
    return frame.f_lineno in lines
