"""Compares the CPU time of realising hwloc with that of building it by hand.

Usage: beside_make.py HSTORE. The source must be at hand, as it is from Debian's apt source. Both
sides unpack, configure, make and install, at the same time so that they meet the same load.
"""

import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from bench import hstore_environment, measure, scratch

BY_HAND = """
tar -xf "$0" --strip-components=1
./configure --prefix="$PWD/prefix" "$@"
make
make install
"""


def main(hstore: str) -> None:
    with scratch() as site:
        environment = hstore_environment(site)
        measure([hstore, "mirror", "create", site / "mirror", "hwloc"], env=environment)
        measure([hstore, "develop", "hwloc", "--", "true"], env=environment, cwd=site)
        ask = [hstore, "spec", "--json", "--args", "hwloc"]
        arguments = json.loads(subprocess.check_output(ask, env=environment))["build_args"]
        archive = next(site.glob("mirror/hwloc/*"))
        (site / "tree").mkdir()
        by_hand = ["sh", "-ec", BY_HAND, archive, *arguments["configure_args"]]
        with ProcessPoolExecutor(2) as pool:
            ours = pool.submit(measure, [hstore, "realise", "-j1", "hwloc"], env=environment)
            plain = pool.submit(measure, by_hand, env=environment, cwd=site / "tree")
        hstore_cpu, plain_cpu = ours.result().cpu, plain.result().cpu
    print(
        f"hstore {hstore_cpu:.1f} s, by hand {plain_cpu:.1f} s, ratio {hstore_cpu / plain_cpu:.3f}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
