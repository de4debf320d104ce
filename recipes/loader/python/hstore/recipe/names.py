"""How packages, folders, classes and modules are named, today and in older recipes."""

import keyword
import re

LOOSE = "loose"

#: Where version 1 of the API has recipes and build systems.
V1_FOLDERS = ("spack.pkg", "spack.build_systems")

_BUILD_SYSTEMS = {
    "aspell_dict": "AspellDictPackage",
    "autotools": "AutotoolsPackage",
    "bundle": "BundlePackage",
    "cached_cmake": "CachedCMakePackage cmake_cache_filepath cmake_cache_option cmake_cache_path "
    "cmake_cache_string",
    "cargo": "CargoPackage",
    "cmake": "CMakePackage generator",
    "compiler": "CompilerPackage",
    "cuda": "CudaPackage",
    "gnu": "GNUMirrorPackage",
    "go": "GoPackage",
    "lua": "LuaPackage",
    "makefile": "MakefilePackage",
    "maven": "MavenPackage",
    "meson": "MesonPackage",
    "msbuild": "MSBuildPackage",
    "nmake": "NMakePackage",
    "octave": "OctavePackage",
    "oneapi": "INTEL_MATH_LIBRARIES IntelOneApiLibraryPackage IntelOneApiLibraryPackageWithSdk "
    "IntelOneApiPackage IntelOneApiStaticLibraryList",
    "perl": "PerlPackage",
    "python": "PythonExtension PythonPackage",
    "qmake": "QMakePackage",
    "r": "RPackage",
    "racket": "RacketPackage",
    "rocm": "ROCmPackage",
    "ruby": "RubyPackage",
    "scons": "SConsPackage",
    "sip": "SIPPackage",
    "sourceforge": "SourceforgePackage",
    "sourceware": "SourcewarePackage",
    "waf": "WafPackage",
    "xorg": "XorgPackage",
}
#: The names that version 1 of the API has beyond version 2, and the build system of each.
BUILD_SYSTEMS = {name: module for module, names in _BUILD_SYSTEMS.items() for name in names.split()}


#: Build systems that Spack has dropped.
RETIRED_BUILD_SYSTEMS = ("IntelPackage",)


def is_repository_module(module: str) -> bool:
    """Whether a dotted name leads into the recipe repositories."""
    name = module + "."
    is_retired = name.startswith("spack.build_systems.intel.")
    return name.startswith(("spack_repo.", "spack.pkg.", "spack.build_systems.")) and not is_retired


def modernise(module: str) -> str:
    """Puts an old module's name under `spack_repo`."""
    if module.startswith("spack.build_systems."):
        return "spack_repo.builtin" + module[len("spack") :]
    if module.startswith("spack.pkg."):
        return "spack_repo" + module[len("spack.pkg") :]
    return module


def folder_of(package: str) -> str:
    """`py-numpy` is in `py_numpy`, and `3dtk` in `_3dtk`."""
    folder = package.replace("-", "_")
    return "_" + folder if folder[:1].isdigit() or keyword.iskeyword(folder) else folder


def package_of(folder: str) -> str:
    """The inverse of `folder_of`. Version 1 imported `3dtk` as `num3dtk`."""
    return re.sub(r"^(_|num(?=\d))", "", folder).replace("_", "-")


def class_of(package: str) -> str:
    """`py-numpy` has the class `PyNumpy`, and `3dtk` has `_3dtk`."""
    name = "".join(word.capitalize() for word in re.split("[-_]+", package))
    return "_" + name if name[:1].isdigit() or keyword.iskeyword(name) else name


def package_of_class(name: str) -> str:
    """The inverse of `class_of`, as far as it has one."""
    return re.sub(r"(?<=.)(?=[A-Z])", "-", name.lstrip("_")).replace("_", "").lower()
