#!/usr/bin/env python3
"""Times `hstore spec` with 10,000 entries to reuse, beside the same solve with none.

The entries are records with no files, written from real solves. In the store called `wide` they
are the graphs of a seeded sample of packages. In `deep` they are the timed graphs, rebuilt over and
over, so that a solve meets nearly all of them.
"""

import argparse
import base64
import hashlib
import json
import os
import random
import statistics
import subprocess
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, List, Set

from bench import measure, scratch
from solve import PACKAGES, REPEATS

ENTRIES = 10_000
TEMPLATE = Path(__file__).resolve().parent.parent / "fixtures/record/1.json"

#: Building it makes the store.
FIRST = """from spack.package import *

class First(BundlePackage):
    version("1")
"""

Node = Dict[str, Any]


class Home:
    """A home whose store is filled by hand."""

    def __init__(self, binary: str, path: Path, repository: str) -> None:
        self.binary = binary
        self.path = path
        self.environment = {**os.environ, "HSTORE_HOME": str(path), "HSTORE_FLUSH": "0"}
        self.environment.pop("HSTORE_MIRRORS_ONLY", None)
        self.seconds("repo", "add", repository)

    def seconds(self, *arguments: str) -> float:
        return measure([self.binary, *arguments], env=self.environment).wall

    def ask(self, *arguments: str) -> Any:
        """The JSON that a query prints, or None if it fails."""
        command = [self.binary, *arguments, "--json"]
        pipe = subprocess.PIPE
        done = subprocess.run(command, env=self.environment, stdout=pipe, stderr=pipe)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def graphs(self, names: Iterable[str]) -> Iterator[List[Node]]:
        answers = (self.ask("spec", "--fresh", name) for name in names)
        return (answer["nodes"] for answer in answers if answer)

    def fill(self, graphs: Iterable[List[Node]]) -> None:
        """Installs and pins the nodes of graphs, until there are enough."""
        (self.path / "first.py").write_text(FIRST)
        self.seconds("realise", "--recipe", str(self.path / "first.py"), "first")
        self.root = (self.path / "store").resolve()
        hashes: Set[str] = set()
        names = set()
        for nodes in graphs:
            for record in records(nodes, hashes):
                self.install(record, pin=True)
                names.add(record["build"]["node"]["name"])
            if len(hashes) >= ENTRIES:
                break
        # A real build adds itself to its package's summary. Collecting one writes that afresh.
        for name in names:
            record = json.loads(TEMPLATE.read_text())
            record["build"]["node"]["name"] = name
            record["build"]["hash"] = salted(name, "garbage")
            self.install({**record, "references": []}, pin=False)
        self.seconds("gc")
        print(f"{len(self.ask('list'))} entries of {len(names)} packages")

    def install(self, record: Node, pin: bool) -> None:
        key, node = record["build"]["hash"], record["build"]["node"]
        prefix = self.root / f"{key}-{node['name']}-{node['version']}"
        if prefix.exists():
            return
        (prefix / ".hstore").mkdir(parents=True)
        (prefix / ".hstore/record.json").write_text(json.dumps(record))
        (self.root / "valid" / node["name"]).mkdir(exist_ok=True)
        (self.root / "valid" / node["name"] / key).symlink_to(f"../../{prefix.name}")
        if pin:
            (self.path / "roots" / f"{node['name']}@{node['version']}-{key}").symlink_to(prefix)


def salted(key: str, salt: object) -> str:
    return base64.b32encode(hashlib.sha256(f"{key}{salt}".encode()).digest()[:20]).decode().lower()


def rebuilt(nodes: List[Node], salt: int) -> List[Node]:
    return [n if n["external"] else {**n, "hash": salted(n["hash"], salt)} for n in nodes]


def records(nodes: List[Node], known: Set[str]) -> Iterator[Node]:
    """The record of each node that is not external, nor known yet."""
    builds = [as_build(nodes, position) for position in range(len(nodes))]
    template = json.loads(TEMPLATE.read_text())
    template["inputs"]["isolated"] = True
    for node, build in zip(nodes, builds):
        if node["external"] or node["hash"] in known:
            continue
        known.add(node["hash"])
        beneath: Set[int] = set()
        edges = list(node["deps"])
        while edges:
            position = edges.pop()["node"]
            if position not in beneath:
                beneath.add(position)
                edges.extend(nodes[position]["deps"])
        below = [builds[position] for position in beneath]
        yield {**template, "build": build, "beneath": below, "references": []}


def as_build(nodes: List[Node], position: int) -> Node:
    node = nodes[position]
    edges = (edge for other in nodes for edge in other["deps"] if edge["node"] == position)
    same = ["name", "namespace", "version", "variants", "platform", "os", "target", "patches"]
    fields = {key: node[key] for key in same}
    fields["provides"] = {name: ":" for edge in edges for name in edge["virtuals"]}
    fields["external"] = {"prefix": node["path"]} if node["external"] else None
    links = [
        {
            **{key: nodes[edge["node"]][key] for key in ["name", "version", "hash", "external"]},
            "types": ",".join(edge["types"]),
            "virtuals": edge["virtuals"],
        }
        for edge in node["deps"]
    ]
    return {"hash": node["hash"], "node": fields, "deps": links}


def compare(home: Home) -> None:
    for package in PACKAGES:
        root = home.ask("spec", "--reuse-any", package)["nodes"][0]
        assert root["status"] == "installed", f"{package} is not reused"
        runs = [
            [home.seconds("spec", flag, package) for flag in ["--reuse-any", "--fresh"]]
            for _ in range(REPEATS)
        ]
        reusing, fresh = (1000 * statistics.median(times) for times in zip(*runs))
        print(f"  {package:10} {reusing:6.1f} ms against {fresh:6.1f} ms: {reusing / fresh:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="a release build")
    parser.add_argument("repository", help="Spack's builtin repository")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores for later runs")
    options = parser.parse_args()
    with scratch() as temporary:
        for shape in ["wide", "deep"]:
            home = Home(options.hstore, (options.keep or temporary) / shape, options.repository)
            print(shape, flush=True)
            if not (home.path / "roots").exists():
                if shape == "wide":
                    names = sorted({row["name"] for row in home.ask("search")})
                    random.Random(1).shuffle(names)
                    home.fill(home.graphs(PACKAGES + names))
                else:
                    graphs = list(home.graphs(PACKAGES))
                    home.fill(rebuilt(nodes, salt) for salt in range(ENTRIES) for nodes in graphs)
            compare(home)


if __name__ == "__main__":
    main()
