"""From a recipe's file to its package class."""

import json
import os
from typing import Any, Dict, Optional, Type

from hstore.api.classes import Package, PackageBase
from hstore.channel import RECIPE_MARK
from hstore.loading.library import Library
from hstore.loading.spack_names import SpackName, unsupported
from hstore.recipe import names
from hstore.recipe.modules import Module, Repository


def class_in(module: Module, attributes: Optional[Dict[str, Any]] = None) -> Type[PackageBase]:
    """The package class of a recipe that has been run. A loose one takes its name from it.

    `attributes` replace the class's own, for as long as the module is loaded.
    """
    scope = vars(module.module)
    cls = scope.get(names.class_of(module.package))
    if isinstance(cls, SpackName):
        raise unsupported(cls)
    if module.repository.namespace == names.LOOSE and not _is_defined_in(cls, module):
        defined = [value for value in scope.values() if _is_defined_in(value, module)]
        if not defined:
            raise ImportError(f"{module.path} defines no package class")
        cls = defined[-1]
        module.package = names.package_of_class(cls.__name__)
    if not (isinstance(cls, type) and issubclass(cls, PackageBase)):
        expected = names.class_of(module.package)
        raise ImportError(f"{module.path} must define the package class {expected}")
    cls.name = module.package
    for name, value in (attributes or {}).items():
        setattr(cls, name, value)
    return cls


def _is_defined_in(value: object, module: Module) -> bool:
    is_package = isinstance(value, type) and issubclass(value, PackageBase)
    return is_package and vars(value).get(RECIPE_MARK) is module


def package_class(
    snapshot: Optional[Dict[str, Any]], name: str, namespace: str
) -> Type[PackageBase]:
    """The class in a snapshot. With none, a class that has only the defaults."""
    if snapshot is None:
        return type(names.class_of(name), (Package,), {"name": name, "namespace": namespace})
    library, home = Library(snapshot["repositories"]), snapshot["repositories"][0]
    path = os.path.join(home["root"], snapshot["files"][0]["path"])
    module = library.recipe_module(Repository(**home), path, snapshot["name"])
    library.run(module)
    return class_in(module, json.loads(snapshot.get("attributes") or "{}"))
