"""What a recipe may ask about the compilers of a node."""

import os
import re
from typing import Any, Dict, List, Optional

from hstore.channel import with_hint
from hstore.spec import ConcreteSpec
from hstore.spec.machine import Target
from hstore.tools import CompilerError, Executable, dedupe, is_system_path

#: Each language, and the attribute of a compiler's package that names its program.
LANGUAGES = {"c": "cc", "cxx": "cxx", "fortran": "fortran"}

#: The language behind each prefix of the facade's attributes.
_TOOLS = {"cc": "c", "cxx": "cxx", "f77": "fortran", "fc": "fortran"}

#: For each language, the name and text of a program that does nothing.
_EMPTY_PROGRAMS = {
    "c": ("main.c", "int main(void) { return 0; }\n"),
    "cxx": ("main.cc", "int main() { return 0; }\n"),
    "fortran": ("main.f90", "end\n"),
}

#: What every gcc links, and a program finds in the system or in gcc-runtime.
_SYSTEM_LIBRARIES = {"c", "m", "dl", "rt", "pthread", "gcc_s", "stdc++", "gfortran", "quadmath"}


def compilers_of(spec: ConcreteSpec) -> Dict[str, Any]:
    """The spec of the compiler for each language that a node declares."""
    edges = spec.edges_to_dependencies()
    return {name: edge.spec for name in LANGUAGES for edge in edges if name in edge.virtuals}


def compiler_spec(node: ConcreteSpec) -> Any:
    """The compiler of the first language that a node declares, or None."""
    return next(iter(compilers_of(node).values()), None)


def program(compiler: ConcreteSpec, language: str) -> Optional[str]:
    """The real compiler's path, not the wrapper's."""
    declared = compiler.extra_attributes.get("compilers", {}).get(language)
    path = declared or getattr(compiler.package, LANGUAGES[language], None)
    return str(path) if path else None


def microarchitecture_flags(spec: ConcreteSpec, language: str) -> str:
    """The flags, such as `-march`, that make a language's compiler build for the node's target."""
    compiler = compilers_of(spec).get(language)
    if compiler is None:
        raise CompilerError(f'{spec.name} does not have `depends_on("{language}")`')
    return microarchitecture_flags_from_target(spec.target, compiler)


def microarchitecture_flags_from_target(target: Target, compiler: ConcreteSpec) -> str:
    name = getattr(compiler.package, "archspec_name", lambda: compiler.name)()
    return target.optimization_flags(name, str(compiler.version)) or ""


class CompilerFacade:
    """`self.compiler`: the node's compilers, seen as one."""

    def __init__(self, spec: ConcreteSpec) -> None:
        self._compilers = compilers_of(spec)
        if not self._compilers:
            raise with_hint(
                AttributeError(f"{spec.name} has no compiler"),
                'add `depends_on("c", type="build")` to its recipe',
            )
        self.spec = next(iter(self._compilers.values()))

    def __getattr__(self, name: str) -> Any:
        if name in _TOOLS:
            compiler = self._compilers.get(_TOOLS[name])
            return program(compiler, _TOOLS[name]) if compiler else None
        standard = re.fullmatch(r"(c|cxx)(\d\d)_flag", name)
        if standard:
            language, year = standard.groups()
            return self._package(language).standard_flag(language=language, standard=year)
        tool, _, member = name.partition("_")
        if tool in _TOOLS and member in ("pic_flag", "rpath_arg"):
            return getattr(self._package(_TOOLS[tool]), member)
        return getattr(self._package("cxx" if name == "stdcxx_libs" else "c"), name)

    def _package(self, language: str) -> Any:
        return self._compilers.get(language, self.spec).package

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def extra_rpaths(self) -> List[str]:
        attributes = (compiler.extra_attributes for compiler in self._compilers.values())
        return list(dedupe(path for extra in attributes for path in extra.get("extra_rpaths", ())))

    def implicit_rpaths(self) -> List[str]:
        compilers = dedupe(self._compilers.values())
        found = (CompilerPropertyDetector(compiler).implicit_rpaths() for compiler in compilers)
        return list(dedupe(path for paths in found for path in paths))


class CompilerPropertyDetector:
    """Learns what a compiler does unasked, by watching it link a program."""

    def __init__(self, compiler_spec: ConcreteSpec) -> None:
        self.spec = compiler_spec

    def compiler_verbose_output(self) -> str:
        import tempfile

        language = next((it for it in _EMPTY_PROGRAMS if program(self.spec, it)), None)
        if language is None:
            return ""
        name, text = _EMPTY_PROGRAMS[language]
        verbose = getattr(self.spec.package, "verbose_flags", "-v").split()
        with tempfile.TemporaryDirectory() as scratch:
            source = os.path.join(scratch, name)
            with open(source, "w") as file:
                file.write(text)
            arguments = [*verbose, source, "-o", os.path.join(scratch, "main")]
            compiler = Executable(str(program(self.spec, language)))
            return compiler(*arguments, output=str, error=str, fail_on_error=False)

    def implicit_rpaths(self) -> List[str]:
        """The directories of the libraries that it links unasked, and does not record.

        They are those that its recipe names. A vendor's wrapper adds more, from its modules.
        """
        import glob

        # gcc's own come from the gcc-runtime node, which spares most builds a trial link.
        named = getattr(self.spec.package, "implicit_rpath_libs", ())
        patterns = [] if self.spec.name == "gcc" else [f"{name}*.so*" for name in named]
        is_vendors = bool(self.spec.extra_attributes.get("environment"))
        output = self.compiler_verbose_output() if patterns or is_vendors else ""
        if is_vendors:
            linked = set(re.findall(r'[\s"]-l([\w+.-]+)', output)) - _SYSTEM_LIBRARIES
            patterns += [f"lib{name}.so" for name in linked]
        searched = dedupe(map(os.path.normpath, re.findall(r'[\s"]-L\s*(/[^\s"]+)', output)))
        return [
            directory
            for directory in searched
            if not is_default_directory(directory)
            and any(glob.glob(f"{glob.escape(directory)}/{pattern}") for pattern in patterns)
        ]


def is_default_directory(path: str) -> bool:
    """Whether compilers and the loader search it unasked; on Debian also `/usr/lib/TRIPLET`."""
    parent, name = os.path.split(os.path.normpath(path))
    return is_system_path(path) or ("-linux-" in name and is_system_path(parent))
