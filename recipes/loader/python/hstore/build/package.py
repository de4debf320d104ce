"""The members of a package that matter once it is concrete."""

import os
from typing import Any, Dict, List, Optional, Sequence, Tuple

from hstore.build import query
from hstore.build.compilers import CompilerFacade
from hstore.build.dependencies import findable, linked
from hstore.build.stage import Stage
from hstore.build.suite import Tester
from hstore.channel import with_hint
from hstore.recipe.directives import Resource
from hstore.recipe.modules import ModuleChangePropagator, modules_of
from hstore.recipe.package import DeclaredPackage, directives_of
from hstore.spec import ConcreteSpec
from hstore.tools import (
    EnvironmentModifications,
    Executable,
    InstallError,
    Prefix,
    classproperty,
    dedupe,
    filter_system_paths,
    is_exe,
)

#: The flags for the compiler wrapper, for the environment and for the build system.
FlagRoutes = Tuple[Optional[List[str]], Optional[List[str]], Optional[List[str]]]


class ConcretePackage(DeclaredPackage):
    """A package in a solved graph."""

    spec: ConcreteSpec

    #: Where the running job has put the source.
    stage = Stage("/build/stage", "/build/stage/spack-src")
    global_license_dir = "/etc/hstore/licenses"
    parallel = True
    run_tests = False
    test_requires_compiler = False
    test_suite: Any = None
    #: Whether a target or a method that holds tests has been run.
    _has_tested = False
    transitive_rpaths = True
    #: Paths below the prefix without which an installation has failed.
    sanity_check_is_file: Sequence[str] = []
    sanity_check_is_dir: Sequence[str] = []
    #: Patterns for libraries that only the machine that runs the package will have.
    unresolved_libraries: Sequence[str] = []
    non_bindable_shared_objects: Sequence[str] = []

    @classproperty
    def module(cls) -> Any:
        """The recipe's module, where dependencies put commands such as `make`."""
        return modules_of(cls)[0]

    def __getitem__(self, name: str) -> Any:
        """The package of a dependency."""
        return self.spec[name].package

    def _answer_query(self, attribute: str, virtual: Optional[str]) -> Any:
        """What `spec.libs`, `headers`, `command` and `home` return."""
        return query.attribute(self.spec, attribute, virtual)

    def provides(self, virtual: str) -> bool:
        return virtual in self.spec.provided

    @property
    def extendee_spec(self) -> Optional[ConcreteSpec]:
        """The dependency that this package is an extension of."""
        return next((spec for spec in self.spec.dependencies() if self.extends(spec)), None)

    @property
    def is_extension(self) -> bool:
        return self.extendee_spec is not None

    def extends(self, spec: ConcreteSpec) -> bool:
        extensions = filter(self._meets, directives_of(type(self), "extends"))
        return any(spec.satisfies(item.content[0]) for item in extensions)

    @property
    def keep_werror(self) -> Optional[str]:
        """Which `-Werror` flags reach the compiler: `all`, the `specific` ones, or `none`."""
        if "keep_werror" in vars(self):
            return vars(self)["keep_werror"]
        # nvhpc learnt `-Wno-error` in 23.4, and still has no `-Wno-error=NAME`.
        if self.spec.satisfies("%nvhpc"):
            return "all" if self.spec.satisfies("%nvhpc@:23.3") else "specific"
        return None

    @keep_werror.setter
    def keep_werror(self, kept: Optional[str]) -> None:
        vars(self)["keep_werror"] = kept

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
    def global_license_file(self) -> Optional[str]:
        """Where the site keeps this package's licence, if it needs one."""
        if not self.license_files:
            return None
        name = os.path.basename(self.license_files[0])
        return os.path.join(self.global_license_dir, self.name, name)

    def _attach_resource_stages(self) -> None:
        """Recipes find an unpacked resource as `fetcher.stage` of an item of `self.resources`."""
        stages = {stage.name: stage for stage in reversed(self.stage[1:])}
        for item in directives_of(type(self), "resource"):
            item.content.fetcher.stage = stages.get(item.content.name)

    def _get_needed_resources(self) -> List[Resource]:
        """The resources of this build, outer destinations first."""
        needed = filter(self._meets, directives_of(type(self), "resource"))
        return sorted((item.content for item in needed), key=lambda one: len(one.destination))

    @property
    def compiler(self) -> CompilerFacade:
        return CompilerFacade(self.spec)

    @property
    def tester(self) -> Tester:
        return Tester(self)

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
            raise with_hint(
                InstallError(
                    f"the build system of {self.name} takes no compiler flags as arguments"
                ),
                "have `flag_handler` return them first or second",
            )

    # Recipes list plain mixins after their build system, so the defaults pass the call on.

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        """Changes the environment of whoever uses this package."""
        self._pass_on("setup_run_environment", env)

    def setup_dependent_run_environment(
        self, env: EnvironmentModifications, dependent_spec: ConcreteSpec
    ) -> None:
        """Changes the environment of whoever uses a dependent."""
        self._pass_on("setup_dependent_run_environment", env, dependent_spec)

    def setup_dependent_package(
        self, module: ModuleChangePropagator, dependent_spec: ConcreteSpec
    ) -> None:
        """Sets global names in a dependent's recipe, or attributes on this package's spec."""
        self._pass_on("setup_dependent_package", module, dependent_spec)

    def _pass_on(self, hook: str, *arguments: object) -> None:
        if hasattr(super(), hook):
            getattr(super(), hook)(*arguments)

    def do_fetch(self, mirror_only: bool = False) -> None:
        """A place for recipes to add checks: the source is fetched before Python starts."""

    def do_stage(self, mirror_only: bool = False) -> None:
        """A place for recipes to rearrange the source, which is unpacked before Python starts."""

    def _if_make_target_execute(self, target: str, *args: object, **options: object) -> None:
        make = self.module.make
        answer = make("-n", target, output=os.devnull, error=str, fail_on_error=False)
        if make.returncode == 0 or not ("No rule" in answer and f"{target}'.  Stop" in answer):
            self._has_tested = True
            make(target, *args, **options)

    def _if_ninja_target_execute(self, target: str, *args: object, **options: object) -> None:
        ninja = self.module.ninja
        if f"\n{target}:" in "\n" + ninja("-t", "targets", "all", output=str):
            self._has_tested = True
            ninja(target, *args, **options)


def get_cmake_prefix_path(pkg: ConcretePackage) -> List[str]:
    """The prefixes of a package's build tools and of all that it links."""
    paths = (path for spec in findable(pkg.spec) for path in spec.package.cmake_prefix_paths)
    return filter_system_paths(dedupe(paths))
