#!/usr/bin/env python3
"""Times the first index of a repository beside Spack's first `spack list`, and then an edit.

Neither tool contacts the network. Processor time is printed too, since a busy machine stretches
only the other.
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Dict, List, Tuple


def timed(label: str, command: List[str], variables: Dict[str, str]) -> Tuple[float, float]:
    """Runs a command, and returns the seconds that it took in all and on a processor."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.perf_counter(), used()
    subprocess.run(command, env={**os.environ, **variables}, stdout=subprocess.DEVNULL, check=True)
    elapsed, processor = time.perf_counter() - started, used() - before
    print(f"{label:28} {elapsed:8.3f} s {processor:8.3f} s of processor")
    return elapsed, processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="a release binary")
    parser.add_argument("spack", help="the spack command")
    parser.add_argument("repository", help="the folder that holds builtin's repo.yaml")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        repository = scratch / "spack_repo/builtin"
        shutil.copytree(arguments.repository, repository, symlinks=True)
        (scratch / "repos.yaml").write_text(f"repos::\n  builtin: {repository}\n")
        ours = {"HSTORE_HOME": str(scratch / "home"), "HSTORE_OFFLINE": "1"}
        theirs = {"SPACK_USER_CONFIG_PATH": folder, "SPACK_USER_CACHE_PATH": folder + "/cache"}

        peer = timed("spack list", [arguments.spack, "list"], theirs)
        first = timed("hstore repo add", [arguments.hstore, "repo", "add", str(repository)], ours)
        print(f"hstore takes {first[0] / peer[0]:.2f} of Spack's time")

        info = [arguments.hstore, "info", "hdf5"]
        timed("hstore info", info, ours)
        with open(repository / "packages/hdf5/package.py", "a") as recipe:
            recipe.write("EDITED = True\n")
        timed("hstore info, after an edit", info, ours)


if __name__ == "__main__":
    main()
