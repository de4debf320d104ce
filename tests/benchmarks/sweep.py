#!/usr/bin/env python3
"""Solves every package of a home's repositories, then random requests, and checks each answer.

HSTORE_HOME must name a home with the repositories added. Exits 1 if a solve crashes, gives up,
takes too long or returns a graph that the independent checker rejects.
"""

import argparse
import collections
import json
import os
import random
import resource
import statistics
import subprocess
import sys
from typing import Any, Counter, Iterable, Iterator, List, Tuple

#: The most CPU seconds that one request may take.
LIMIT = 2.0
TIMEOUT = 60
TOOLCHAIN = {"gcc", "gcc-runtime", "glibc"}


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def query(hstore: str, *arguments: str) -> Any:
    """The JSON that a command prints, or None if it fails."""
    try:
        done = subprocess.run(
            [hstore, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return None
    return json.loads(done.stdout.decode()) if done.returncode == 0 else None


def judge(hstore: str, request: str) -> Tuple[str, float, str]:
    """The verdict on one request, its CPU time, and what went wrong."""
    start = children_cpu()
    answer = query(hstore, "check-solve", "--fresh", request)
    seconds = children_cpu() - start
    if answer is None:
        return "crashed", seconds, ""
    if answer["verdict"] == "refused" and not answer["reasons"]:
        return "gave up", seconds, ""
    return answer["verdict"], seconds, answer.get("violation", "")


def random_requests(hstore: str, names: List[str], count: int, seed: int) -> Iterator[str]:
    """Requests that pin a version or flip a variant, of the root or of one node beneath it."""
    chance = random.Random(seed)
    while count > 0:
        name = chance.choice(names)
        graph = query(hstore, "spec", "--fresh", "--json", name) or {"nodes": []}
        nodes = [node for node in graph["nodes"] if node["name"] not in TOOLCHAIN]
        if not nodes:
            continue
        node = chance.choice([nodes[0], chance.choice(nodes)])
        switches = [key for key, value in node["variants"].items() if isinstance(value, bool)]
        if switches and chance.random() < 0.5:
            switch = chance.choice(switches)
            change = ("~" if node["variants"][switch] else "+") + switch
        else:
            versions = query(hstore, "info", "--json", node["name"])["versions"]
            change = "@=" + chance.choice(versions or [node["version"]])
        count -= 1
        yield name + change if node is nodes[0] else f"{name} ^{node['name']}{change}"


def sweep(hstore: str, title: str, requests: Iterable[str]) -> bool:
    verdicts: Counter[str] = collections.Counter()
    times = []
    for request in requests:
        verdict, seconds, detail = judge(hstore, request)
        if verdict in ("valid", "refused") and seconds > LIMIT:
            verdict = "slow"
        if verdict not in ("valid", "refused"):
            print(f"{verdict}: {request} ({seconds:.2f} s) {detail}", flush=True)
        verdicts[verdict] += 1
        times.append((seconds, request))
    if times:
        median, (worst, slowest) = statistics.median(time for time, _ in times), max(times)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        print(f"{title}: {counts}; median {median:.3f} s, worst {worst:.2f} s ({slowest})")
    return set(verdicts) <= {"valid", "refused"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="the binary")
    parser.add_argument("--every", type=int, default=1, help="solve only each Nth name")
    parser.add_argument("--random", type=int, default=1000, help="how many random requests")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ.pop("HSTORE_MIRRORS_ONLY", None)

    names = sorted({row["name"] for row in query(options.hstore, "search", "--json")})
    pinned = random_requests(options.hstore, names, options.random, options.seed)
    passed = [
        sweep(options.hstore, "names", names[:: options.every]),
        sweep(options.hstore, "random requests", pinned),
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
