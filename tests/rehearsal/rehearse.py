#!/usr/bin/env python3
"""Rehearses the build of every recipe with no sources, under hstore and beside Spack.

Exits 1 if a recipe raises under hstore alone. README.md has the method.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, List

sys.dont_write_bytecode = True

import confine  # noqa: E402
import report  # noqa: E402
from compare import Outcome, Verdict  # noqa: E402
from home import Home  # noqa: E402
from scratch import Scratch  # noqa: E402

HERE = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    path, add = os.path.realpath, parser.add_argument
    add("hstore", type=path, help="the binary")
    add("repositories", type=path, nargs="+", help="the last is rehearsed, and shadows the others")
    add("--scratch", type=path, required=True, help="where all is written, and kept for next time")
    add("--spack", type=path, help="a checkout of Spack to compare with")
    add("--package", type=path, help="hstore's Python package (default: this checkout's)")
    add("--only", nargs="+", metavar="NAME", help="rehearse only these")
    add("--sample", type=int, metavar="N", help="rehearse only N, the same each time")
    again = "repeat hstore's side of these; for `raising`, Spack's too"
    add("--again", choices=["raising", "differing", "all"], help=again)
    add("--solve", action="store_true", help="with --again, solve them again too")
    add("--report", action="store_true", help="rehearse nothing, and report on the records")
    add("--examples", type=int, default=3, metavar="N", help="names to list for each kind")
    return parser.parse_args()


class Worker:
    """One side. Each has a process of its own, since each has a module called `spack`."""

    def __init__(self, script: str, settings: Dict[str, Any]) -> None:
        self._script, own = script, settings["scratch"]
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": f"{own}/user",
            "TMPDIR": f"{own}/work",
            "LC_ALL": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            "PYTHONPYCACHEPREFIX": f"{own}/bytecode",
            "SPACK_DISABLE_LOCAL_CONFIG": "1",
        }
        command = [sys.executable, "-S", str(HERE / script), json.dumps(settings)]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe)

    def rehearse(self, name: str) -> None:
        pipes: Any = self._process
        os.write(pipes.stdin.fileno(), f"{name}\n".encode())
        if not pipes.stdout.readline():
            sys.exit(f"error: {self._script} ended at {name}")

    def close(self) -> None:
        self._process.communicate()


def choose(options: argparse.Namespace, home: Home) -> List[str]:
    """The names to rehearse, shuffled so that a run that is cut short is a fair sample."""
    last = f"rehearsed-{len(options.repositories) - 1}"
    namespaces = {row["namespace"] for row in home.repositories() if row["name"] == last}
    names = sorted(row["name"] for row in home.packages() if row["namespace"] in namespaces)
    unknown = sorted(set(options.only or ()) - set(names))
    if unknown:
        sys.exit(f"error: {options.repositories[-1]} has no recipe {', '.join(unknown)}")
    random.Random(0).shuffle(names)
    return options.only or names[: options.sample]


def forget(again: str, scratch: Scratch, name: str) -> None:
    """Drops the records that are to be made again."""
    outcome = Outcome(scratch, name)
    if again == "raising":
        for side in ("hstore", "spack") if outcome.raised else ():
            scratch.drop(side, name)
    elif again == "all" or outcome.raised or any(outcome.differences()):
        scratch.drop("hstore", name)


def rehearse(options: argparse.Namespace, scratch: Scratch, home: Home, names: List[str]) -> None:
    settings = {
        "scratch": scratch.root,
        "package": options.package or str(HERE.parents[1] / "recipes/loader/python"),
        "spack": options.spack,
        "roots": home.roots(),
        "solve": options.solve,
        "jobs": 7,
    }
    ours = Worker("under_hstore.py", settings)
    theirs = options.spack and Worker("under_spack.py", settings)
    for count, name in enumerate(names, 1):
        if options.again:
            forget(options.again, scratch, name)
        if not scratch.has("hstore", name):
            ours.rehearse(name)
        if theirs:
            theirs.rehearse(name)
        if count % 500 == 0:
            print(f"{count} of {len(names)}", file=sys.stderr)
    for worker in filter(None, (ours, theirs)):
        worker.close()


def main() -> int:
    options = parse_arguments()
    scratch = Scratch(options.scratch)
    os.makedirs(scratch.root, exist_ok=True)
    confine.enter(scratch)
    home = Home(scratch)
    home.install(options.hstore)
    home.add(options.repositories)
    names = choose(options, home)
    if not options.report:
        rehearse(options, scratch, home, names)
    verdicts = report.write((Outcome(scratch, name) for name in names), options.examples)
    return int(Verdict.HSTORE_RAISES in verdicts)


if __name__ == "__main__":
    sys.exit(main())
