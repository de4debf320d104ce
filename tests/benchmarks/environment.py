#!/usr/bin/env python3
"""Times `hstore lock` beside `spack concretize` on one environment of recipes tagged e4s.

Both read the same spack.yaml, with `unify: when_possible`, the host's gcc and no reuse. Each has
indexed the recipes before it is timed. Nothing is built, and both run without a network.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import List, NamedTuple, Sequence

TAGGED = re.compile(r'^\s*tags = .*"e4s"', re.MULTILINE)
OFFLINE = ["unshare", "--map-current-user", "--net"]


class Cost(NamedTuple):
    """What one command took."""

    seconds: float
    cpu_seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.mebibytes:.0f} MiB"


def measure(command: Sequence[str]) -> Cost:
    """Runs a command that must succeed."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen([*OFFLINE, *command], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = status
        if status:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def write_environment(folder: Path, repository: Path, roots: Sequence[str]) -> str:
    """Writes a spack.yaml, and returns its folder."""
    gcc = shutil.which("gcc") or "gcc"
    version = subprocess.check_output([gcc, "-dumpfullversion"]).decode().strip()
    # Nothing is compiled, so gcc itself can stand in for a missing front end.
    programs = {"c": "gcc", "cxx": "g++", "fortran": "gfortran"}
    compilers = {language: shutil.which(name) or gcc for language, name in programs.items()}
    external = {
        "spec": f"gcc@{version} languages:=c,c++,fortran",
        "prefix": str(Path(gcc).parents[1]),
        "extra_attributes": {"compilers": compilers},
    }
    settings = {
        "specs": list(roots),
        "view": False,
        "repos": {"builtin:": str(repository)},
        "concretizer": {
            "unify": "when_possible",
            "reuse": False,
            "targets": {"granularity": "generic"},
            "concretization_cache": {"enable": False},
        },
        "packages": {"gcc": {"externals": [external]}},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spack.yaml").write_text(json.dumps({"spack": settings}, indent=2))
    return str(folder)


def tagged_recipes(repository: Path) -> List[str]:
    """The names of the recipes whose own file has the tag."""
    files = sorted(repository.glob("packages/*/package.py"))
    tagged = (file for file in files if TAGGED.search(file.read_text(encoding="utf-8")))
    return [file.parent.name.lstrip("_").replace("_", "-") for file in tagged]


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="Spack's builtin repository")
    parser.add_argument("--hstore", default="hstore", help="a release build")
    parser.add_argument("--spack", help="the peer, with clingo; without it only hstore is timed")
    parser.add_argument("--roots", type=int, default=50, help="how many recipes to compare on")
    parser.add_argument("--runs", type=int, default=3, help="how often hstore is timed")
    parser.add_argument("--keep", type=Path, help="a folder to work in, which keeps the indexes")
    return parser.parse_args()


def compare(arguments: argparse.Namespace, work: Path) -> None:
    """Prints the figures."""
    repository = arguments.repository.resolve()
    os.environ.pop("HSTORE_MIRRORS_ONLY", None)
    os.environ.update(
        HSTORE_HOME=str(work / "hstore"),
        HSTORE_APT="0",
        SPACK_USER_CACHE_PATH=str(work / "spack"),
        SPACK_DISABLE_LOCAL_CONFIG="1",
    )

    def lock(name: str, roots: Sequence[str]) -> List[str]:
        folder = write_environment(work / name, repository, roots)
        # Like the peer, it starts with no lock.
        with contextlib.suppress(FileNotFoundError):
            Path(folder, "hstore.lock").unlink()
        return [arguments.hstore, "lock", folder]

    def solves(name: str) -> bool:
        command = [*OFFLINE, *lock("alone", [name])]
        return subprocess.run(command, stderr=subprocess.DEVNULL).returncode == 0

    tagged = tagged_recipes(repository)
    solvable = [name for name in tagged if solves(name)]
    print(f"{len(solvable)} of {len(tagged)} recipes tagged e4s solve alone", flush=True)
    print(f"hstore, all {len(solvable)}: {measure(lock('all', solvable))}", flush=True)

    count = min(arguments.roots, len(solvable))
    sample = [solvable[step * len(solvable) // count] for step in range(count)]
    runs = [measure(lock("sample", sample)) for _ in range(arguments.runs)]
    ours = Cost(*map(statistics.median, zip(*runs)))
    print(f"hstore, {count}: {ours}", flush=True)
    if arguments.spack:
        warm_up = write_environment(work / "warm-up", repository, ["zlib"])
        measure([arguments.spack, "-e", warm_up, "concretize", "--force"])
        theirs = measure([arguments.spack, "-e", str(work / "sample"), "concretize", "--force"])
        print(f"spack, {count}: {theirs}")
        by_clock, by_cpu = theirs.seconds / ours.seconds, theirs.cpu_seconds / ours.cpu_seconds
        print(f"hstore is {by_clock:.0f} times as fast by the clock, and {by_cpu:.0f} by CPU time")


def main() -> None:
    """Runs the comparison in a folder of its own."""
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments, (arguments.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
