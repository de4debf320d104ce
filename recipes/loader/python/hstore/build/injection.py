"""The global names that a recipe uses without importing them, such as `make` and `prefix`."""

import os
from typing import Any, List, Optional, Sequence

from hstore.recipe.modules import modules_of
from hstore.tools import Executable, MakeExecutable, determine_number_of_jobs, force_symlink


class ModuleChangePropagator:
    """The `module` of `setup_dependent_package`: what is set on it reaches inherited code too."""

    _modules: List[Any]

    def __init__(self, package: Any) -> None:
        vars(self)["_modules"] = modules_of(package)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._modules[0], name)

    def __setattr__(self, name: str, value: Any) -> None:
        for module in self._modules:
            setattr(module, name, value)

    def propagate_changes_to_mro(self) -> None:
        """Each change has already reached every module."""


def set_standard_globals(package: Any) -> None:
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
    if getattr(package, "api", None) == 1:
        _set_early_globals(module, package)


def _set_early_globals(module: ModuleChangePropagator, package: Any) -> None:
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
    version: Any = None,
    compat_version: Any = None,
    compiler: Optional[Executable] = None,
    compiler_output: Any = None,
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
