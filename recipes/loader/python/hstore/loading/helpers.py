"""Modules that a recipe reaches by putting a folder of its repository on `sys.path`.

The library imports them as it does build systems, so that they are hashed and kept with the recipe,
and so that two repositories can each have a `common.py`.
"""

import contextlib
import os
import sys
from typing import Iterator, List, Optional

from hstore.recipe.modules import Module
from hstore.tools.language import StrPath

#: Python's own folders and ours, which may lie beneath the folder of a loose recipe.
_STANDARD_PATH = frozenset(sys.path)


@contextlib.contextmanager
def own_search_path(module: Module) -> Iterator[None]:
    """Keeps what a module adds to `sys.path` for it and its importers, and from all others."""
    before = sys.path[:]
    try:
        yield
    finally:
        own = module.search_path = [entry for entry in sys.path if _inside(module, entry)]
        sys.path[:] = [entry for entry in sys.path if entry in before or entry not in own]


def find(module: Module, top: str) -> Optional[List[str]]:
    """The folder, in parts from the repository's root, where `import top` in `module` leads."""
    if top in sys.modules:
        return None
    inherited = (entry for each in module.closure() for entry in each.search_path)
    for entry in [*sys.path, *inherited]:
        folder = _inside(module, entry)
        if folder:
            path = os.path.join(folder, top)
            if os.path.isfile(path + ".py") or os.path.isdir(path):
                relative = os.path.relpath(folder, module.repository.root)
                return [] if relative == os.curdir else relative.split(os.sep)
    return None


def _inside(module: Module, entry: StrPath) -> Optional[str]:
    """`entry` as a path beneath the module's repository, if it is one."""
    if entry in _STANDARD_PATH:
        return None
    path, own = os.path.normpath(entry), os.path.dirname(module.path)
    if _is_beneath(path, module.repository.root):
        return path
    # The recipe's folder may be a link, which `os.path.realpath(__file__)` has followed.
    real = os.path.realpath(own)
    return own + path[len(real) :] if _is_beneath(path, real) else None


def _is_beneath(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(os.path.join(folder, ""))
