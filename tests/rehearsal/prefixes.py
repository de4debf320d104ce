"""Stand-ins for what a build starts from: its dependencies' prefixes, and its stage."""

import os
from typing import Any, Callable, Dict, List, Tuple

from scratch import Record, Scratch

#: What hooks look for in a prefix, beyond the files that are named after its package.
_FILES = {
    "python": "bin/python{0}.{1} bin/python{0} include/python{0}.{1}/pyconfig.h"
    " include/python{0}.{1}/Python.h lib/libpython{0}.{1}.so lib/libpython{0}.{1}.a",
    "python-venv": "bin/python bin/python3",
    "gmake": "bin/make",
}


def of_graph(scratch: Scratch, graph: Record) -> List[str]:
    """The prefix of each node. The root is the first."""
    nodes = [vertex["node"] for vertex in graph["nodes"]]
    return [scratch.prefix, *(_prefix(scratch, node) for node in nodes[1:])]


def _prefix(scratch: Scratch, node: Record) -> str:
    external = node["external"]
    return external["prefix"] if external else f"{scratch.store}/{node['name']}-{node['version']}"


def furnish(scratch: Scratch, graph: Record) -> None:
    """Gives each dependency the files that a package of its name is likely to have."""
    for vertex in graph["nodes"][1:]:
        node = vertex["node"]
        prefix, name = _prefix(scratch, node), node["name"]
        if node["external"] or os.path.isdir(prefix):
            continue
        library = name if name.startswith("lib") else f"lib{name}"
        usual = f"bin/{name} include/{name}.h lib/{library}.so lib/{library}.a lib/pkgconfig/a.pc"
        special = _FILES.get(name, "").format(*node["version"].split("."), "0")
        if name.startswith("py-"):
            special += " lib/python/site-packages/module.py"
        if name.startswith("intel-oneapi-"):
            component = _oneapi_component(node)
            special += f" {component}/include/a.h {component}/include/fftw/a.h {component}/lib/a.so"
        for file in f"{usual} {special}".split():
            create_file(f"{prefix}/{file}")


def _oneapi_component(node: Record) -> str:
    folder = node["name"].split("-")[2].replace("compilers", "compiler")
    return f"{folder}/{'.'.join(node['version'].split('.')[:2])}"


def create_file(path: str) -> None:
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o755))


def lay_out(scratch: Scratch, root: Record) -> Dict[str, str]:
    """Makes the folders of a build, and returns the variables that it starts with."""
    home, temporary = f"{scratch.build}/home", f"{scratch.build}/tmp"
    for folder in (scratch.source, home, temporary, f"{scratch.build}/wrappers/bin"):
        os.makedirs(folder)
    # Both sides refuse an installation that leaves the prefix empty.
    create_file(f"{scratch.prefix}/.installed")
    if root["name"].startswith("intel-oneapi-"):  # They check what their installer left.
        os.makedirs(f"{scratch.prefix}/{_oneapi_component(root)}")
    fixed = {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "USER": "hstore", "LC_ALL": "C.UTF-8"}
    return {**fixed, "HOME": home, "TMPDIR": temporary}


def archive(scratch: Scratch, package: Any, version: str) -> str:
    """The downloaded file. Only its suffix matters: a wheel is installed as it is."""
    details = next((value for key, value in package.versions.items() if str(key) == version), {})
    url = details.get("url") or getattr(package, "url", None)
    suffix = ".whl" if isinstance(url, str) and url.endswith(".whl") else ".tar.gz"
    return f"{scratch.stage}/source{suffix}"


def resources(
    scratch: Scratch, package: Any, holds: Callable[[Any], bool]
) -> List[Tuple[str, str]]:
    """The name and folder of each resource whose condition holds."""
    needed = (one for when, listed in package.resources.items() if holds(when) for one in listed)
    return [(one.name or "", f"{scratch.stage}/resource-{one.name}") for one in needed]


def drop_promises(package: Any) -> None:
    """Nothing is really installed, so the files that a recipe promises are not there."""
    package.sanity_check_is_file = package.sanity_check_is_dir = []
