"""Imports at once what a recipe imports only inside its functions.

A build has only the files that were read when the recipe was indexed, and only those are hashed.
"""

import contextlib
import re
from types import CodeType

from hstore.loading import helpers
from hstore.loading.spack_names import Importer
from hstore.recipe.modules import Module, names_in

#: An indented statement that imports from a repository.
_INNER_IMPORT = re.compile(
    rb"\n[ \t]+((?:from|import) +(?:spack_repo|spack\.pkg|spack\.build_systems|\.)"
    rb"[^#\n(]*(?:\([^)]*\))?)"
)

#: The first name of any indented import.
_ANY_INNER_IMPORT = rb"\n[ \t]+(?:from|import) +(\w+)"
#: A module of a repository, outside comments and strings.
_DOTTED_NAME = rb"""(?m)^[^#"'\n]*?\b(spack\.(?:build_systems|pkg\.\w+)\.\w+)"""


def run(module: Module, code: CodeType, import_module: Importer) -> None:
    statements = _INNER_IMPORT.findall(module.source)
    if any(each.search_path for each in module.closure()):
        inner = re.findall(_ANY_INNER_IMPORT, module.source)
        statements += [b"import " + top for top in inner if helpers.find(module, top.decode())]
    for text in statements:
        try:
            exec(text.strip(), dict(vars(module.module)))
        except Exception:
            continue  # It fails again if that function is ever called.
    if module.api == 1 and "spack" in names_in(code):
        _import_dotted_names(module, import_module)


def _import_dotted_names(module: Module, import_module: Importer) -> None:
    """Imports `spack.pkg.site.tool` for a function that names it with no import statement."""
    for name in re.findall(_DOTTED_NAME, module.source):
        known, count = module.closure(), len(module.imports)
        with contextlib.suppress(Exception):
            import_module(name.decode())
        # The order of a recipe's files is part of its digest.
        module.imports[count:] = [new for new in module.imports[count:] if new not in known]
