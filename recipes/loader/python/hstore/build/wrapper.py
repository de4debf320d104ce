"""Tells the compiler wrapper what to add to each command.

The wrapper is hstore's own binary. Its variables have Spack's names, because recipes change them.
"""

import os
from typing import Any, Dict, Iterable, List, Optional, Tuple

from hstore.build import compilers, query, r, runtime
from hstore.build.callbacks import run_after
from hstore.build.dependencies import closure, direct, externals_last, linked
from hstore.spec import ConcreteSpec
from hstore.tools import (
    EnvironmentModifications,
    InstallError,
    NoHeadersError,
    NoLibrariesError,
    dedupe,
    filter_file,
    find,
    force_symlink,
    is_system_path,
)

FLAG_KINDS = ("cflags", "cxxflags", "fflags", "ldflags", "ldlibs", "cppflags")

#: Debian's Perl and Python compile their extensions with this in front of `gcc` and `g++`.
_TRIPLET = f"{os.uname().machine}-linux-gnu"

#: Each role of the wrapper: its language, and the common names that a build may call it by.
_ROLES = {
    "cc": ("c", ("cc", "c89", "c99", "gcc", f"{_TRIPLET}-gcc")),
    "cxx": ("cxx", ("c++", "g++", f"{_TRIPLET}-g++")),
    "f77": ("fortran", ("f77",)),
    "fc": ("fortran", ("f90", "f95", "gfortran")),
}
_LINKERS = ("ld", "ld.gold", "ld.lld")

#: The patterns of the flags that each value of `keep_werror` spares.
_KEPT_WERROR = {"all": "-Werror*", "specific": "-Werror=*|-Werror-*"}


