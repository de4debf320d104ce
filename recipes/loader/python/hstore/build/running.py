"""The environment that a package asks of its users.

It is recorded once, in the sandbox, and replayed for any user. So hooks run among the variables of
a bare login and not those of the build, and what stands for the user is recorded as a mark.
"""

import contextlib
import os
from typing import Dict, Iterable, Iterator, List

from hstore.build import licensing, r
from hstore.build.dependencies import closure, direct
from hstore.build.environment import Operation, apply_operations, to_operations
from hstore.build.injection import set_standard_globals
from hstore.recipe.modules import ModuleChangePropagator
from hstore.spec import ConcreteSpec
from hstore.tools import EnvironmentModifications, is_system_path, tty

#: `store/src/profile/user.rs` puts the user's own values in their place.
_HOME_MARK = "/@hstore-home@"
_USER_MARK = "@hstore-user@"


def of_build(
    root: ConcreteSpec, compilers: Dict[str, str], scratch: Iterable[str]
) -> List[Operation]:
    """What a package asks, with what its dependencies ask on its behalf.

    `compilers` has the program behind each wrapper's path, and `scratch` the build's own folders.
    """
    home, env = os.environ["HOME"], EnvironmentModifications()
    dependencies, built_with = direct(root, "link", "run"), direct(root, "build", "link")
    externals = [spec for spec in dependencies if spec.external]
    with _bare_login(home, externals, programs=closure([root], "run")[:-1]):
        # An external has no record of its own to keep this in.
        for external in externals:
            env.extend(_asked_by_external(external))
        for dependency in dependencies:
            with _warning(dependency):
                if dependency not in built_with:
                    module = ModuleChangePropagator(root.package)
                    dependency.package.setup_dependent_package(module, root)
                dependency.package.setup_dependent_run_environment(env, root)
        with _warning(root):
            env.extend(licensing.variables(root.package))
            root.package.setup_run_environment(env)
    r.drop_assumed_layout(env, externals)

    replacements = {**compilers, home: _HOME_MARK}
    for change in env:
        # `g++` must not be taken for a shorter name that starts like it.
        for old in sorted(replacements, key=len, reverse=True):
            change.value = change.value.replace(old, replacements[old])
    return to_operations(c for c in env if not any(folder in c.value for folder in scratch))


def of_foreign(root: ConcreteSpec) -> List[Operation]:
    """The same for what Spack built, where no build has given the recipes their global names."""
    os.environ["HOME"] = _HOME_MARK
    for spec in closure([root], "link", "run"):
        set_standard_globals(spec.package)
    for dependency in direct(root, "build", "link"):
        if dependency in direct(root, "link", "run"):
            with _warning(dependency):
                module = ModuleChangePropagator(root.package)
                dependency.package.setup_dependent_package(module, root)
    return of_build(root, {}, [])


def of_external(spec: ConcreteSpec) -> List[Operation]:
    """What an external asks, beyond the variables that it was declared with."""
    with _bare_login(_HOME_MARK, [spec], programs=[spec]):
        env = _asked_by_external(spec)
    r.drop_assumed_layout(env, [spec])
    return to_operations(env)


def _asked_by_external(spec: ConcreteSpec) -> EnvironmentModifications:
    env = EnvironmentModifications()
    with _warning(spec):
        spec.package.setup_run_environment(env)
    # The site knows best where its package keeps things.
    env.drop(*(op["set"]["name"] for op in _declared(spec) if "set" in op))
    # Putting the system's own folders first would hide the user's.
    env.env_modifications = [
        change for change in env if change.kind == "set" or not is_system_path(change.value)
    ]
    return env


def _declared(spec: ConcreteSpec) -> List[Operation]:
    return spec.extra_attributes.get("environment", [])


@contextlib.contextmanager
def _bare_login(
    home: str, externals: List[ConcreteSpec], programs: List[ConcreteSpec]
) -> Iterator[None]:
    """Leaves only what every user of the package has."""
    before = dict(os.environ)
    path = [spec.prefix.bin for spec in programs if not is_system_path(spec.prefix)]
    os.environ.clear()
    os.environ.update(HOME=home, USER=_USER_MARK, LOGNAME=_USER_MARK)
    os.environ["PATH"] = ":".join([*reversed(path), "/usr/bin", "/bin"])
    try:
        for external in externals:
            apply_operations(_declared(external))
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextlib.contextmanager
def _warning(spec: ConcreteSpec) -> Iterator[None]:
    """The failure of a hook must not cost a finished build."""
    try:
        yield
    except Exception as error:
        tty.warn(f"an environment hook of {spec.name} failed: {error}")
