"""The members of a package that matter once it is concrete."""

import os
from typing import Any, Dict, List, Optional, Sequence, Tuple

from hstore.build.compilers import CompilerFacade
from hstore.build.dependencies import linked
from hstore.build.stage import Stage
from hstore.recipe.modules import modules_of
from hstore.tools import (
    EnvironmentModifications,
    Executable,
    InstallError,
    Prefix,
    classproperty,
    filter_system_paths,
    is_exe,
)

#: The flags for the compiler wrapper, for the environment and for the build system.
FlagRoutes = Tuple[Optional[List[str]], Optional[List[str]], Optional[List[str]]]


class BuildMembers:
    """The base of `PackageBase`, which supplies `spec` and `name`."""

    spec: Any
    name: str

    #: Where the running job has put the source.
    stage = Stage("/build/stage", "/build/stage/spack-src")
    parallel = True
    run_tests = False
    test_suite = None
    transitive_rpaths = True
    keep_werror: Optional[str] = None
    #: Paths below the prefix without which an installation has failed.
    sanity_check_is_file: Sequence[str] = []
    sanity_check_is_dir: Sequence[str] = []
    #: Patterns for libraries that only the machine that runs the package will have.
    unresolved_libraries: Sequence[str] = []
    non_bindable_shared_objects: Sequence[str] = []

    @classproperty
    def module(cls) -> Any:
        """The recipe's module, where dependencies put `make` and its kin."""
        return modules_of(cls)[0]

    def __getitem__(self, name: str) -> Any:
        """The package of a dependency."""
        return self.spec[name].package

    @property
    def prefix(self) -> Prefix:
        return self.spec.prefix

    @property
    def home(self) -> Prefix:
        """Where `bin`, `include` and `lib` are, for packages that install below their prefix."""
        return self.prefix

    @property
    def command(self) -> Executable:
        path = os.path.join(self.home, "bin", self.spec.name)
        if not is_exe(path):
            raise RuntimeError(f"{self.spec.name} has no command {path}")
        return Executable(path)

    @property
    def metadata_dir(self) -> str:
        """For a recipe's own files. It has the package's name, so that profiles can merge it."""
        return os.path.join(self.prefix, ".spack", self.spec.name)

    @property
    def install_log_path(self) -> str:
        """Recipes make links to it. No file is there: an entry must not vary with its log."""
        return os.path.join(self.metadata_dir, "build.log")

    @property
    def builder(self) -> Any:
        from hstore.build.builders import create_builder

        return create_builder(self)

    @property
    def compiler(self) -> CompilerFacade:
        return CompilerFacade(self.spec)

    @property
    def cmake_prefix_paths(self) -> List[str]:
        return [self.prefix]

    @property
    def rpath(self) -> List[str]:
        """The library directories of this package and of what it links."""
        theirs = (d.prefix.join(lib) for d in linked(self.spec) for lib in ("lib", "lib64"))
        existing = filter_system_paths(filter(os.path.isdir, theirs))
        return [self.prefix.lib, self.prefix.lib64, *existing]

    @property
    def rpath_args(self) -> str:
        return " ".join(f"-Wl,-rpath,{directory}" for directory in self.rpath)

    @classmethod
    def inject_flags(cls, name: str, flags: List[str]) -> FlagRoutes:
        return flags, None, None

    @classmethod
    def env_flags(cls, name: str, flags: List[str]) -> FlagRoutes:
        return None, flags, None

    @classmethod
    def build_system_flags(cls, name: str, flags: List[str]) -> FlagRoutes:
        return None, None, flags

    def flag_handler(self, name: str, flags: List[str]) -> FlagRoutes:
        """Chooses how the flags of one kind, such as `cflags`, reach the compiler."""
        return getattr(super(), "flag_handler", self.inject_flags)(name, flags)

    def flags_to_build_system_args(self, flags: Dict[str, List[str]]) -> None:
        if any(flags.values()):
            raise InstallError(
                f"the build system of {self.name} takes no compiler flags as arguments\n"
                "hint: have `flag_handler` return them first or second"
            )

    # Recipes list plain mixins after their build system, so the defaults pass the call on.

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        """Changes the environment of whoever uses this package."""
        self._pass_on("setup_run_environment", env)

    def setup_dependent_run_environment(
        self, env: EnvironmentModifications, dependent_spec: Any
    ) -> None:
        """Changes the environment of whoever uses a dependent."""
        self._pass_on("setup_dependent_run_environment", env, dependent_spec)

    def setup_dependent_package(self, module: Any, dependent_spec: Any) -> None:
        """Sets global names in a dependent's recipe, or attributes on this package's spec."""
        self._pass_on("setup_dependent_package", module, dependent_spec)

    def _pass_on(self, hook: str, *arguments: Any) -> None:
        if hasattr(super(), hook):
            getattr(super(), hook)(*arguments)

    def do_fetch(self, mirror_only: bool = False) -> None:
        """A place for recipes to add checks: the source is fetched before Python starts."""

    def do_stage(self, mirror_only: bool = False) -> None:
        """A place for recipes to rearrange the source, which is unpacked before Python starts."""

    def _if_make_target_execute(self, target: str, *args: Any, **options: Any) -> None:
        make = self.module.make
        answer = make("-n", target, output=os.devnull, error=str, fail_on_error=False)
        if make.returncode == 0 or not ("No rule" in answer and f"{target}'.  Stop" in answer):
            make(target, *args, **options)

    def _if_ninja_target_execute(self, target: str, *args: Any, **options: Any) -> None:
        ninja = self.module.ninja
        if f"\n{target}:" in "\n" + ninja("-t", "targets", "all", output=str):
            ninja(target, *args, **options)
