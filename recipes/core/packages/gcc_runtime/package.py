import os
import re

from spack.package import *
from spack_repo.core.build_systems.generic import Package

#: By language, the libraries that gcc may link unasked or for a mere option such as `-fopenmp`.
LIBRARIES = {
    "c": ["gcc_s", "atomic", "gomp", "quadmath"],
    "cxx": ["stdc++"],
    "fortran": ["gfortran"],
}


class GccRuntime(Package):
    """A copy of gcc's run-time libraries, so that programs run where that gcc is absent."""

    homepage = "https://gcc.gnu.org"
    has_code = False
    tags = ["runtime"]

    license("GPL-3.0-or-later WITH GCC-exception-3.1")

    variant(
        "languages",
        default="c",
        values=tuple(LIBRARIES),
        multi=True,
        description="The languages whose libraries are copied",
    )

    libs = LibraryList([])
    headers = HeaderList([])
    # Some distributions' libgfortran reads compressed debug information for its backtraces.
    unresolved_libraries = ["libz.so.*"]

    def install(self, spec, prefix):
        mkdirp(prefix.lib)
        directories = self.search_directories()
        for language in dedupe(["c", *spec.variants["languages"].values]):
            for name in LIBRARIES[language]:
                library = self.locate(name, directories)
                if library:
                    install(library, prefix.lib)

    def search_directories(self):
        gcc = self["gcc"]
        driver = which(*filter(None, [gcc.cc, gcc.cxx, gcc.fortran]), required=True)
        listing = driver("-print-search-dirs", output=str)
        found = re.search(r"^libraries: =?(.*)", listing, re.MULTILINE).group(1).split(":")
        return list(dedupe(map(os.path.realpath, found)))

    def locate(self, name, directories):
        """The library under the name that the loader will ask for, such as `libgomp.so.1`."""
        # The link that gcc follows tells the major version; but for gcc_s it is a linker script.
        links = map(os.path.realpath, find(directories, f"lib{name}.so", recursive=False))
        linked = re.findall(r"^.*\.so\.\d+", "\n".join(links), re.MULTILINE)
        others = find(directories, f"lib{name}.so.[0-9]", recursive=False)
        return next(filter(os.path.exists, linked + others), None)
