"""Packages that are configured by CMake, and built outside their source tree."""

from typing import Any, Sequence

from spack.package import *

from .makefile import MakeDriven

_GENERATORS = {"make": "Unix Makefiles", "ninja": "Ninja"}
_LANGUAGE_FLAGS = {"C": "cflags", "CXX": "cxxflags", "Fortran": "fflags"}


def define(cmake_var: str, value: Any) -> str:
    """A `-D` argument: booleans become ON and OFF, and lists CMake's lists."""
    if isinstance(value, bool):
        return f"-D{cmake_var}:BOOL={'ON' if value else 'OFF'}"
    items = value if isinstance(value, (list, tuple, FileList)) else [value]
    return f"-D{cmake_var}:STRING={';'.join(map(str, items))}"


def generator(*names: str, default: Optional[str] = None) -> None:
    """A directive: the package can be built only with these of `make` and `ninja`."""
    with when("build_system=cmake"):
        variant("generator", default=default or names[0], values=names, description="Build tool")


class Definitions:
    """Makes CMake's arguments, for a package and for a builder alike."""

    spec: Spec

    define = staticmethod(define)

    def define_from_variant(self, cmake_var: str, variant: Optional[str] = None) -> str:
        """Passes a variant on, by default the variable's namesake. Empty if it is absent."""
        name = variant or cmake_var.lower()
        if not self.spec.package.has_variant(name):
            raise InstallError(f"{self.spec.name} has no variant `{name}`")
        chosen = self.spec.variants.get(name)
        return define(cmake_var, chosen.value) if chosen is not None else ""


class CMakePackage(PackageBase, Definitions):
    build_system("cmake")
    generator("make", "ninja")

    with when("build_system=cmake"):
        variant(
            "build_type",
            default="Release",
            values=("Debug", "MinSizeRel", "Release", "RelWithDebInfo"),
            description="The set of compiler flags that CMake picks",
        )
        variant("ipo", default=False, description="Optimise at link time")
        depends_on("cmake", type="build")
        depends_on("ninja", type="build", when="generator=ninja")

    default_buildsystem = "cmake"
    cmake_flag_args: Sequence[str] = ()

    def flags_to_build_system_args(self, flags: Dict[str, List[str]]) -> None:
        variables = {f"{k}_LINKER_FLAGS": flags["ldflags"] for k in ("EXE", "MODULE", "SHARED")}
        for language, kind in _LANGUAGE_FLAGS.items():
            variables[f"{language}_FLAGS"] = flags[kind] + flags["cppflags"]
            variables[f"{language}_STANDARD_LIBRARIES"] = flags["ldlibs"]
        self.cmake_flag_args = [
            f"-DCMAKE_{name}={' '.join(words)}" for name, words in variables.items() if words
        ]


@register_builder("cmake")
class CMakeBuilder(MakeDriven, Definitions):
    phases = ("cmake", "build", "install")
    package_methods = (*MakeDriven.package_methods, "cmake_args")
    package_attributes = (*MakeDriven.package_attributes, "root_cmakelists_dir", "std_cmake_args")

    @property
    def root_cmakelists_dir(self) -> str:
        """Absolute, or relative to the source."""
        return self.stage.source_path

    @property
    def build_directory(self) -> str:
        return join_path(self.stage.path, "build")

    @property
    def generator(self) -> str:
        return _GENERATORS[self.spec.variants["generator"].value]

    @property
    def std_cmake_args(self) -> List[str]:
        """The arguments that come before the recipe's."""
        settings = {
            "CMAKE_INSTALL_PREFIX": self.prefix,
            "CMAKE_PREFIX_PATH": get_cmake_prefix_path(self.pkg),
            "CMAKE_BUILD_TYPE": self.spec.variants["build_type"].value,
            "CMAKE_INTERPROCEDURAL_OPTIMIZATION": self.spec.satisfies("+ipo"),
            "CMAKE_INSTALL_RPATH": [self.prefix.lib, self.prefix.lib64],
            "CMAKE_INSTALL_RPATH_USE_LINK_PATH": True,
            "CMAKE_VERBOSE_MAKEFILE": True,
        }
        definitions = [define(name, value) for name, value in settings.items()]
        return ["-G", self.generator, *definitions, *self.pkg.cmake_flag_args]

    def cmake_args(self) -> List[str]:
        return []

    def cmake(self, pkg: CMakePackage, spec: Spec, prefix: Prefix) -> None:
        source = join_path(self.stage.source_path, self.root_cmakelists_dir)
        arguments = [*self.std_cmake_args, *filter(None, self.cmake_args()), source]
        with working_dir(self.build_directory, create=True):
            Executable("cmake")(*arguments)

    def run_make(self, *targets: str) -> None:
        with working_dir(self.build_directory):
            getattr(self.pkg.module, self.spec.variants["generator"].value)(*targets)
