"""`spec["zlib"].libs` and the like: the recipe's answer, or else a search of the prefix."""

import os
from typing import Any, List, Optional

from hstore.spec import ConcreteSpec
from hstore.tools import (
    HeaderList,
    LibraryList,
    NoHeadersError,
    NoLibrariesError,
    find_all_headers,
    find_libraries,
)

#: The packages whose files have been asked for, although they are not installed.
not_installed: List[str] = []


def attribute(spec: ConcreteSpec, name: str, virtual: Optional[str] = None) -> Any:
    """`libs`, `headers`, `command` or `home`. A provider may answer by virtual, as `blas_libs`."""
    if name == "command" and spec.name == "python":
        spec = _virtual_environment(spec) or spec
    if name != "home" and not os.path.exists(spec.prefix):
        not_installed.append(spec.name)
    answer = declared(spec, name, virtual)
    if answer is not None:
        return answer
    search = {"libs": _libraries, "headers": _headers}.get(name)
    # With nothing to fall back on, the recipe's own error says the most.
    return search(spec) if search else getattr(spec.package, name)


def declared(spec: ConcreteSpec, name: str, virtual: Optional[str] = None) -> Any:
    """The recipe's own answer, or None."""
    package = spec.package
    for member in ([f"{virtual.replace('-', '_')}_{name}"] if virtual else []) + [name]:
        # As in Spack, a property that raises AttributeError counts as absent: glx relies on it.
        answer = getattr(package, member, None)
        if answer is not None:
            return answer
    return None


def _virtual_environment(python: ConcreteSpec) -> Any:
    """The python-venv of the package that is being built, if that extends Python.

    Its interpreter installs into the standard folders, which a distribution's own does not.
    """
    for environment in python.dependents("python-venv"):
        if any(not extension.dependents() for extension in environment.dependents()):
            return environment
    return None


def _libraries(spec: ConcreteSpec) -> LibraryList:
    name = spec.name.replace("-", "?")
    name = name if name.startswith("lib") else f"lib{name}"
    variant = spec.variants.get("shared")
    kinds = [variant.value] if variant and isinstance(variant.value, bool) else [True, False]
    for shared in kinds:
        found = find_libraries(name, spec.package.home, shared, recursive=True)
        if found:
            return found
    raise NoLibrariesError(spec.name, spec.package.home)


def _headers(spec: ConcreteSpec) -> HeaderList:
    include = spec.package.home.include
    found = find_all_headers(include)
    if not found:
        raise NoHeadersError(f"found no header of {spec.name} under {include}")
    return found
