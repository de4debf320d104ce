from spack.package import *
from spack_repo.core.build_systems.compiler import CompilerPackage
from spack_repo.core.build_systems.generic import Package


class Llvm(Package, CompilerPackage):
    """Clang and Flang, as the host has installed them."""

    homepage = "https://llvm.org"
    has_code = False

    license("Apache-2.0 WITH LLVM-exception")

    variant("clang", default=True, description="Has the C and C++ front end")
    variant("flang", default=False, description="Has the Fortran front end")

    provides("c", "cxx", when="+clang")
    provides("fortran", when="+flang")

    c_names = ("clang",)
    cxx_names = ("clang++",)
    fortran_names = ("flang", "flang-new")
    compiler_version_regex = r"[cf]lang(?:-new)? version (\d+(?:\.\d+)+)"
    compiler_wrapper_link_paths = {"c": "clang", "cxx": "clang++", "fortran": "flang"}
    implicit_rpath_libs = ("libomp", "libc++")

    @classmethod
    def determine_variants(cls, exes, version):
        programs = cls.determine_compiler_paths(exes)
        front_ends = {"clang": "c" in programs, "flang": "fortran" in programs}
        variants = "".join(("+" if found else "~") + name for name, found in front_ends.items())
        return variants, {"compilers": programs}

    def archspec_name(self):
        return "clang"
