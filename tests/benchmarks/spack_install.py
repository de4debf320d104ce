#!/usr/bin/env python3
"""Times `hstore sync` beside `spack install --cache-only`, each from its lock into an empty store.

Spack must trust the cache's key, and have the cache as a mirror. Both keep their indexes warm.
"""

import argparse
import os
import shlex
import shutil
import statistics
from pathlib import Path

from bench import measure, scratch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="a release build, whose home has the recipes and the cache")
    parser.add_argument("spack", type=shlex.split, help="the command that runs Spack")
    parser.add_argument("environment", type=Path, help="holds spack.yaml and spack.lock")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    hstore, runs = options.hstore, []
    with scratch() as folder:
        project = shutil.copytree(options.environment, folder / "project", symlinks=True)
        measure([hstore, "lock", project])
        # The first round warms both up.
        for number in range(options.repeats + 1):
            tree = f"config:install_tree:root:{folder}/tree{number}"
            spack = [*options.spack, "-e", project, "-c", tree]
            os.sync()
            theirs = measure([*spack, "install", "--cache-only"])
            os.sync()
            ours = measure([hstore, "sync", "--locked", "--no-build", project])
            runs.append((theirs, ours))
            measure([hstore, "profile", "delete", project])
            measure([hstore, "gc"])
    for clock in ["wall", "cpu"]:
        slow, fast = (statistics.median(getattr(it, clock) for it in row) for row in zip(*runs[1:]))
        print(f"{clock}: Spack {slow:.2f} s, hstore {fast:.2f} s: {slow / fast:.1f} times as fast")


if __name__ == "__main__":
    main()
