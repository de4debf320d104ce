#!/usr/bin/env python3
"""Times locking Spack's e4s stack, and locking it again unchanged, with each binary in turn.

The stack's file loses its includes, which hold settings for Spack's own CI. It needs gfortran.
Nothing is built, and hstore runs without a network.
"""

import argparse
import os
import re
import statistics
import tempfile
from pathlib import Path
from typing import Dict, List

from environment import Cost, measure


def prepare(hstore: str, packages: Path, folder: Path) -> None:
    """Writes the stack in `folder`, beside a home that has indexed the recipes."""
    text = (packages / "stacks/e4s/spack.yaml").read_text()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spack.yaml").write_text(re.sub(r"^  include:\n(  - .*\n)+", "", text, flags=re.M))
    if not (folder / "home").exists():
        measure([*command(hstore, folder), "repo", "add", f"{packages}/repos/spack_repo/builtin"])
    measure([*command(hstore, folder), "lock", str(folder)])


def command(hstore: str, folder: Path) -> List[str]:
    return ["env", f"HSTORE_HOME={folder}/home", "HSTORE_APT=0", hstore]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="a checkout of spack-packages")
    parser.add_argument("hstore", nargs="+", help="release builds")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to work in, which keeps the indexes")
    arguments = parser.parse_args()
    os.environ.pop("HSTORE_MIRRORS_ONLY", None)
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.keep or Path(scratch)).resolve()
        folders = {hstore: work / str(number) for number, hstore in enumerate(arguments.hstore)}
        for hstore, folder in folders.items():
            prepare(hstore, arguments.packages.resolve(), folder)
        costs: Dict[str, List[Cost]] = {}
        for _ in range(arguments.runs):
            for hstore, folder in folders.items():
                (folder / "hstore.lock").unlink()
                for title in ("first", "again"):
                    cost = measure([*command(hstore, folder), "lock", str(folder)])
                    costs.setdefault(f"{hstore}, {title}", []).append(cost)
        for title, runs in costs.items():
            print(f"{title}: {Cost(*map(statistics.median, zip(*runs)))}")


if __name__ == "__main__":
    main()
