"""Packages that provide `c`, `cxx` or `fortran`: how to recognise them, and how to drive them."""

import os
import re
from typing import Any, Sequence, Tuple, Union

from spack.package import *


class CompilerPackage(PackageBase):
    tags: Sequence[str] = ["compiler"]

    compiler_languages: Sequence[str] = ("c", "cxx", "fortran")
    #: The usual names of each language's program, the best first.
    c_names: Sequence[str] = ()
    cxx_names: Sequence[str] = ()
    fortran_names: Sequence[str] = ()
    #: Patterns for what may stand around such a name, as in `gcc-12`.
    compiler_prefixes: Sequence[str] = ()
    compiler_suffixes: Sequence[str] = (r"-\d+(?:\.\d+)*",)
    #: One argument that prints the version, or several to try in turn.
    compiler_version_argument: Union[str, Sequence[str]] = "--version"
    compiler_version_regex = r"(\d+(?:\.\d+)+)"
    #: The name by which builds call each language's wrapper, if not the program's own.
    compiler_wrapper_link_paths: Dict[str, str] = {}

    linker_arg = "-Wl,"
    rpath_arg = "-Wl,-rpath,"
    openmp_flag = "-fopenmp"
    pic_flag = "-fPIC"
    verbose_flags = "-v"
    debug_flags: Sequence[str] = ("-g",)
    opt_flags: Sequence[str] = ("-O", "-O0", "-O1", "-O2", "-O3", "-Os")
    stdcxx_libs: Sequence[str] = ("-lstdc++",)
    #: Run-time libraries that it links from directories of its own.
    implicit_rpath_libs: Sequence[str] = ()

    @classmethod
    def _pattern(cls, language: str) -> str:
        names = map(re.escape, getattr(cls, f"{language}_names"))
        parts = (cls.compiler_prefixes, names, cls.compiler_suffixes)
        return "^(?:{})?(?:{})(?:{})?$".format(*map("|".join, parts))

    @classproperty
    def executables(cls) -> List[str]:
        named = (each for each in cls.compiler_languages if getattr(cls, f"{each}_names"))
        return [cls._pattern(language) for language in named]

    @classmethod
    def determine_version(cls, exe: str) -> Optional[str]:
        arguments = cls.compiler_version_argument
        for argument in [arguments] if isinstance(arguments, str) else arguments:
            output = Executable(exe)(argument, output=str, error=str, fail_on_error=False)
            found = re.search(cls.compiler_version_regex, output)
            if found:
                return ".".join(found.groups())
        return None

    @classmethod
    def determine_compiler_paths(cls, exes: Sequence[str]) -> Dict[str, str]:
        """For each language, the program with the plainest name."""
        longest_first = sorted(map(str, exes), key=len, reverse=True)
        return {
            language: path
            for language in cls.compiler_languages
            for path in longest_first
            if re.match(cls._pattern(language), os.path.basename(path))
        }

    @classmethod
    def determine_variants(cls, exes: Sequence[str], version: str) -> Tuple[str, Dict[str, Any]]:
        return "", {"compilers": cls.determine_compiler_paths(exes)}

    def archspec_name(self) -> str:
        """Its name in the tables of which flags select which processor."""
        return self.spec.name

    def standard_flag(self, *, language: str, standard: str) -> str:
        """The flag for a language standard, given as the last two digits of its year."""
        return self._standard_flag(language=language, standard=standard)

    def _standard_flag(self, *, language: str, standard: str) -> str:
        dialect = {"c": "c", "cxx": "c++", "fortran": "f"}[language]
        return f"-std={dialect}{standard}"

    def _program(self, language: str) -> Optional[str]:
        if self.spec.external:
            return self.spec.extra_attributes.get("compilers", {}).get(language)
        return which_string(*getattr(self, f"{language}_names"), path=self.prefix.bin)

    @property
    def cc(self) -> Optional[str]:
        return self._program("c")

    @property
    def cxx(self) -> Optional[str]:
        return self._program("cxx")

    @property
    def fortran(self) -> Optional[str]:
        return self._program("fortran")
