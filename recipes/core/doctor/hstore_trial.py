from spack.package import *
from spack_repo.core.build_systems.generic import Package

C_LIBRARY = """
#include <stdio.h>
void greet(void) { puts("hello"); }
"""

CXX_LIBRARY = """
#include <stdexcept>
void greet() { throw std::runtime_error("hello"); }
"""

CXX_PROGRAM = """
#include <iostream>
#include <stdexcept>
void greet();
int main() {
    try { greet(); } catch (const std::exception &caught) { std::cout << caught.what() << "\\n"; }
}
"""

FORTRAN_LIBRARY = """
subroutine greet
  print '(a)', 'hello'
end subroutine
"""

#: For each language: its compiler's variable, its files' ending, a library, and a program.
SOURCES = {
    "c": ("CC", "c", C_LIBRARY, "void greet(void);\nint main(void) { greet(); return 0; }\n"),
    "cxx": ("CXX", "cpp", CXX_LIBRARY, CXX_PROGRAM),
    "fortran": ("FC", "f90", FORTRAN_LIBRARY, "call greet\nend\n"),
}


class HstoreTrial(Package):
    """What `hstore doctor --report` builds: a program that greets through a library of its own."""

    has_code = False

    version("1")

    variant("language", default="c", values=tuple(SOURCES), description="What it is written in")

    depends_on("c", type="build", when="language=c")
    depends_on("cxx", type="build", when="language=cxx")
    depends_on("fortran", type="build", when="language=fortran")

    def install(self, spec: Spec, prefix: Prefix) -> None:
        language = spec.variants["language"].value
        variable, ending, library, program = SOURCES[language]
        for name, text in [("greet", library), ("main", program)]:
            with open(f"{name}.{ending}", "w") as file:
                file.write(text)
        mkdirp(prefix.bin, prefix.lib)
        compiler = Executable(env[variable])
        pic = getattr(spec[language].package, "pic_flag", "-fPIC")
        compiler("-shared", pic, f"greet.{ending}", "-o", join_path(prefix.lib, "libgreet.so"))
        compiler(f"main.{ending}", f"-L{prefix.lib}", "-lgreet", "-o", prefix.bin.greet)
