"""What recipes take from older versions of Spack and from its private modules.

Only a recipe that reaches for such a name makes Python import this module.
"""

import contextlib
import json
import os
import re
import stat
import sys
from typing import IO, Any, Callable, ContextManager, Dict, Iterable, List, Optional, Union

from hstore import api
from hstore.build.compilers import CompilerFacade
from hstore.build.package import ConcretePackage
from hstore.channel import RECIPE_MARK
from hstore.recipe import detection, names, variants
from hstore.spec import ConcreteSpec, Spec
from hstore.spec.concrete import Compiler
from hstore.spec.machine import Target
from hstore.tools import Executable, SpackError, elf, environment, errors
from hstore.tools.language import StrPath, as_strings
from hstore.version import Version, VersionRange

#: The compilers that Spack knew before they were packages, as far as a spec can still name them.
_COMPILERS = "aocc apple-clang arm cce clang fj gcc intel msvc nag nvhpc oneapi rocmcc xl"
_CPU_FAMILIES = "aarch64 arm ppc ppc64 ppc64le ppcle riscv64 sparc sparc64 x86 x86_64"


def _touchp(path: StrPath) -> None:
    api.mkdirp(os.path.dirname(os.path.abspath(path)))
    api.touch(path)


def _copy_mode(src: StrPath, dest: StrPath) -> None:
    """Makes `dest` executable for whoever may run `src`."""
    os.chmod(dest, stat.S_IMODE(os.stat(dest).st_mode) | os.stat(src).st_mode & 0o111)


def _unset_executable_mode(path: StrPath) -> None:
    os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) & ~0o111)


def _chmod_x(entry: StrPath, perms: int) -> None:
    """As chmod with `X`: a file that nobody may run stays that way."""
    is_data = os.path.isfile(entry) and not os.stat(entry).st_mode & 0o111
    os.chmod(entry, perms & ~0o111 if is_data else perms)


def _remove_if_dead_link(path: StrPath) -> None:
    if os.path.islink(path) and not os.path.exists(path):
        os.remove(path)


def _remove_dead_links(root: StrPath) -> None:
    for folder, _, files in os.walk(root):
        for name in files:
            _remove_if_dead_link(os.path.join(folder, name))


def _match_predicate(*tests: Union[str, List[str], Callable[[str], bool]]) -> Callable[[str], bool]:
    """Whether a text passes any test: a pattern, a list of them, or a function."""

    def matches(text: str) -> bool:
        return any(
            test(text) if callable(test) else any(re.search(p, text) for p in as_strings(test))
            for test in tests
        )

    return matches


def _compiler_version_output(
    path: StrPath, argument: str, ignore_errors: Iterable[int] = ()
) -> str:
    arguments = [argument] if argument else []
    return Executable(path)(*arguments, output=str, error=str, ignore_errors=tuple(ignore_errors))


def _optimization_flags(compiler: Union[Compiler, CompilerFacade], target: Target) -> str:
    return api.microarchitecture_flags_from_target(target, compiler.spec)


def _get_rpaths(pkg: ConcretePackage) -> List[str]:
    return pkg.rpath


def _run_environment(spec: ConcreteSpec, view: object = None) -> api.EnvironmentModifications:
    return api.environment_modifications_for_specs(spec)


def _no_lock() -> ContextManager[object]:
    """Installed entries never change, so reading them takes no lock."""
    return contextlib.ExitStack()


def _load_json(stream: Union[str, IO[str]]) -> Any:
    return json.loads(stream) if isinstance(stream, str) else json.load(stream)


def _dump_json(data: object, stream: Optional[IO[str]] = None) -> Optional[str]:
    text = json.dumps(data, separators=(",", ":"))
    if stream is None:
        return text
    stream.write(text)
    return None


def _detect_by_path(
    packages_to_search: Iterable[str], *, path_hints: Optional[List[str]] = None, **_: object
) -> Dict[str, List[Spec]]:
    """The copies of each package in some folders or on `PATH`.

    A build holds only the recipes that its own imports, so only those can be searched for.
    """
    recipes = {
        each.package: each for each in sys._getframe(1).f_globals[RECIPE_MARK].closure()[::-1]
    }
    folders = _search_folders(path_hints or os.environ.get("PATH", "").split(os.pathsep))
    found = {}
    for name in (qualified.rpartition(".")[2] for qualified in packages_to_search):
        if name not in recipes:
            raise SpackError(f"to detect {name}, this recipe must import the recipe of {name}")
        cls = getattr(recipes[name].module, names.class_of(name))
        found[name] = [_detected_spec(**each) for each in detection.detect(cls, folders)]
    return {name: specs for name, specs in found.items() if specs}


def _detected_spec(
    spec: str, prefix: str, modules: List[str], attributes: Dict[str, Any], files: List[str]
) -> Spec:
    detected = Spec.from_detection(
        spec, external_path=prefix, external_modules=modules or None, extra_attributes=attributes
    )
    # Before Spack 0.23 the result was a pair of these two, which gcc's recipe still expects.
    vars(detected).update(spec=detected, prefix=prefix)
    return detected


