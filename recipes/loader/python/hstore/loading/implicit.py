"""What a recipe has without asking for it. Older recipes count on more than newer ones."""

import contextlib
import re
from types import CodeType
from typing import ContextManager, Dict, Set

from hstore import api
from hstore.loading.spack_names import Importer
from hstore.recipe import names
from hstore.recipe.modules import Module, names_in


def supply_globals(module: Module, code: CodeType, import_module: Importer) -> None:
    """In version 1 of the API, a recipe has `spack.package` and the build systems unasked."""
    imports_them = any("build_systems" in name for name in code.co_names)
    if module.repository.namespace == names.LOOSE:
        module.api = 2 if any(name.startswith("spack_repo.") for name in code.co_names) else 1
    if module.api == 1 or not imports_them:
        mentioned = set(names_in(code))
        vars(module.module)["spack"] = import_module("spack")
        if module.api == 1:
            vars(module.module).update(_v1_globals(mentioned, import_module))
        for name in sorted(mentioned.intersection(names.BUILD_SYSTEMS)):
            try:
                system = import_module(f"spack.build_systems.{names.BUILD_SYSTEMS[name]}")
                vars(module.module)[name] = getattr(system, name)
            except (ModuleNotFoundError, AttributeError):
                continue  # The recipe may define the name itself.


def _v1_globals(mentioned: Set[str], import_module: Importer) -> Dict[str, object]:
    from hstore.api.internals import V1_GLOBALS

    scope = {name: getattr(api, name) for name in api.__all__}
    for name in mentioned.intersection(names.RETIRED_BUILD_SYSTEMS):
        scope[name] = import_module(f"spack.package.{name}")
    return {**scope, **V1_GLOBALS, "llnl": import_module("llnl")}


def spack_root(module: Module) -> ContextManager[object]:
    """Spack's shell setup sets SPACK_ROOT, and some recipes make paths of it while they load."""
    if b"SPACK_ROOT" in module.source and re.search(rb"environ\[.SPACK_ROOT", module.source):
        return api.set_env(SPACK_ROOT="/nonexistent/spack")
    return contextlib.ExitStack()
