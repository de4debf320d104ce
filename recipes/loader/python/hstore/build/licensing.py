"""Licence files. They stay in the site's folder, and an installed package links to them."""

import filecmp
import os
from typing import Any, Dict, List, Optional

from hstore.build.package import ConcretePackage
from hstore.tools import EnvironmentModifications, InstallError, mkdirp

#: Lists that the products of many vendors share, so that none may replace what is there.
_SHARED_VARIABLES = ("LM_LICENSE_FILE", "RLM_LICENSE")


def requirement(package: ConcretePackage) -> Optional[Dict[str, Any]]:
    """What the package needs in order to run, for a message to its builder."""
    if not package.license_required:
        return None
    return {
        "file": package.global_license_file,
        "variables": list(package.license_vars),
        "url": str(package.license_url or ""),
    }


def variables(package: ConcretePackage) -> EnvironmentModifications:
    """Points the package's `license_vars` at its licence. The recipe's own hooks come later."""
    env = EnvironmentModifications()
    licence = _licence(package)
    for name in package.license_vars if licence else ():
        if name in _SHARED_VARIABLES:
            env.append_path(name, licence)
        else:
            env.set(name, licence)
    return env


def link(package: ConcretePackage) -> None:
    """Makes each of `license_files`, and each copy of the licence, a link to it.

    The links are made even if there is no licence yet, since an entry never changes.
    """
    licence = _licence(package)
    if not licence:
        return
    prefix = os.path.realpath(package.prefix)
    named = [os.path.normpath(os.path.join(prefix, name)) for name in package.license_files]
    for path in named + _copies(licence, prefix):
        folder = os.path.realpath(os.path.dirname(path))
        if os.path.commonpath([prefix, folder]) != prefix:
            raise InstallError(f"`license_files` names {path}, which is outside the prefix")
        mkdirp(folder)
        os.chmod(folder, 0o755)
        if os.path.lexists(path):
            os.remove(path)
        os.symlink(licence, path)


def _licence(package: ConcretePackage) -> Optional[str]:
    is_ours = package.license_required and not package.spec.external
    return package.global_license_file if is_ours else None


def _copies(licence: str, prefix: str) -> List[str]:
    if not os.path.isfile(licence) or not os.path.getsize(licence):
        return []
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(prefix) for name in names)
    files = (path for path in paths if not os.path.islink(path) and os.access(path, os.R_OK))
    return [path for path in files if filecmp.cmp(licence, path, shallow=False)]
