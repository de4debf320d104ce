"""Solved graphs of toy packages, with no binary behind them: no spec satisfies anything."""

from typing import Any, Dict, List
from unittest import mock

from support import InScratch

# isort: split
from hstore import channel, job
from hstore.spec import ConcreteSpec


class WithGraph(InScratch):
    def setUp(self) -> None:
        super().setUp()
        asking = mock.patch.object(channel, "ask", return_value=False)
        asking.start()
        self.addCleanup(asking.stop)
        self._vertices: List[Dict[str, Any]] = []
        self._needs: List[Dict[str, str]] = []

    def add(self, name: str, body: str = "pass", rest: str = "", **needs: str) -> None:
        """A recipe, and its node with edges of these types. The first is the root."""
        text = f"from spack.package import *\nclass {name.capitalize()}(Package):\n"
        text += "".join(f"    {line}\n" for line in body.strip().splitlines())
        self.write(f"repo/packages/{name}/package.py", text + rest)
        node = {"name": name, "namespace": "toys", "version": "1.0", "external": None}
        node.update(platform="linux", os="debian12", target="x86_64")
        node.update(variants={}, flags={}, provides={})
        self._vertices.append({"node": node, "hash": None})
        self._needs.append(needs)

    def load(self, **request: Any) -> ConcreteSpec:
        """The root, as a build has it."""
        names = [vertex["node"]["name"] for vertex in self._vertices]
        for vertex, needs in zip(self._vertices, self._needs):
            edges = ({"node": names.index(name), "types": types} for name, types in needs.items())
            vertex["deps"] = [dict(edge, virtuals=[]) for edge in edges]
        layout = {
            "namespace": "toys",
            "api": 2,
            "root": f"{self.root}/repo",
            "packages": "packages",
        }

        def snapshot(name: str) -> Dict[str, Any]:
            files = [{"path": f"packages/{name}/package.py"}]
            return {"name": name, "repositories": [layout], "files": files}

        prefixes, recipes = [f"{self.root}/{name}" for name in names], list(map(snapshot, names))
        places = ("/build/stage", "/build/stage/spack-src", None, "/build/wrappers")
        with mock.patch.object(channel, "graph", {"nodes": self._vertices}):
            return job._load(0, prefixes, recipes, *places, **request)
