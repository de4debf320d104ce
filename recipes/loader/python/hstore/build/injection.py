"""The global names that a recipe uses without importing them, such as `make` and `prefix`."""

import os
from typing import Optional, Sequence, Union

from hstore.build.package import ConcretePackage
from hstore.recipe.modules import ModuleChangePropagator
from hstore.tools import Executable, MakeExecutable, determine_number_of_jobs, force_symlink
from hstore.tools.process import Stream
from hstore.version import Version


def set_standard_globals(package: ConcretePackage) -> None:
    """The names that every recipe has. Dependencies may then replace them."""
    module = ModuleChangePropagator(package)
    jobs = determine_number_of_jobs(parallel=package.parallel)
    module.prefix = package.prefix
    module.make_jobs = jobs
    module.dso_suffix = "so"
    module.configure = Executable("./configure")
    module.make = MakeExecutable("make", jobs=jobs)
    module.gmake = MakeExecutable("make", jobs=jobs)
    module.ninja = MakeExecutable("ninja", jobs=jobs)
    module.static_to_shared_library = _static_to_shared_library
    if package.api == 1:
        _set_v1_globals(module, package)


def _set_v1_globals(module: ModuleChangePropagator, package: ConcretePackage) -> None:
    """Before dependencies brought their own commands, recipes took these for granted."""
    for tool in ("autoreconf", "cmake", "ctest", "meson"):
        setattr(module, tool, Executable(tool))
    module.std_cmake_args = [
        f"-DCMAKE_INSTALL_PREFIX={package.prefix}",
        f"-DCMAKE_INSTALL_RPATH={';'.join(package.rpath)}",
        "-DCMAKE_BUILD_TYPE=Release",
    ]


def _static_to_shared_library(
    static_lib: str,
    shared_lib: Optional[str] = None,
    *,
    arguments: Sequence[str] = (),
    version: Union[None, str, Version] = None,
    compat_version: Union[None, str, Version] = None,
    compiler: Optional[Executable] = None,
    compiler_output: Stream = None,
) -> None:
    """Links a whole archive into a shared library, with the usual links to a versioned one."""
    plain = shared_lib or os.path.splitext(static_lib)[0] + ".so"
    interface = compat_version or version
    soname = f"{plain}.{interface}" if interface else plain
    real = f"{plain}.{version}" if version else soname
    (compiler or Executable("cc"))(
        "-shared",
        f"-Wl,-soname,{os.path.basename(soname)}",
        "-Wl,--whole-archive",
        static_lib,
        "-Wl,--no-whole-archive",
        *arguments,
        "-o",
        real,
        output=compiler_output,
    )
    for link in {plain, soname} - {real}:
        force_symlink(os.path.basename(real), link)
