"""The Package API: what `from spack.package import *` gives a recipe."""

import hstore.build.api
import hstore.tools
from hstore.api.classes import Package, PackageBase
from hstore.build.api import *  # noqa: F403
from hstore.recipe.conditions import default_args, when
from hstore.recipe.detection import find_compilers, libc_from_dynamic_linker
from hstore.recipe.directives import (
    build_system,
    can_splice,
    conflicts,
    depends_on,
    extends,
    license,
    maintainers,
    patch,
    provides,
    redistribute,
    requires,
    resource,
    variant,
    version,
)
from hstore.recipe.urls import join_url, substitute_version_in_url
from hstore.recipe.variants import (
    any_combination_of,
    auto_or_any_combination_of,
    conditional,
    disjoint_sets,
)
from hstore.spec import ALL_DEPTYPES as all_deptypes
from hstore.spec import Spec
from hstore.tools import *  # noqa: F403
from hstore.version import Version, ver

__all__ = [
    "Package",
    "PackageBase",
    "Spec",
    "Version",
    "all_deptypes",
    "any_combination_of",
    "auto_or_any_combination_of",
    "build_system",
    "can_splice",
    "conditional",
    "conflicts",
    "default_args",
    "depends_on",
    "disjoint_sets",
    "extends",
    "find_compilers",
    "join_url",
    "libc_from_dynamic_linker",
    "license",
    "maintainers",
    "patch",
    "provides",
    "redistribute",
    "requires",
    "resource",
    "substitute_version_in_url",
    "variant",
    "ver",
    "version",
    "when",
]
__all__ += hstore.tools.__all__
__all__ += hstore.build.api.__all__
