"""An R that the host supplies.

R's recipe takes every R for one that it built: it looks for R in `rlib`, and for a file there
that sends the compilers through the wrapper.
"""

import glob
import os
import re
from typing import Dict, Iterable, Iterator

from hstore.spec import ConcreteSpec
from hstore.tools import EnvironmentModifications

#: A line of R's `Makeconf` that names a compiler, such as `CXX17 = g++ -std=gnu++17`.
_COMPILER = re.compile(r"^((CC|CXX|FC|F77)\d*) *= *(?:ccache +)?[^\s$]+(.*)$", re.MULTILINE)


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
