"""A package's own test suite, which a build runs under `--test`."""

import os
from typing import Any, Sequence

from hstore import channel
from hstore.tools import InstallError, tty, working_dir


def announce(phase: str) -> None:
    """Tells the log and hstore that a phase starts."""
    tty.msg(f"phase: {phase}")
    channel.emit({"phase": phase})


class Tester:
    """`self.tester` in a recipe."""

    def __init__(self, package: Any) -> None:
        self._package = package

    def phase_tests(self, builder: Any, phase: str, names: Sequence[str]) -> None:
        """Calls the methods that a builder lists for the end of a phase."""
        for name in names:
            method = getattr(self._package, name, None) or getattr(builder, name, None)
            if method is None:
                raise InstallError(f"the recipe lists the test `{name}`, and has no such method")
            announce("test")
            self._package._has_tested |= _surely_tests(method)
            method()


def enable(package: Any) -> None:
    """Makes the recipe run its tests, and a failing one say why in the log."""
    package.run_tests = True
    os.environ.update(CTEST_OUTPUT_ON_FAILURE="1")


def after_build(package: Any, builder: Any) -> None:
    """Runs `check` for the bundled build systems. Spack's call the tester themselves."""
    if not any(cls.__name__ == "MakeDriven" for cls in type(builder).__mro__):
        return
    names = getattr(package, "build_time_test_callbacks", None)
    names = ["check"] if names is None else names
    is_default = not _is_in_recipe(builder.check.__module__)
    if is_default and names == ["check"] and package.spec.satisfies("generator=ninja"):
        announce("test")
        with working_dir(builder.build_directory):
            for target in ("check", "test"):
                package._if_ninja_target_execute(target)
    else:
        Tester(package).phase_tests(builder, "build", names)


def has_tested(package: Any) -> bool:
    """Whether anything was run. A recipe that reads `run_tests` is taken to act on it."""
    if package._has_tested:
        return True
    modules = (vars(cls).get(channel.RECIPE_MARK) for cls in type(package).__mro__)
    return any(_mentions_tests(module.path) for module in modules if module and module.package)


def _mentions_tests(path: str) -> bool:
    with open(path, encoding="utf-8", errors="replace") as file:
        return "run_tests" in file.read()


def _surely_tests(method: Any) -> bool:
    """A build system's own method may be empty, or look for a target and find none."""
    if _is_in_recipe(getattr(method, "__module__", "")):
        return True
    names = getattr(getattr(method, "__code__", None), "co_names", ())
    return bool(names) and not any(name.endswith("_target_execute") for name in names)


def _is_in_recipe(module_name: str) -> bool:
    return "build_systems" not in module_name and not module_name.startswith("hstore.")