class Wrappers:
    """The links through which one node's build reaches its compilers."""

    #: The folder that the job has prepared, with one program for each role and an empty `bin`.
    root = "/build/wrappers"
    #: The host's gcc for each language that the recipe may use without declaring it.
    implied: Dict[str, str] = {}

    def __init__(self, spec: ConcreteSpec) -> None:
        self.spec = spec
        self.bin = os.path.join(self.root, "bin")
        self._compilers = compilers.compilers_of(spec)
        languages = {*self._compilers, *self.implied}
        self._roles = {
            role: language for role, (language, _) in _ROLES.items() if language in languages
        }

    def paths(self) -> Dict[str, str]:
        """What `CC` and its kin are set to, by role."""
        return {role: os.path.join(self.bin, self._own_name(role)) for role in self._roles}

    def common_paths(self) -> Dict[str, str]:
        """A link for every role, also for a language that the build lacks."""
        return {role: os.path.join(self.bin, names[0]) for role, (_, names) in _ROLES.items()}

    def real_compilers(self) -> Dict[str, str]:
        """The compiler behind each link, by the link's name."""
        return {name: self._real(role) for name, role in self._links(self._roles).items()}

    def create_links(self) -> None:
        """C and C++ have links even if the build lacks them, which say so when they are run.

        Some configure scripts insist on finding a compiler that they never use. Fortran is optional
        for most, and they stop at one that is there and does not work.
        """
        if self._roles:
            links = {
                **self._links(["cc", "cxx", *self._roles]),
                **dict.fromkeys(_LINKERS, "ld"),
                "cpp": "cpp",
            }
            for name, role in links.items():
                force_symlink(os.path.join(os.pardir, role), os.path.join(self.bin, name))

    def _links(self, roles: Iterable[str]) -> Dict[str, str]:
        links = {name: role for role in roles for name in _ROLES[role][1]}
        links.update((self._own_name(role), role) for role in self._roles)
        return links

    def _package(self, role: str) -> object:
        """The package of a role's compiler, which an implied one lacks."""
        compiler = self._compilers.get(self._roles[role])
        return compiler.package if compiler else None

    def _own_name(self, role: str) -> str:
        """Build systems guess the vendor from the name, so it is the compiler's usual one."""
        usual = getattr(self._package(role), "compiler_wrapper_link_paths", {})
        return os.path.basename(usual.get(self._roles[role]) or self._real(role))

    def _real(self, role: str) -> str:
        language = self._roles[role]
        if language in self.implied:
            return self.implied[language]
        compiler = self._compilers[language]
        path = compilers.program(compiler, language)
        if path is None:
            raise InstallError(f"{compiler.name}@{compiler.version} has no {language} compiler")
        return path

    def choose_compilers(self, env: EnvironmentModifications) -> None:
        sets_cc = bool(self._compilers) or self._overrides_dependencies()
        for role, path in self.paths().items():
            variable, package = role.upper(), self._package(role)
            if sets_cc:
                env.set(variable, path)
            env.set(f"SPACK_{variable}", self._real(role))
            env.set(f"SPACK_{variable}_LINKER_ARG", getattr(package, "linker_arg", "-Wl,"))
            env.set(f"SPACK_{variable}_RPATH_ARG", getattr(package, "rpath_arg", "-Wl,-rpath,"))
        for language in self._compilers:
            tuning = compilers.microarchitecture_flags(self.spec, language)
            env.set(f"SPACK_TARGET_ARGS_{compilers.LANGUAGES[language].upper()}", tuning)
        env.set("SPACK_COMPILER_WRAPPER_PATH", self.bin)
        env.set("SPACK_COMPILER_FLAGS_KEEP", _KEPT_WERROR.get(self.spec.package.keep_werror, ""))
        env.set("SPACK_COMPILER_FLAGS_REPLACE", "-Werror-|-Wno-error= -Werror|-Wno-error")

    def _overrides_dependencies(self) -> bool:
        """Whether a dependency was built by another compiler than the implied one.

        Python and its kin build their extensions with the compiler that built them, unless `CC`
        names another, and this build is not shown theirs.
        """
        below = closure(direct(self.spec, "build", "link"), "link", "run")
        theirs = (compilers.compilers_of(spec).get("c") for spec in below)
        programs = (c.extra_attributes.get("compilers", {}).get("c") for c in theirs if c)
        return any(program != self.implied.get("c") for program in programs)

    def add_search_paths(self, env: EnvironmentModifications) -> None:
        """Needs the dependencies installed, and the compilers' own variables set."""
        if not self._roles:
            return
        # As under Spack, the deepest dependency comes first.
        package, dependencies = self.spec.package, externals_last(reversed(linked(self.spec)))
        libraries = {spec: _library_directories(spec) for spec in dependencies}
        loaded = dependencies if package.transitive_rpaths else direct(self.spec, "link")
        own = [package.prefix.lib, package.prefix.lib64]
        rpaths = [own, *(libraries[spec] for spec in dependencies if spec in loaded)]
        offered = r.offered_libraries(self.spec)
        fortran = [] if "fc" in self._roles else r.link_fortran_libraries(offered, f"{self.bin}/r")
        search_paths = {
            "INCLUDE": _joined(map(_include_directories, dependencies)),
            "LINK": _joined([*libraries.values(), fortran]),
            "RPATH": _joined([*rpaths, *map(_library_directories, offered)]),
        }
        managed = self._managed_directories(dependencies)
        env.set("SPACK_MANAGED_DIRS", "|".join(f'"{directory}"*' for directory in managed))
        for kind, paths in search_paths.items():
            env.set_path(f"SPACK_{kind}_DIRS", paths)
            env.set_path(f"SPACK_STORE_{kind}_DIRS", [p for p in paths if p.startswith(managed)])
        extra = [package.compiler.extra_rpaths] if self._compilers else []
        env.set_path("SPACK_COMPILER_EXTRA_RPATHS", _joined(extra))
        used = dedupe(self._compilers.values())
        implicit = [compilers.CompilerPropertyDetector(c).implicit_rpaths() for c in used]
        if self.implied:
            implicit.append([runtime.directory(package)])
        env.set_path("SPACK_COMPILER_IMPLICIT_RPATHS", _joined(implicit))

    def _managed_directories(self, dependencies: List[ConcreteSpec]) -> Tuple[str, ...]:
        """The build's own folders and the stores, each with a slash at its end."""
        stage = self.spec.package.stage
        own = [os.path.dirname(stage.path), stage.source_path, self.spec.prefix]
        stores = (os.path.dirname(spec.prefix) for spec in dependencies if not spec.external)
        return tuple(dedupe(os.path.join(directory, "") for directory in [*own, *stores]))

    def route_flags(self, env: EnvironmentModifications) -> None:
        """Sends the spec's and the compilers' flags where the recipe's `flag_handler` wants."""
        package, arguments = self.spec.package, {}
        for kind in FLAG_KINDS:
            injected, exported, passed = package.flag_handler(kind, self._flags(kind))
            arguments[kind] = list(passed or ())
            if injected:
                env.set(f"SPACK_{kind.upper()}", _shell_words(injected))
            for variable in ["FFLAGS", "FCFLAGS"] if kind == "fflags" else [kind.upper()]:
                if exported:
                    env.set(variable, " ".join(exported))
        package.flags_to_build_system_args(arguments)

    def _flags(self, kind: str) -> List[str]:
        language = {"cflags": "c", "cxxflags": "cxx", "fflags": "fortran"}.get(kind)
        compiler = self._compilers.get(language) if language else compilers.compiler_spec(self.spec)
        site = compiler.extra_attributes.get("flags", {}).get(kind, []) if compiler else []
        return [*(site.split() if isinstance(site, str) else site), *self.spec.compiler_flags[kind]]


