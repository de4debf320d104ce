"""Times 200 independent builds that each sleep 5 s on a Slurm cluster of 8 slots.

Usage: slurm_speedup.py HSTORE, as root. It needs munge, slurmctld, slurmd and slurm-client.
"""

import subprocess
import sys
from pathlib import Path

from bench import hstore_environment, measure, scratch, write_recipe

BUILDS = 200
SECONDS = 5
SLOTS = 8
CLUSTER = Path(__file__).resolve().parent.parent / "slurm" / "cluster"


def main(hstore: str) -> None:
    with scratch() as site:
        names = [f"p{number}" for number in range(BUILDS)]
        for name in names:
            write_recipe(site, name, [], f"sleep {SECONDS}; touch $0/file")
        environment = hstore_environment(site)
        environment["PATH"] = f"{site}/slurm/bin:{environment['PATH']}"
        measure([hstore, "spec", *names], env=environment)
        start = [str(CLUSTER), str(site / "slurm")]
        with subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
            if not cluster.stdout or cluster.stdout.readline() != b"ready\n":
                raise SystemExit("Slurm did not start")
            cost = measure([hstore, "realise", "--executor=slurm", *names], env=environment)
    ideal = BUILDS * SECONDS / SLOTS
    print(
        f"{cost.wall:.0f} s against an ideal {ideal:.0f} s: {ideal / cost.wall:.0%} of the speed-up"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
