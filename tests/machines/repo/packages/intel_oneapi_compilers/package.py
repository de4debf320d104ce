from spack.package import *
from spack_repo.core.build_systems.compiler import CompilerPackage
from spack_repo.core.build_systems.generic import Package


class IntelOneapiCompilers(Package, CompilerPackage):
    """Intel's Fortran compiler, as the host has installed it."""

    has_code = False

    provides("fortran")

    fortran_names = ("ifx",)
    compiler_version_regex = r"\(IFX\) (\d+(?:\.\d+)+)"
    implicit_rpath_libs = ("libifcore", "libimf")