def _shell_words(flags: Iterable[Any]) -> str:
    """Recipes put several flags in one string, and mean quotes and backslashes literally."""
    import shlex

    return " ".join(shlex.quote(word) for flag in flags for word in str(flag).split())


def _joined(groups: Iterable[List[str]]) -> List[str]:
    paths = dedupe(path for group in groups for path in group)
    return [path for path in paths if not compilers.is_default_directory(path)]


def _library_directories(spec: ConcreteSpec) -> List[str]:
    # Searching all of /usr for a library that is then found in a default directory gains nothing.
    ask = query.declared if is_system_path(spec.prefix) else query.attribute
    usual = filter(os.path.isdir, [spec.prefix.lib, spec.prefix.lib64])
    return [*(_directories(ask, spec, "libs") or ()), *usual]


def _include_directories(spec: ConcreteSpec) -> List[str]:
    declared = _directories(query.declared, spec, "headers")
    if declared is not None:
        return declared
    return list(filter(os.path.isdir, [os.path.join(spec.package.home, "include")]))


def _directories(ask: Any, spec: ConcreteSpec, attribute: str) -> Optional[List[str]]:
    try:
        files = ask(spec[spec.name], attribute)
    except (NoHeadersError, NoLibrariesError):
        return []
    return getattr(files, "directories", None)


def filter_compiler_wrappers(
    *files: str,
    after: str = "install",
    relative_root: Optional[str] = None,
    recursive: bool = False,
    **_options: Any,
) -> None:
    """In a class body: after a phase, makes these installed files name the real compilers."""

    def replace_wrappers(owner: Any) -> None:
        wrappers = Wrappers(owner.spec)
        found = find(os.path.join(owner.prefix, relative_root or ""), files, recursive)
        paths = [path for path in found if os.path.isfile(path) and not os.path.islink(path)]
        real = wrappers.real_compilers()
        for name in sorted(real, key=len, reverse=True):
            filter_file(os.path.join(wrappers.bin, name), real[name], *paths, string=True)

    run_after(after)(replace_wrappers)


class _WrapperDirectory(str):
    """Recipes append `gcc/gcc`, the layout of Spack's wrappers. Ours lie side by side."""

    def __truediv__(self, link: Any) -> str:
        return os.path.join(self, os.path.basename(link))


class _WrapperNode:
    """Stands for `spec["compiler-wrapper"]` and its package: our graphs have no such node."""

    name = "compiler-wrapper"

    @property
    def package(self) -> "_WrapperNode":
        return self

    def bin_dir(self) -> _WrapperDirectory:
        return _WrapperDirectory(os.path.join(Wrappers.root, "bin"))


def wrapper_spec() -> _WrapperNode:
    return _WrapperNode()
