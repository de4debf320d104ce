"""Points cargo, go, npm and yarn at the packages that hstore fetched for the source's lock files.

`builder/fetch/src/locked` writes a folder for each tool that the build has. The variables are set
after every recipe's hooks, since those give the tools empty caches.
"""

import glob
import json
import os
from typing import Dict, List

from hstore.spec import ConcreteSpec
from hstore.tools import Executable


def use_vendored_packages(root: ConcreteSpec) -> None:
    stage = root.package.stage.path
    for tool, variables in (("cargo", _cargo), ("go", _go), ("npm", _npm), ("yarn", _yarn)):
        folder = os.path.join(stage, "vendored", tool)
        if os.path.isdir(folder):
            os.environ.update(variables(folder, root))


def _cargo(folder: str, _root: ConcreteSpec) -> Dict[str, str]:
    if glob.glob(os.path.join(glob.escape(folder), "git-*")):
        Executable.amendments["cargo"] = _install_locked
    return {"CARGO_HOME": os.path.join(folder, "home"), "CARGO_NET_OFFLINE": "true"}


def _install_locked(arguments: List[str]) -> List[str]:
    """`cargo install` ignores the lock file, which alone has the commit of a git dependency."""
    if arguments[:1] == ["install"] and not {"--locked", "--frozen"} & set(arguments):
        return ["install", "--locked", *arguments[1:]]
    return arguments


def _go(folder: str, _root: ConcreteSpec) -> Dict[str, str]:
    return {"GOPROXY": f"file://{folder}", "GOSUMDB": "off", "GOTOOLCHAIN": "local"}


def _npm(folder: str, root: ConcreteSpec) -> Dict[str, str]:
    return {
        "npm_config_audit": "false",
        "npm_config_cache": folder,
        "npm_config_offline": "true",
        "npm_config_registry": "http://locked.invalid/",
        "npm_config_update_notifier": "false",
        **_node_headers(root),
    }


def _yarn(folder: str, root: ConcreteSpec) -> Dict[str, str]:
    # Yarn 1 reads this file. Later releases read the variables, and refuse unknown ones.
    with open(os.path.join(root.package.stage.path, ".yarnrc"), "w") as settings:
        archives = json.dumps(os.path.join(folder, "archives"))
        settings.write(f"yarn-offline-mirror {archives}\n--install.offline true\n")
    return {
        "YARN_ENABLE_NETWORK": "0",
        "YARN_ENABLE_TELEMETRY": "0",
        "YARN_GLOBAL_FOLDER": folder,
        **_node_headers(root),
    }


def _node_headers(root: ConcreteSpec) -> Dict[str, str]:
    """Without this, a package with C++ in it downloads the headers of Node.js."""
    node = next((spec for spec in root.traverse() if spec.name == "node-js"), None)
    return {"npm_config_nodedir": str(node.prefix)} if node else {}
