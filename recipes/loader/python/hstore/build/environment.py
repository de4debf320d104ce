"""The environment of a build.

Recipes contribute through hooks. Those of dependencies run first, externals and leaves before the
packages above them, so that what is nearest to the root has the last word.
"""

import contextlib
import os
from typing import Callable, ContextManager, Dict, Iterable, Iterator, List

from hstore.build import licensing, r
from hstore.build.builders import create_builder
from hstore.build.dependencies import Roles, direct
from hstore.build.injection import set_standard_globals
from hstore.build.vendor import use_vendored_packages
from hstore.build.wrapper import Wrappers
from hstore.recipe.modules import ModuleChangePropagator
from hstore.spec import ConcreteSpec
from hstore.tools import EnvironmentModifications, is_system_path
from hstore.tools.environment import Change

#: Wraps each call of a recipe's hook, and decides what a failure means.
Guard = Callable[[ConcreteSpec], ContextManager[None]]

#: A change in the form of hstore's `EnvOp`.
Operation = Dict[str, Dict[str, str]]

#: Interpreters that randomise the order of their hash tables pass that on to generated files.
_DETERMINISM = {"PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0"}

#: Where the host can be seen, neither its defaults for configure nor its ccache take part.
_WITHOUT_HOST = {"CONFIG_SITE": os.devnull, "CCACHE_DISABLE": "1"}

#: Many a `Makefile.PL` loads its helpers from `./inc`, where Perl looks only if a client says so.
_AS_UNDER_CPAN = {"PERL_USE_UNSAFE_INC": "1"}

#: The `EnvOp` for each kind of change.
_OPERATIONS = {
    "set": "set",
    "unset": "unset",
    "prepend_path": "prepend",
    "append_path": "append",
    "append_flags": "append",
    "remove_flags": "remove",
    "remove_path": "remove",
    "remove_first_path": "remove",
    "remove_last_path": "remove",
    "prune_duplicate_paths": "dedupe",
}


@contextlib.contextmanager
def strict(_spec: ConcreteSpec) -> Iterator[None]:
    yield


def forgiving(_spec: ConcreteSpec) -> ContextManager[None]:
    """For a graph that is not built yet, in which hooks look for files in vain."""
    return contextlib.suppress(Exception)


def enter_build_environment(root: ConcreteSpec, guard: Guard = strict) -> None:
    """Makes this process's variables and the recipes' global names ready for the first phase."""
    roles, wrappers = Roles.for_building(root), Wrappers(root)
    os.environ.update({**_DETERMINISM, **_WITHOUT_HOST})
    if any(spec.name == "perl" and root.package.extends(spec) for spec in direct(root, "build")):
        os.environ.update(_AS_UNDER_CPAN)
    for spec in roles.members:
        # What an external was declared with, or what its modules set.
        apply_operations(spec.extra_attributes.get("environment", []))
    _set_globals([*roles.members, root], guard)

    env = EnvironmentModifications()
    wrappers.choose_compilers(env)
    with guard(root):
        wrappers.add_search_paths(env)
    wrappers.route_flags(env)
    for spec in [*roles.members, root]:
        with guard(spec):
            env.extend(licensing.variables(spec.package))
    for spec in roles.members:
        with guard(spec):
            if roles.is_found(spec):
                _make_findable(spec, env)
                create_builder(spec.package).setup_dependent_build_environment(env, root)
            running = _run_environment(spec, roles, [*roles.members, root])
            # A compiler or an MPI offers itself to its users this way, past the wrappers.
            running.drop("CC", "CXX", "F77", "FC")
            env.extend(running)
    with guard(root):
        create_builder(root.package).setup_build_environment(env)
    env.prepend_path("PATH", wrappers.bin)
    r.drop_assumed_layout(env, roles.members)
    env.apply_modifications()
    r.route_compilers(roles.members, wrappers.paths(), wrappers.bin)
    use_vendored_packages(root)


