"""Builders, and the adapter that lets a recipe keep its build code in the package class.

A build system's defaults live on its builder. A recipe overrides them either in a builder of its
own, or, far more often, on the package class. For the latter, each name that the builder shares
is looked up on the package, and falls back from there to the builder's default:

    adapter.cmake_args -> package.cmake_args -> _Default -> CMakeBuilder.cmake_args
"""

import functools
from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Type, Union

from hstore.build.callbacks import run_after
from hstore.build.package import ConcretePackage
from hstore.build.stage import Stage
from hstore.channel import RECIPE_MARK
from hstore.recipe.modules import modules_of
from hstore.spec import ConcreteSpec
from hstore.tools import EnvironmentModifications, InstallError, Prefix

_HOOKS = ("setup_build_environment", "setup_dependent_build_environment")

#: By build system. Two repositories in one graph may each bring a builder for the same one.
_registered: Dict[str, List[Type["Builder"]]] = {}


class BaseBuilder:
    """What every builder and builder mixin has."""

    def __init__(self, pkg: ConcretePackage) -> None:
        self.pkg = pkg

    @property
    def spec(self) -> ConcreteSpec:
        return self.pkg.spec

    @property
    def stage(self) -> Stage:
        return self.pkg.stage

    @property
    def prefix(self) -> Prefix:
        return self.pkg.prefix

    # Recipes list plain mixins after the builder, so the two defaults pass the call on.

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        """Changes the environment of this package's build."""
        getattr(super(), "setup_build_environment", _ignore)(env)

    def setup_dependent_build_environment(
        self, env: EnvironmentModifications, dependent_spec: ConcreteSpec
    ) -> None:
        """Changes the environment of a dependent's build."""
        getattr(super(), "setup_dependent_build_environment", _ignore)(env, dependent_spec)


def _ignore(*_arguments: object) -> None:
    pass


class Builder(BaseBuilder):
    """A sequence of phases, each a method that takes the package, its spec and its prefix."""

    phases: Sequence[str] = ()
    build_system = ""

    #: What a package class may define instead of the builder, beside the phases.
    package_methods: Sequence[str] = ()
    package_long_methods: Sequence[str] = ()
    package_attributes: Sequence[str] = ()

    build_time_test_callbacks: Sequence[str] = ()
    install_time_test_callbacks: Sequence[str] = ()

    @property
    def archive_files(self) -> List[str]:
        return []


class BuilderWithDefaults(Builder):
    """A builder whose result is checked: its prefix must hold what the recipe promises."""


def register_builder(build_system_name: str) -> Callable[[Type[Builder]], Type[Builder]]:
    """Makes a class the default builder for a value of the `build_system` variant."""

    def register(cls: Type[Builder]) -> Type[Builder]:
        cls.build_system = build_system_name
        _registered.setdefault(build_system_name, []).append(cls)
        _add_default_descriptors(shared_names(cls))
        return cls

    return register


def registered(build_system_name: str) -> List[Type[Builder]]:
    """The default builders of that name that have been loaded."""
    return _registered.get(build_system_name, [])


def create_builder(pkg: ConcretePackage) -> Any:
    """The builder of a concrete package."""
    if "_builder" not in vars(pkg):
        default = _default_builder(pkg)
        own = _recipe_builder(pkg, default)
        cls = own or _adapter(getattr(pkg, default.__name__, default), pkg)
        _add_default_descriptors(_reachable_names(cls))
        vars(pkg)["_builder"] = cls(pkg)
    return vars(pkg)["_builder"]


def _default_builder(pkg: ConcretePackage) -> Type[Builder]:
    variant = pkg.spec.variants.get("build_system")
    name = variant.value if variant else getattr(pkg, "default_buildsystem", "generic")
    candidates = _registered.get(name)
    if not candidates:
        raise InstallError(f"{pkg.name} names the build system `{name}`, which has no builder")
    modules = modules_of(pkg)
    imported = (c for m in modules for c in candidates if vars(m).get(c.__name__) is c)
    return next(imported, candidates[-1])


