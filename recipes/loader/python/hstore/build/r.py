"""What R's packages, and its recipe, take for granted.

The packages link R's BLAS and Fortran libraries without declaring them. The recipe takes every R
for one that it built: it looks for R in `rlib`, and for a file there that names the wrappers.
"""

import glob
import os
import re
from typing import Dict, Iterable, Iterator, List

from hstore.build.dependencies import direct
from hstore.spec import ConcreteSpec
from hstore.tools import EnvironmentModifications, force_symlink, mkdirp

#: A line of R's `Makeconf` that names a compiler, such as `CXX17 = g++ -std=gnu++17`.
_COMPILER = re.compile(r"^((CC|CXX|FC|F77)\d*) *= *(?:ccache +)?[^\s$]+(.*)$", re.MULTILINE)


def offered_libraries(extension: ConcreteSpec) -> List[ConcreteSpec]:
    """The packages behind `BLAS_LIBS`, `LAPACK_LIBS` and `FLIBS` of the R that is extended."""
    interpreters = [spec for spec in direct(extension, "run") if spec.name == "r"]
    return [
        edge.spec
        for spec in interpreters
        if extension.package.extends(spec)
        for edge in spec.edges_to_dependencies()
        if edge.spec.name == "gcc-runtime" or {"blas", "lapack"} & set(edge.virtuals)
    ]


def link_fortran_libraries(offered: List[ConcreteSpec], folder: str) -> List[str]:
    """Makes `-lgfortran` work without gfortran. Returns `folder` if the linker must search it."""
    libraries = [
        path
        for spec in offered
        for name in ("gfortran", "quadmath")
        if spec.name == "gcc-runtime"
        for path in glob.glob(os.path.join(glob.escape(spec.prefix.lib), f"lib{name}.so.*"))
    ]
    for path in libraries:
        mkdirp(folder)
        force_symlink(path, os.path.join(folder, os.path.basename(path).split(".")[0] + ".so"))
    return [folder] if libraries else []


def drop_assumed_layout(env: EnvironmentModifications, specs: Iterable[ConcreteSpec]) -> None:
    """Forgets the changes that name a folder which an external R among `specs` does not have."""
    for spec in _with_another_layout(specs):
        env.env_modifications = [c for c in env if not c.value.startswith(spec.prefix.rlib + "/")]


def route_compilers(specs: Iterable[ConcreteSpec], wrappers: Dict[str, str], folder: str) -> None:
    """Has such an R compile with `wrappers`, which are by role, and keep its own flags."""
    for spec in _with_another_layout(specs):
        for settings in glob.glob(os.path.join(glob.escape(spec.prefix), "lib*/R/etc/Makeconf")):
            with open(settings, errors="replace") as file:
                compilers = _COMPILER.findall(file.read())
            os.environ["R_MAKEVARS_SITE"] = os.path.join(folder, "Makevars.site")
            with open(os.environ["R_MAKEVARS_SITE"], "w") as file:
                for name, kind, flags in compilers:
                    if kind.lower() in wrappers:
                        print(f"{name} = {wrappers[kind.lower()]}{flags}", file=file)


def _with_another_layout(specs: Iterable[ConcreteSpec]) -> Iterator[ConcreteSpec]:
    for spec in specs:
        if spec.name == "r" and spec.external and not os.path.isdir(spec.prefix.rlib):
            yield spec
