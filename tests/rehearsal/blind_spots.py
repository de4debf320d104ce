"""What a rehearsal runs without complaint and a real build would trip over."""

import json
import os
import re
from typing import Iterator, Set, Tuple

from scratch import Record

#: Programs that are not named after the package that installs them.
_PROVIDERS = {
    "autoconf": "autoreconf autoheader autom4te autoupdate",
    "automake": "aclocal",
    "binutils": "gprof",
    "cmake": "ctest",
    "cuda": "nvcc",
    "gettext": "autopoint msgfmt",
    "hip": "hipcc",
    "java": "java javac jar",
    "libtool": "libtoolize",
    "llvm": "clang clang++ llvm-config",
    "libxml2": "xmlcatalog",
    "maven": "mvn",
    "mpi": "mpicc mpicxx mpic++ mpif77 mpif90 mpifort mpirun mpiexec",
    "node-js": "node",
    "perl": "cpan",
    "pkgconfig": "pkg-config",
    "py-pip": "pip pip3",
    "qmake": "qmake",
    "qt": "qmake",
    "r": "R Rscript",
    "racket": "raco",
    "ruby": "gem rake bundle",
    "rust": "cargo rustc",
    "tcsh": "csh",
    "visit": "xml2cmake",
}

_BUILD = re.compile(r"(?<![\w./-])(?:-[IL])?/build/(wrappers|stage|tmp|home)\b")


def unseen_programs(case: Record, record: Record) -> Set[str]:
    """The programs that were run or required, which neither the sandbox nor a dependency has."""
    shown = set(case["programs"]) | _provided(case["graph"], record)
    shown.update(map(os.path.basename, record["files"]))
    wanted = set()
    for step in record["steps"]:
        if step["kind"] == "search" and step["required"] and not shown.intersection(step["words"]):
            wanted.add(step["words"][0])
        elif step["kind"] == "command":
            words = step["words"]
            program = (words[2].split() or ["sh"])[0] if words[:2] == ["sh", "-c"] else words[0]
            folder, name = os.path.split(program)
            if folder in ("", "/on-path", "/usr/bin", "/bin") and name not in shown:
                wanted.add(name)
    return wanted


def _provided(graph: Record, record: Record) -> Set[str]:
    """A guess, since the prefixes are invented: what the packages on `PATH` are called."""
    path = (record["environment"] or {}).get("PATH", "")
    programs = set()
    for node in (vertex["node"] for vertex in graph["nodes"][1:]):
        if f"/store/{node['name']}-{node['version']}/" in path:
            for name in (node["name"], *node["provides"]):
                programs.update([name, name.partition("py-")[2]], _PROVIDERS.get(name, "").split())
    return programs


def build_paths(record: Record) -> Iterator[Tuple[str, str]]:
    """Each lasting write that names the build's own folder: its kind, and where it is."""
    writes = [(path, text) for path, text in record["files"].items() if path.startswith("/prefix/")]
    for step in record["steps"]:
        if step["kind"] == "edit" and step["words"][0] == "filter_file":
            paths = (os.path.join(step["cwd"], word) for word in step["words"][3:])
            writes += [(path, step["words"][2]) for path in paths if path.startswith("/prefix/")]
    writes.append(("the run environment", json.dumps(record.get("run_environment"))))
    for path, text in writes:
        for folder in sorted(set(_BUILD.findall(text))):
            what = "a link" if text.startswith("-> ") else "a file" if path[0] == "/" else path
            yield f"{what} names /build/{folder}", path