def _recipe_builder(pkg: ConcretePackage, default: type) -> Any:
    """A class named like the default that the recipe, or one that it extends, defines."""
    for module in modules_of(pkg):
        cls = vars(module).get(default.__name__, default)
        if cls is not default and "build_systems" not in cls.__module__:
            return cls
    return None


def shared_names(builder: Union[Builder, Type[Builder]]) -> Set[str]:
    """What a package class may define in the builder's place."""
    kinds = ("methods", "long_methods", "attributes")
    lists = [getattr(builder, f"{era}_{k}", ()) for era in ("package", "legacy") for k in kinds]
    return set(builder.phases).union(_HOOKS, *lists)


def _reachable_names(builder: Type[Builder]) -> Set[str]:
    """Build code in a package class may also call its build system's other methods as its own."""
    names = shared_names(builder)
    for cls in builder.__mro__ if issubclass(builder, _Adapter) else ():
        members = vars(cls) if RECIPE_MARK in vars(cls) else {}
        names.update(n for n in members if not n.startswith("_") and hasattr(members[n], "__get__"))
    return names


class _Adapter:
    """Marks a builder whose shared names lead to the package."""


def has_own_builder(pkg: ConcretePackage) -> bool:
    """Whether the recipe keeps its build code in a builder class."""
    return not isinstance(create_builder(pkg), _Adapter)


def _adapter(base: Type[Builder], pkg: ConcretePackage) -> type:
    phases = tuple(getattr(pkg, "phases", base.phases))
    members: Dict[str, Any] = {name: _forwarded(name) for name in shared_names(base)}
    members.update({name: _forwarded_phase(name) for name in phases}, phases=phases)
    return type(base.__name__, (base, _Adapter), members)


def _forwarded(name: str) -> property:
    return property(
        lambda builder: getattr(builder.pkg, name),
        lambda builder, value: setattr(builder.pkg, name, value),
    )


def _forwarded_phase(name: str) -> Callable[..., Any]:
    return lambda _builder, pkg, spec, prefix: getattr(pkg, name)(spec, prefix)


class _Default:
    """Stands at the root of every package class for one name that some builder shares.

    `__getattr__` could not do this, because `super().install(spec, prefix)` does not consult it.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, pkg: Optional[ConcretePackage], owner: Type[ConcretePackage]) -> Any:
        mixins = super(ConcretePackage, owner if pkg is None else pkg)
        if pkg is None or hasattr(mixins, self.name):
            return getattr(mixins, self.name)
        builder = create_builder(pkg)
        if self.name not in _reachable_names(type(builder)):
            raise AttributeError(f"the recipe of {pkg.name} has no `{self.name}`")
        defaults = super(type(builder), builder) if isinstance(builder, _Adapter) else builder
        if self.name not in builder.phases:
            return getattr(defaults, self.name)
        if not hasattr(defaults, self.name):
            raise AttributeError(f"the recipe of {pkg.name} defines no `{self.name}` method")
        return functools.partial(getattr(defaults, self.name), pkg)

    def __call__(self, pkg: ConcretePackage, *arguments: object, **options: object) -> Any:
        """For a `@when` method none of whose conditions hold, which takes this for a function."""
        return self.__get__(pkg, type(pkg))(*arguments, **options)


def _add_default_descriptors(names: Set[str]) -> None:
    for name in names - set(vars(ConcretePackage)):
        setattr(ConcretePackage, name, _Default(name))


def execute_install_time_tests(builder: Builder) -> None:
    if builder.pkg.run_tests:
        names = builder.install_time_test_callbacks or ()
        builder.pkg.tester.phase_tests(builder, "install", names)


@register_builder("generic")
class GenericBuilder(BuilderWithDefaults):
    """One phase, `install`, which the recipe writes."""

    phases = ("install",)
    package_attributes = ("archive_files", "install_time_test_callbacks")

    run_after("install")(execute_install_time_tests)
