#!/usr/bin/env python3
"""Times a warm `hstore spec` with a Spack index of 50,000 builds, beside the same solve with none.

HSTORE_HOME must name a home with Spack's recipes added. The index holds the graphs of a seeded
sample of packages, and of those that are timed, over and over under new hashes, as a cache does
that is rebuilt every week. Every build could run here. Only the manifests that are asked for exist.
"""

import argparse
import hashlib
import json
import os
import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any, Dict, List, Tuple

from bench import measure, scratch
from reuse import salted
from solve import PACKAGES, REPEATS

BUILDS = 50_000

Node = Dict[str, Any]


def ask(hstore: str, *arguments: str) -> Any:
    """The JSON that a query prints, or None if it fails."""
    pipe = subprocess.PIPE
    done = subprocess.run([hstore, *arguments, "--json"], stdout=pipe, stderr=pipe)
    return json.loads(done.stdout) if done.returncode == 0 else None


def record(nodes: List[Node], node: Node, week: int) -> Node:
    def key(node: Node) -> str:
        return salted(node["hash"], 0 if node["external"] else week)

    links = [
        {
            "name": nodes[edge["node"]]["name"],
            "hash": key(nodes[edge["node"]]),
            "parameters": {"deptypes": edge["types"], "virtuals": edge["virtuals"]},
        }
        for edge in node["deps"]
    ]
    spec = {
        **{field: node[field] for field in ["name", "version", "namespace", "patches"]},
        "arch": {"platform": "linux", "platform_os": node["os"], "target": node["target"]},
        "parameters": node["variants"],
        "external": {"path": "/usr"} if node["external"] else None,
        "dependencies": links,
        "hash": key(node),
    }
    return {"spec": spec, "in_buildcache": not node["external"]}


def write_blob(cache: Path, kind: str, text: str) -> Node:
    checksum = hashlib.sha256(text.encode()).hexdigest()
    write(cache / "blobs/sha256" / checksum[:2] / checksum, text)
    described = {"mediaType": f"application/vnd.spack.{kind}", "contentLength": len(text)}
    return {**described, "checksumAlgorithm": "sha256", "checksum": checksum}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_cache(cache: Path, graphs: List[List[Node]], gpg: List[str]) -> None:
    """Nothing is downloaded, so one signed manifest serves for each build of the timed graphs."""
    parts = [write_blob(cache, kind, "") for kind in ["install.v2.tar+gzip", "spec.v5+json"]]
    text = json.dumps({"version": 3, "data": parts}).encode()
    manifest = subprocess.check_output([*gpg, "--clearsign"], input=text).decode()
    timed = {node["name"] for nodes in graphs[: len(PACKAGES)] for node in nodes}
    installs: Dict[str, Node] = {}
    week = 0
    while len(installs) < BUILDS:
        week += 1
        for nodes in graphs:
            for each in (record(nodes, node, week) for node in nodes):
                installs.setdefault(each["spec"]["hash"], each)
    for spec in (each["spec"] for each in installs.values() if each["spec"]["name"] in timed):
        name = "{name}/{name}-{version}-{hash}.spec.manifest.json".format(**spec)
        write(cache / "v3/manifests/spec" / name, manifest)
    index = json.dumps({"database": {"version": "8", "installs": installs}})
    listed = {"version": 3, "data": [write_blob(cache, "db.v8+json", index)]}
    write(cache / "v3/manifests/index/index.manifest.json", json.dumps(listed))
    print(f"{len(installs)} builds over {week} weeks, in {len(index) >> 20} MiB")


def cost(command: List[str], settings: Path) -> Tuple[float, float, float]:
    """Wall and processor time in milliseconds, and peak memory in megabytes."""
    environment = {**os.environ, "HSTORE_SITE_CONFIG": str(settings)}
    # A child's peak starts at its parent's, and this process has held the whole index.
    timed = ["/usr/bin/time", "--format=%M", *command]
    start = time.perf_counter()
    process = subprocess.Popen(
        timed, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert process.stderr is not None
    messages = process.stderr.read().decode()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    assert process.returncode == 0 and "warning" not in messages, messages
    return 1000 * wall, 1000 * (usage.ru_utime + usage.ru_stime), int(messages.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="a release build")
    parser.add_argument("--sample", type=int, default=300, help="how many other packages' graphs")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the cache for later runs")
    options = parser.parse_args()
    hstore = options.hstore
    with scratch() as temporary:
        folder = options.keep or temporary
        if not (folder / "with.toml").exists():
            names = sorted({row["name"] for row in ask(hstore, "search")})
            sample = PACKAGES + random.Random(1).sample(names, options.sample)
            answers = (ask(hstore, "spec", "--fresh", name) for name in sample)
            gpg = ["gpg", "--quiet", "--batch", "--homedir", str(temporary)]
            measure([*gpg, "--passphrase=", "--quick-generate-key", "bench", "rsa4096"])
            write(folder / "key", subprocess.check_output([*gpg, "-a", "--export"]).decode())
            write_cache(folder / "cache", [answer["nodes"] for answer in answers if answer], gpg)
            write(folder / "with.toml", "caches.big = {url='cache', spack=true, keys=['key']}")
        for package in PACKAGES:
            command = [hstore, "spec", package]
            runs = [
                [cost(command, folder / name) for name in ["with.toml", "none.toml"]]
                for _ in range(REPEATS + 1)
            ]
            big, none = ([statistics.median(it) for it in zip(*side)] for side in zip(*runs[1:]))
            print(
                f"{package:10} {big[0]:6.0f} ms, {big[0] / none[0]:.2f} times; "
                f"processor {big[1]:6.0f} ms, {big[1] / none[1]:.2f} times; {big[2]:.0f} MB"
            )


if __name__ == "__main__":
    main()
