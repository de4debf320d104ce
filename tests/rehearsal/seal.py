#!/usr/bin/env python3
"""Seals a prebuilt C++ program in each kind of graph whose rehearsed recipe ran no program.

Exits 1 if one is refused, is warned of, or does not run.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

sys.dont_write_bytecode = True

import confine  # noqa: E402
from scratch import Record, Scratch  # noqa: E402

_LANGUAGES = ("c", "cxx", "fortran")
_PROGRAM = b'#include <iostream>\nint main() { std::cout << "hello"; }\n'


class Kind(NamedTuple):
    """All that decides which of gcc's libraries an entry has in its closure."""

    declared: Tuple[str, ...]
    linked: Tuple[str, ...]

    def __str__(self) -> str:
        declared, linked = (",".join(languages) or "nothing" for languages in self)
        return f"declares {declared}, links {linked}"


def kind_of(case: Record, record: Record) -> Optional[Kind]:
    """None for a recipe that runs a program or copies nothing."""
    steps = record["steps"]
    copies = any(step["words"][0] in ("install", "install_tree", "copy_tree") for step in steps)
    if record["raised"] or not copies or any(step["kind"] == "command" for step in steps):
        return None
    nodes, reached = case["graph"]["nodes"], [0]
    for position in reached:
        links = (edge["node"] for edge in nodes[position]["deps"] if "link" in edge["types"])
        reached.extend(node for node in links if node not in reached)

    def languages(positions: Sequence[int]) -> Tuple[str, ...]:
        virtuals = {v for at in positions for edge in nodes[at]["deps"] for v in edge["virtuals"]}
        return tuple(language for language in _LANGUAGES if language in virtuals)

    below = [at for at in reached[1:] if nodes[at]["node"]["name"] != "gcc-runtime"]
    return Kind(languages([0]), languages(below))


def write_recipe(repository: Path, name: str, languages: Sequence[str], rest: str) -> Path:
    folder = repository / "packages" / name
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["has_code = False", 'version("1.0")']
    lines += [f'depends_on("{language}", type="build")' for language in languages]
    body = "".join(f"    {line}\n" for line in [*lines, *rest.splitlines()])
    head = f"from spack.package import *\nclass {name.capitalize()}(Package):\n"
    (folder / "package.py").write_text(head + body)
    return folder


def seal(hstore: str, work: Path, number: int, kind: Kind) -> str:
    """What went wrong, or nothing."""
    repository, library = work / "repo", "lib" + "".join(kind.linked)
    install = "def install(self, spec, prefix):\n    "
    write_recipe(repository, library, kind.linked, install + "mkdirp(prefix.lib)")
    rest = f'depends_on("{library}")\n' * bool(kind.linked)
    rest += install + 'install(join_path(self.package_dir, "greet"), prefix)'
    shutil.copy(work / "greet", write_recipe(repository, f"toy{number}", kind.declared, rest))

    home = str(work / "home")
    settings = {"PATH": "/usr/bin:/bin", "HOME": home, "HSTORE_HOME": home, "TMPDIR": str(work)}
    if number == 0:
        subprocess.run([hstore, "-q", "repo", "add", repository], env=settings, check=True)
    command = [hstore, "-q", "realise", f"toy{number}"]
    built = subprocess.run(command, env=settings, capture_output=True, text=True)
    if built.returncode != 0 or built.stderr:
        return built.stderr.strip() or f"hstore ended with status {built.returncode}"
    ran = subprocess.run([f"{built.stdout.strip()}/greet"], capture_output=True, text=True)
    return "" if ran.stdout == "hello" else f"it does not run: {ran.stderr.strip()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", type=os.path.realpath, help="the binary")
    parser.add_argument("--scratch", type=os.path.realpath, required=True, help="a rehearsal's")
    options = parser.parse_args()
    scratch = Scratch(options.scratch)
    kinds: Dict[Kind, List[str]] = {}
    if not scratch.names("hstore"):
        sys.exit(f"error: {scratch.root} holds no rehearsal\nhint: run rehearse.py first")
    confine.enter(scratch)
    for name in scratch.names("hstore"):
        case, record = scratch.load("cases", name), scratch.load("hstore", name)
        kind = case and record and kind_of(case, record)
        if kind:
            kinds.setdefault(kind, []).append(name)

    work = Path(scratch.work)
    (work / "repo").mkdir()
    (work / "repo/repo.yaml").write_text("repo: {namespace: prebuilt, api: v2.0}\n")
    compiler = ["g++", "-x", "c++", "-", "-o", work / "greet"]
    subprocess.run(compiler, input=_PROGRAM, env={**os.environ, "TMPDIR": str(work)}, check=True)
    failed = False
    for number, (kind, names) in enumerate(sorted(kinds.items(), key=lambda i: -len(i[1]))):
        fault = seal(options.hstore, work, number, kind)
        failed |= bool(fault)
        print(f"{len(names):6} {kind}, as {names[0]}: {fault or 'seals and runs'}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
