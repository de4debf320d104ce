"""What hstore asks of a recipe. `builder/src/build/request.rs` is the other end."""

import os
from typing import Any, Dict, List, Optional, Sequence

from hstore.build import (
    environment,
    licensing,
    phases,
    query,
    running,
    runtime,
    standalone,
    suite,
    tree,
)
from hstore.build.builders import create_builder
from hstore.build.injection import set_standard_globals
from hstore.build.package import ConcretePackage
from hstore.build.stage import Stage
from hstore.build.wrapper import Wrappers, wrapper_spec
from hstore.channel import with_hint
from hstore.loading.importer import package_class
from hstore.spec import ConcreteSpec, load_graph
from hstore.tools import Executable, InstallError, NoHeadersError, NoLibrariesError, mkdirp
from hstore.tools.executable import naming_missing_programs
from hstore.tools.filesystem import make_copies_writable
from hstore.tools.filtering import Sbang
from hstore.tools.jobs import set_budget

#: The methods in which recipes state their arguments.
_ARGUMENT_METHODS = ("configure_args", "cmake_args", "meson_args")


def run(patches: Sequence[Dict[str, Any]] = (), **request: Any) -> Dict[str, Any]:
    """Builds and installs the root."""
    root = _load(**request)
    wrappers = Wrappers(root)
    wrappers.create_links()
    mkdirp(root.prefix, root.package.stage.source_path)
    environment.enter_build_environment(root)
    Executable.echo = True
    make_copies_writable()
    with naming_missing_programs():
        phases.prepare_source(root.package, patches)
        phases.install(root.package)
    licensing.link(root.package)
    runtime.copy_libraries(root.package, Wrappers.implied)
    compilers = {os.path.join(wrappers.bin, k): v for k, v in wrappers.real_compilers().items()}
    scratch = [wrappers.root, root.package.stage.path]
    return {
        "run_environment": running.of_build(root, compilers, scratch),
        "unresolved_libraries": list(root.package.unresolved_libraries),
        "compilers": wrappers.real_compilers(),
        "license": licensing.requirement(root.package),
        "lacks_tests": root.package.run_tests and not suite.has_tested(root.package),
    }


def arguments(patches: object = (), **request: Any) -> Dict[str, List[str]]:
    """What the recipe would tell its build system. Dependencies and source may be missing."""
    root = _load(**request)
    environment.enter_build_environment(root, environment.forgiving)
    query.not_installed.clear()
    try:
        return _recipe_arguments(root.package)
    except (IndexError, NoHeadersError, NoLibrariesError) as error:
        if not query.not_installed:
            raise
        name = query.not_installed[-1]
        failure = InstallError(f"the arguments name files of {name}, which is not installed")
        hint = f"install {name} first, or declare it with `hstore host add {name}`"
        raise with_hint(failure, hint).with_traceback(error.__traceback__) from error


def enter(patches: object = (), **request: Any) -> Dict[str, str]:
    """The environment of the first phase."""
    _prepare(request)
    return dict(os.environ)


def develop(patches: object = (), **request: Any) -> Dict[str, Any]:
    """The same for a tree of the user's, with the build system's whole command line."""
    package = _prepare_tree(request)
    stated = _recipe_arguments(package)
    complete = {name: _standard_arguments(package, name) + stated[name] for name in stated}
    return {"environment": dict(os.environ), "arguments": complete}


def run_phases(named: List[str], patches: Sequence[Dict[str, Any]] = (), **request: Any) -> str:
    """Runs phases in a tree of the user's, and returns the build directory."""
    package = _prepare_tree(request)
    make_copies_writable()
    with naming_missing_programs():
        return tree.run(package, named, patches)


def test(patches: object = (), **request: Any) -> List[Dict[str, Any]]:
    """Runs the stand-alone tests of the root, which is installed."""
    root = _load(**request)
    Wrappers(root).create_links()
    environment.enter_test_environment(root)
    Executable.echo = True
    make_copies_writable()
    return standalone.run(root.package)


def _prepare(request: Dict[str, Any]) -> ConcretePackage:
    root = _load(**request)
    Wrappers(root).create_links()
    environment.enter_build_environment(root)
    return root.package


def _prepare_tree(request: Dict[str, Any]) -> ConcretePackage:
    package = _prepare(request)
    has_lists = os.path.exists(os.path.join(package.stage.source_path, "CMakeLists.txt"))
    system = create_builder(package).build_system
    tree.show_headers_to_editors(system == "cmake" or system == "generic" and has_lists)
    return package


def external_environment(prefix: str, recipe: Dict[str, Any]) -> List[environment.Operation]:
    """What the graph's one node, an external, asks of its users. `detect.rs` makes this call."""
    spec = load_graph([prefix], lambda spec: package_class(recipe, spec.name, spec.namespace))[0]
    set_standard_globals(spec.package)
    return running.of_external(spec)


def foreign_environment(
    prefixes: List[str], recipes: List[Optional[Dict[str, Any]]]
) -> List[environment.Operation]:
    """What the graph's root, which Spack built, asks of its users. `detect.rs` makes this call."""

    def load_class(spec: ConcreteSpec) -> type:
        return package_class(recipes[spec.index], spec.name, spec.namespace)

    return running.of_foreign(load_graph(prefixes, load_class)[0])


def _load(
    root: int,
    prefixes: List[str],
    recipes: List[Optional[Dict[str, Any]]],
    stage: str,
    source: str,
    archive: Optional[str],
    wrappers: str,
    implied_compilers: Optional[Dict[str, str]] = None,
    resources: Sequence[Dict[str, Any]] = (),
    jobs: int = 1,
    license_dir: Optional[str] = None,
    run_tests: bool = False,
) -> ConcreteSpec:
    staged = [Stage(stage, one["source"], one["archive"], name=one["name"]) for one in resources]
    ConcretePackage.stage = Stage(stage, source, archive, staged)
    Wrappers.root, Wrappers.implied = wrappers, implied_compilers or {}
    Sbang.path = os.path.join(wrappers, "sbang")
    set_budget(jobs)
    ConcretePackage.global_license_dir = license_dir or ConcretePackage.global_license_dir
    ConcreteSpec.stand_ins = {"compiler-wrapper": wrapper_spec()}

    def load_class(spec: ConcreteSpec) -> type:
        return package_class(recipes[spec.index], spec.name, spec.namespace)

    spec = load_graph(prefixes, load_class)[root]
    spec.package._attach_resource_stages()
    if run_tests:
        suite.enable(spec.package)
        spec.package.test_suite = standalone.Suite(spec.package, is_recording=False)
    return spec


def _recipe_arguments(package: ConcretePackage) -> Dict[str, List[str]]:
    builder = create_builder(package)
    # A recipe with several build systems may define a method for each; only one is in use.
    for owner in (builder, package):
        for name in _ARGUMENT_METHODS:
            if hasattr(owner, name):
                return {name: [str(argument) for argument in getattr(owner, name)()]}
    return {}


def _standard_arguments(package: ConcretePackage, method: str) -> List[str]:
    if method == "configure_args":
        return [*getattr(package, "configure_flag_args", ()), f"--prefix={package.prefix}"]
    return [str(argument) for argument in getattr(create_builder(package), f"std_{method}", ())]
