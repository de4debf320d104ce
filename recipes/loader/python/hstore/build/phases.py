"""Taking an unpacked source to an installed prefix."""

import os
from typing import Any, Dict, Sequence

from hstore import channel
from hstore.build import callbacks, suite
from hstore.build.builders import create_builder, has_own_builder
from hstore.build.package import ConcretePackage
from hstore.recipe.conditions import MultiMethod
from hstore.tools import Executable, InstallError, tty


def prepare_source(package: ConcretePackage, patches: Sequence[Dict[str, Any]]) -> None:
    """Applies the `patch()` directives, given as commands, and then the `patch` method."""
    os.chdir(package.stage.source_path)
    package.do_fetch()
    package.do_stage()
    method = getattr(type(package), "patch", None)
    if isinstance(method, MultiMethod):
        method = method.select(package)
    if patches or method:
        suite.announce("patch")
    for patch in patches:
        os.chdir(package.stage.path)
        program, *arguments = patch["arguments"]
        command = Executable(program)
        command(*arguments, fail_on_error=False)
        if command.returncode != 0:
            raise InstallError(f"the patch {patch['name']} does not apply")
    os.chdir(package.stage.source_path)
    if method:
        method(package)


def install(package: ConcretePackage) -> None:
    """Runs each phase, and checks the result."""
    builder = create_builder(package)
    os.chdir(package.stage.source_path)
    for phase in builder.phases:
        run(phase, package)
    _check_prefix(package)


def run(phase: str, package: ConcretePackage) -> None:
    """Runs one phase between its callbacks."""
    builder = create_builder(package)
    suite.announce(phase)
    _fire("before", phase, package)
    getattr(builder, phase)(package, package.spec, package.prefix)
    _fire("after", phase, package)
    if phase == "build" and package.run_tests:
        suite.after_build(package, builder)


def _fire(moment: str, phase: str, package: ConcretePackage) -> None:
    try:
        callbacks.fire(moment, phase, package, package.spec)
    except Exception as error:
        # Spack never runs these beside a builder class, so nobody has kept them working.
        if not has_own_builder(package):
            raise
        tty.warn(f"a `run_{moment}` method of the package class failed: {error}")
    callbacks.fire(moment, phase, create_builder(package), package.spec)


def _check_prefix(package: ConcretePackage) -> None:
    required = [
        (package.sanity_check_is_file, os.path.isfile, "file"),
        (package.sanity_check_is_dir, os.path.isdir, "directory"),
    ]
    for paths, exists, kind in required:
        for path in [paths] if isinstance(paths, str) else paths:
            if not exists(os.path.join(package.prefix, path)):
                raise InstallError(f"the recipe promises the {kind} {path}, but none was installed")
    if package.has_code and not set(os.listdir(package.prefix)) - {".spack"}:
        raise channel.with_hint(
            InstallError("nothing was installed"),
            "have the `install` phase put its files under `prefix`",
        )
