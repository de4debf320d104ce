"""A recipe's phases in a tree of the user's own, which outlives each run."""

import os
import shlex
from typing import Any, Dict, List, Sequence

from hstore.build import phases
from hstore.build.builders import create_builder
from hstore.build.package import ConcretePackage
from hstore.channel import with_hint
from hstore.tools import InstallError

#: The build tool repeats these by itself when their inputs change.
_CONFIGURING = ("cmake", "configure", "meson")


def show_headers_to_editors(is_cmake: bool) -> None:
    """Puts the folders that the wrapper would add on the command lines that editors read."""
    folders = filter(None, os.environ.get("SPACK_INCLUDE_DIRS", "").split(":"))
    flags = [shlex.quote(f"-I{folder}") for folder in folders]
    # CMake ignores CPPFLAGS, and CFLAGS would take the place of a configure script's `-O2`.
    for name in ("CFLAGS", "CXXFLAGS", "FFLAGS") if is_cmake else ("CPPFLAGS",):
        if flags:
            os.environ[name] = " ".join([*os.environ.get(name, "").split(), *flags])
    os.environ["CMAKE_EXPORT_COMPILE_COMMANDS"] = "ON"


def run(package: ConcretePackage, named: List[str], patches: Sequence[Dict[str, Any]]) -> str:
    """Runs the named phases, or else all but a configuration that has been done.

    Returns the build directory.
    """
    builder = create_builder(package)
    known = ["patch", *builder.phases]
    for phase in named:
        if phase not in known:
            error = InstallError(f"{package.name} has no phase `{phase}`")
            raise with_hint(error, f"its phases are {', '.join(known)}")
    if "patch" in named:
        phases.prepare_source(package, patches)
    os.chdir(package.stage.source_path)
    directory = os.path.abspath(getattr(builder, "build_directory", "."))
    for phase in builder.phases:
        # The folder may be the source, which builds with other arguments share.
        done = os.path.join(directory, f".hstore-{phase}")
        if phase not in _CONFIGURING:
            if not named or phase in named:
                phases.run(phase, package)
        elif phase in named or not named and _read(done) != _configuration(package):
            if os.path.exists(done):
                os.remove(done)
            phases.run(phase, package)
            if os.path.isdir(directory):
                with open(done, "w", encoding="utf-8") as file:
                    file.write(_configuration(package))
    return directory


def _configuration(package: ConcretePackage) -> str:
    return f"{package.spec.dag_hash()} {package.prefix}"


def _read(path: str) -> str:
    if not os.path.exists(path):
        return ""
    with open(path, encoding="utf-8") as file:
        return file.read()
