"""Solved graphs of toy packages, with no binary behind them: no spec satisfies anything."""

from typing import Any, Dict, List
from unittest import mock

from support import InScratch

# isort: split
from hstore import channel
from hstore.loading.importer import package_class
from hstore.spec import ConcreteSpec, load_graph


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

    def load(self) -> ConcreteSpec:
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

        def load_class(spec: ConcreteSpec) -> type:
            files = [{"path": f"packages/{spec.name}/package.py"}]
            snapshot = {"name": spec.name, "repositories": [layout], "files": files}
            return package_class(snapshot, spec.name, spec.namespace)

        with mock.patch.object(channel, "graph", {"nodes": self._vertices}):
            return load_graph([f"{self.root}/{name}" for name in names], load_class)[0]