def enter_test_environment(root: ConcreteSpec) -> None:
    """Gives this process what a user of the installed package has, and what its tests ask for."""
    if root.package.test_requires_compiler:
        enter_build_environment(root, forgiving)
    else:
        _set_globals([*Roles.for_building(root).members, root], forgiving)
    roles, env = Roles.for_running([root, *direct(root, "test")]), EnvironmentModifications()
    for spec in roles.members:
        apply_operations(spec.extra_attributes.get("environment", []))
        if root.package.test_requires_compiler:
            _make_findable(spec, env)
        env.extend(licensing.variables(spec.package))
        env.extend(_run_environment(spec, roles, roles.members))
    if root.package.test_requires_compiler:
        env.drop("CC", "CXX", "F77", "FC")
    env.apply_modifications()


def environment_modifications_for_specs(
    *specs: ConcreteSpec, view: object = None, set_package_py_globals: bool = True
) -> EnvironmentModifications:
    """Everything that running these packages needs."""
    roles = Roles.for_running(list(specs))
    if set_package_py_globals and specs:
        _set_globals(roles.members, strict)
    env = EnvironmentModifications()
    for spec in roles.members:
        env.extend(_run_environment(spec, roles, roles.members))
    return env


def _set_globals(specs: List[ConcreteSpec], guard: Guard) -> None:
    """Each package gets its own names before it gives any: pip's command is made from `python`.

    Nodes share the modules of their build systems, so the last of `specs` keeps its values.
    """

    def give(dependency: ConcreteSpec, dependent: ConcreteSpec) -> None:
        with guard(dependency):
            module = ModuleChangePropagator(dependent.package)
            dependency.package.setup_dependent_package(module, dependent)

    *others, last = specs
    wrappers = Wrappers(last)
    for spec in others:
        # A dependency passes these on to its dependents, so they name this build's wrappers.
        _set_own_globals(spec, {**wrappers.common_paths(), **wrappers.paths()})
    for dependency in others:
        for dependent in _dependents(dependency, others, "build", "link", "run"):
            give(dependency, dependent)

    _set_own_globals(last, wrappers.paths())
    needed = set(direct(last, "build", "link", "run"))
    for dependency in filter(needed.__contains__, others):
        give(dependency, last)


def _set_own_globals(spec: ConcreteSpec, wrappers: Dict[str, str]) -> None:
    set_standard_globals(spec.package)
    module = ModuleChangePropagator(spec.package)
    for role, path in wrappers.items():
        setattr(module, f"spack_{role}", path)


def _dependents(spec: ConcreteSpec, among: List[ConcreteSpec], *types: str) -> List[ConcreteSpec]:
    """Those of `among` that need `spec` directly, in their order there."""
    above = {dependent.index for dependent in spec.dependents(deptype=types)}
    return [dependent for dependent in among if dependent.index in above]


def to_operations(env: Iterable[Change]) -> List[Operation]:
    """The changes that hstore has a form for. It has none for reordering a list."""
    return [
        {_OPERATIONS[c.kind]: {"name": c.name, "value": c.value, "separator": c.separator}}
        for c in env
        if c.kind in _OPERATIONS
    ]


def apply_operations(operations: List[Operation]) -> None:
    for operation in operations:
        ((name, fields),) = operation.items()
        kind = next(kind for kind in _OPERATIONS if _OPERATIONS[kind] == name)
        Change(kind, **fields).execute(os.environ)


def _make_findable(spec: ConcreteSpec, env: EnvironmentModifications) -> None:
    if is_system_path(spec.prefix):
        return
    env.prepend_path("CMAKE_PREFIX_PATH", spec.prefix)
    for folder in ("lib", "lib64", "share"):
        _prepend_existing(env, "PKG_CONFIG_PATH", os.path.join(spec.prefix, folder, "pkgconfig"))


def _run_environment(
    spec: ConcreteSpec, roles: Roles, present: List[ConcreteSpec]
) -> EnvironmentModifications:
    env = EnvironmentModifications()
    if roles.is_runnable(spec) and not is_system_path(spec.prefix):
        for folder in ("bin", "bin64"):
            _prepend_existing(env, "PATH", os.path.join(spec.prefix, folder))
    if roles.is_running(spec):
        for dependent in _dependents(spec, present, "link", "run"):
            spec.package.setup_dependent_run_environment(env, dependent)
        spec.package.setup_run_environment(env)
    return env


def _prepend_existing(env: EnvironmentModifications, name: str, directory: str) -> None:
    if os.path.isdir(directory):
        env.prepend_path(name, directory)
