#!/usr/bin/env python3
"""Times `hstore spec` beside `spack spec`, as whole processes with warm indexes.

HSTORE_HOME must name a home with Spack's recipes added. Spack must be set up with the same recipes
and compiler, and with its cache of results turned off.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import time
from typing import List, Tuple

PACKAGES = ["zlib", "mpich", "hdf5", "petsc", "trilinos", "py-torch"]
REPEATS = 9


def measure(command: List[str]) -> Tuple[float, float]:
    """The seconds that a command takes, and its peak memory in megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = status
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="the binary")
    parser.add_argument("--spack", type=shlex.split, help="the command that runs Spack")
    options = parser.parse_args()
    os.environ.pop("HSTORE_MIRRORS_ONLY", None)
    if options.spack:
        measure([*options.spack, "spec", PACKAGES[0]])

    ratios = []
    for package in PACKAGES:
        runs = [measure([options.hstore, "spec", "--fresh", package]) for _ in range(REPEATS)]
        seconds, megabytes = sorted(runs)[REPEATS // 2]
        line = f"{package:10} hstore {seconds * 1000:7.1f} ms {megabytes:4.0f} MB"
        if options.spack:
            theirs, their_megabytes = measure([*options.spack, "spec", "--fresh", package])
            ratios.append(theirs / seconds)
            line += f"   Spack {theirs:6.1f} s {their_megabytes:5.0f} MB   {ratios[-1]:6.0f} times"
        print(line, flush=True)
    if ratios:
        print(f"median {statistics.median(ratios):.0f} times, least {min(ratios):.0f} times")


if __name__ == "__main__":
    main()
