"""Shows the packages of an hstore profile in this environment, behind its own.

uv looks for what is installed in this folder alone, and would put a wheel of mpi4py over the one
that was built for the site's MPI. So each of the profile's packages has a stand-in here: its
metadata, with a list of files that names nothing else. Uninstalling one harms nothing.
"""

import os
import site
import sys

_HERE = os.path.dirname(__file__)

#: Names the generation that the stand-ins describe.
_STAMP = os.path.join(_HERE, "_hstore_layer.txt")

_INSTALLER = "hstore\n"


def follow(packages: str) -> None:
    """Adds a profile's `site-packages`, and catches up if the profile has changed."""
    if packages in sys.path:
        return
    known = len(sys.path)
    site.addsitedir(packages)
    if not os.path.isdir(packages):
        sys.stderr.write(
            f"warning: {sys.prefix} lies on top of {packages}, which is gone\n"
            "hint: make it again with `python -m venv --clear --system-site-packages`\n"
        )
        return
    generation = ascii(os.path.realpath(packages))
    if _read(_STAMP) != generation:
        try:
            _renew_stand_ins(sys.path[known:])
            _write(_STAMP, generation)
        except OSError:
            # The environment is read-only, or another rank of the job is doing the same.
            pass


def _renew_stand_ins(folders: "list[str]") -> None:
    import shutil

    offered = {name: folder for folder in reversed(folders) for name in _distributions(folder)}
    for name in _distributions(_HERE):
        if name not in offered and _read(os.path.join(_HERE, name, "INSTALLER")) == _INSTALLER:
            shutil.rmtree(os.path.join(_HERE, name))
    present = set(map(_project, _distributions(_HERE)))
    for name, folder in offered.items():
        if _project(name) not in present:
            _add_stand_in(name, os.path.join(folder, name))


def _add_stand_in(name: str, original: str) -> None:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix=".hstore-", dir=_HERE) as scratch:
        draft = os.path.join(scratch, name)
        os.mkdir(draft)
        for file in ("METADATA", "WHEEL", "entry_points.txt", "top_level.txt"):
            if os.path.exists(os.path.join(original, file)):
                shutil.copyfile(os.path.join(original, file), os.path.join(draft, file))
        _write(os.path.join(draft, "INSTALLER"), _INSTALLER)
        files = sorted([*os.listdir(draft), "RECORD"])
        _write(os.path.join(draft, "RECORD"), "".join(f"{name}/{file},,\n" for file in files))
        os.rename(draft, os.path.join(_HERE, name))


def _distributions(folder: str) -> "list[str]":
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [name for name in names if name.endswith(".dist-info")]


def _project(distribution: str) -> str:
    return distribution.partition("-")[0].lower().replace(".", "_")


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
