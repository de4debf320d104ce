from spack.package import *
from spack_repo.core.build_systems.compiler import CompilerPackage
from spack_repo.core.build_systems.generic import Package


class Gcc(Package, CompilerPackage):
    """The GNU compilers for C, C++ and Fortran, as the host has installed them."""

    homepage = "https://gcc.gnu.org"
    has_code = False

    license("GPL-3.0-or-later")

    variant(
        "languages",
        default="c,c++,fortran",
        values=("c", "c++", "fortran"),
        multi=True,
        description="The front ends that are installed",
    )

    provides("c", when="languages=c")
    provides("cxx", when="languages=c++")
    provides("fortran", when="languages=fortran")

    c_names = ("gcc",)
    cxx_names = ("g++",)
    fortran_names = ("gfortran",)
    compiler_prefixes = (r"\w+-conda-linux-gnu-",)
    compiler_version_argument = ("-dumpfullversion", "-dumpversion")
    compiler_version_regex = r"^(\d+(?:\.\d+)*)\s*$"
    compiler_wrapper_link_paths = {"c": "gcc", "cxx": "g++", "fortran": "gfortran"}

    @classmethod
    def determine_variants(cls, exes, version):
        programs = cls.determine_compiler_paths(exes)
        languages = ",".join(programs).replace("cxx", "c++")
        return f"languages:={languages}", {"compilers": programs}
