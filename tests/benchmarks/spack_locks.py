#!/usr/bin/env python3
"""Locks the roots of each given spack.lock, and counts the packages that stay as Spack had them.

HSTORE_HOME must name a home with Spack's recipes added. Roots are asked for by name alone, so all
that is kept comes from the lock; only namesakes get their versions. Externals, the toolchain and
packages whose recipes have lost the version are not counted, nor a variant that a recipe has lost.
"""

import argparse
import functools
import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any, Dict, Iterator

from bench import scratch

TOOLCHAIN = {"compiler-wrapper", "gcc-runtime", "glibc"}

Node = Dict[str, Any]


def ask(hstore: str, *arguments: str) -> Any:
    """The JSON that a query prints, or None if it fails."""
    pipe = subprocess.PIPE
    done = subprocess.run([hstore, *arguments, "--json"], stdout=pipe, stderr=pipe)
    return json.loads(done.stdout) if done.returncode == 0 else None


@functools.lru_cache(maxsize=None)
def recipe(hstore: str, name: str) -> Node:
    return ask(hstore, "info", name) or {"versions": []}


def named(node: Node) -> Node:
    """The first format had the name as the one key."""
    return node if "name" in node else next({"name": k, **v} for k, v in node.items())


def values(value: Any) -> Any:
    return sorted(map(str, value if isinstance(value, list) else [value]))


def requests(hstore: str, lock: Node) -> Iterator[str]:
    roots = [named(lock["concrete_specs"][root["hash"]]) for root in lock["roots"]]
    namesakes = Counter(root["name"] for root in roots)
    for root in roots:
        name, version = root["name"], str(root["version"])
        versions = recipe(hstore, name)["versions"]
        if namesakes[name] > 1 and version in versions:
            yield f"{name}@={version}"
        elif namesakes[name] == 1 and versions:
            yield name


def outcomes(hstore: str, lock: Node, ours: Node) -> Iterator[str]:
    for old in map(named, lock["concrete_specs"].values()):
        version = str(old["version"])
        if old.get("external") or old["name"] in TOOLCHAIN:
            continue
        namesakes = [new for new in ours["nodes"] if new["name"] == old["name"]]
        same = [new for new in namesakes if new["version"] == version]
        if not same and version not in recipe(hstore, old["name"])["versions"]:
            yield "version gone"
        elif not namesakes:
            yield "not needed"
        else:
            was = old["parameters"]
            kept = (
                all(values(was[k]) == values(v) for k, v in new["variants"].items() if k in was)
                for new in same
            )
            yield "kept" if any(kept) else "changed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore")
    parser.add_argument("locks", nargs="+", type=Path)
    options = parser.parse_args()
    total: Dict[str, int] = Counter()
    for path in options.locks:
        lock = json.loads(path.read_text())
        known = sorted(set(requests(options.hstore, lock)))
        # Namesakes among the roots show that Spack did not unify them.
        unify = "false" if any("@" in root for root in known) else "'when_possible'"
        with scratch() as project:
            (project / "spack.lock").write_text(path.read_text())
            (project / "hstore.toml").write_text(f"roots = {known}\nunify = {unify}")
            ours = ask(options.hstore, "lock", str(project))
        counts = Counter(outcomes(options.hstore, lock, ours)) if ours else Counter(failed=1)
        print(path.parent.name, f"(version {lock['_meta']['lockfile-version']})", dict(counts))
        total = counts + Counter(total)
    share = total["kept"] / (total["kept"] + total["changed"])
    print(f"{dict(total)}: {share:.1%} of those that are still needed are kept")


if __name__ == "__main__":
    main()