def _search_folders(hints: Iterable[str]) -> List[str]:
    folders = (
        os.path.abspath(os.path.join(hint, inner)) for hint in hints for inner in ("", "bin")
    )
    return list(filter(os.path.isdir, folders))


def _executables_in_path(path_hints: Iterable[str]) -> Dict[str, str]:
    """The name of each program in these folders, by its path."""
    paths = (os.path.join(d, name) for d in _search_folders(path_hints) for name in os.listdir(d))
    return {path: os.path.basename(path) for path in sorted(paths) if api.is_exe(path)}


_FILESYSTEM: Dict[str, object] = {
    "chmod_x": _chmod_x,
    "copy_mode": _copy_mode,
    "getuid": os.getuid,
    "remove_dead_links": _remove_dead_links,
    "remove_if_dead_link": _remove_if_dead_link,
    "touchp": _touchp,
    "unset_executable_mode": _unset_executable_mode,
}

#: What a recipe for version 1 of the API has beyond `spack.package` and the build systems.
V1_GLOBALS: Dict[str, object] = {
    **_FILESYSTEM,
    "CommandNotFoundError": errors.CommandNotFoundError,
    "chdir": os.chdir,
    "getcwd": lambda: os.getcwd(),  # Evaluation replaces it.
}

#: By module, the names that are not in `spack.package`, or not under that name.
MODULES: Dict[str, Dict[str, object]] = {
    "archspec.cpu": {
        # Recipes go through these to rule out every family but one.
        "TARGETS": {name: Target(name) for name in _CPU_FAMILIES.split()},
        "UnsupportedMicroarchitecture": ValueError,
    },
    "llnl.util.filesystem": _FILESYSTEM,
    "llnl.util.lang": {"match_predicate": _match_predicate},
    "llnl.util.symlink": {"islink": os.path.islink},
    "six": {
        "PY2": False,
        "PY3": True,
        "iteritems": lambda mapping: iter(mapping.items()),
        "itervalues": lambda mapping: iter(mapping.values()),
        "string_types": (str,),
        "text_type": str,
    },
    # Recipes choose between old and new ways by this: the Spack whose API we follow.
    "spack": {"spack_version": "1.2.0", "spack_version_info": (1, 2, 0)},
    "spack.architecture": {"platform": api.host_platform},
    "spack.build_environment": {
        "dso_suffix": "so",
        "get_rpaths": _get_rpaths,
        "optimization_flags": _optimization_flags,
        "stat_suffix": "a",
    },
    # Mixins once needed these for `@run_after`, which now works in any class.
    "spack.builder": {"BuilderMeta": type, "PhaseCallbacksMeta": type},
    "spack.phase_callbacks": {"PhaseCallbacksMeta": type},
    "spack.compiler": {
        "UnsupportedCompilerFlag": errors.CompilerError,
        "get_compiler_version_output": _compiler_version_output,
    },
    "spack.compilers": {
        "find_compilers": api.find_compilers,
        "supported_compilers": _COMPILERS.split,
    },
    "spack.detection": {
        "by_path": _detect_by_path,
        "executable_prefix": detection.executable_prefix,
        "executables_in_path": _executables_in_path,
    },
    "spack.operating_systems.mac_os": {"macos_version": api.macos_version},
    "spack.platforms": {"host": api.host_platform},
    "spack.platforms.cray": {"slingshot_network": lambda: os.path.exists("/opt/cray/pe")},
    "spack.store.STORE.db": {"read_transaction": _no_lock},
    "spack.store.db": {"read_transaction": _no_lock},
    "spack.url": {"substitute_version": api.substitute_version_in_url},
    "spack.user_environment": {
        "environment_modifications_for_spec": _run_environment,
        "spack_loaded_hashes_var": "SPACK_LOADED_HASHES",
    },
    "spack.util.elf": {"ElfFile": elf.ElfFile, "ElfParsingError": elf.ElfParsingError},
    "spack.util.environment": {
        **{name: environment.change_class(kind) for kind, name in environment.CLASS_NAMES.items()},
        "NameModifier": environment.Change,
        "NameValueModifier": environment.Change,
        "SetPath": environment.change_class("set"),
        "prune_duplicate_paths": lambda paths: list(api.dedupe(paths)),
    },
    "spack.util.executable": {"CommandNotFoundError": errors.CommandNotFoundError},
    "spack.util.module_cmd": {"module": api.module_command},
    "spack.util.spack_json": {"dump": _dump_json, "load": _load_json},
    "spack.util.url": {"join": api.join_url},
    "spack.variant": {
        "ConditionalVariantValues": variants.ConditionalValues,
        "DisjointSetsOfValues": variants.DisjointSets,
        "_ConditionalVariantValues": variants.ConditionalValues,
    },
    "spack.version": {"StandardVersion": Version, "VersionList": VersionRange},
}
