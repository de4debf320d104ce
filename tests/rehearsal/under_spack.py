"""Rehearses the graphs that hstore solved with a checkout of Spack, which solves nothing."""

import os
import sys
from typing import Any, Dict, List, Sequence

import helpers
import missing
import prefixes
import worker
from recorder import Recorder
from scratch import Record, Scratch

_LANGUAGES = {"c", "cxx", "fortran"}
_FLAGS = ("cflags", "cppflags", "cxxflags", "fflags", "ldflags", "ldlibs")


class Stage:
    """A stage that is unpacked already. Spack's own would look for mirrors and patches."""

    requires_patch_success = True

    def __init__(self, path: str, source: str, archive: str, name: str = "") -> None:
        self.path, self.source_path, self.archive_file, self.name = path, source, archive, name
        self.resource = self
        self.resources: Sequence["Stage"] = ()

    def __getitem__(self, index: Any) -> Any:
        return [self, *self.resources][index]

    def create(self) -> None:
        pass

    expand_archive = create


class Side:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self.scratch = Scratch(settings["scratch"])
        roots = [root for namespace, root in settings["roots"].items() if namespace != "core"]
        self.recorder = Recorder(self.scratch, roots)

        missing.install(self.recorder)
        sys.path.insert(0, os.path.join(settings["spack"], "lib", "spack"))
        import spack.config
        import spack.main  # noqa: F401
        import spack.package
        import spack.package_base
        import spack.repo
        import spack.store

        helpers.install(spack.package, self.recorder)
        store = {"root": self.scratch.store}
        scope = {"config": {"build_jobs": settings["jobs"], "locks": False, "install_tree": store}}
        spack.config.CONFIG.push_scope(spack.config.InternalConfigScope("command_line", scope))
        self.repositories = spack.repo.use_repositories(*roots)
        self.repositories.__enter__()
        spack.package_base.PackageBase.do_fetch = lambda *_arguments, **_options: None
        self.wrapper = self.wrapper_node()
        # Spack reads its settings when it first needs them, which would be in every fork.
        for section in ("config", "packages", "upstreams", "develop"):
            spack.config.get(section)
        spack.config.determine_number_of_jobs(parallel=True)
        spack.store.STORE.db  # noqa: B018

    def wrapper_node(self) -> Record:
        """Spack's graphs hold the compiler wrapper as a package."""
        import spack.repo

        recipe = spack.repo.PATH.get_pkg_class("compiler-wrapper")
        version = max(version for version in recipe.versions if not version.isdevelop())
        node = {"name": recipe.name, "namespace": recipe.namespace, "version": str(version)}
        return {**node, "variants": {"build_system": "generic"}, "flags": {}, "external": None}

    def handle(self, name: str) -> None:
        case, known = self.scratch.load("cases", name), self.scratch.load("spack", name)
        if not case or "refused" in case or (known and known["digest"] == case["digest"]):
            return
        nodes = [vertex["node"] for vertex in case["graph"]["nodes"]]
        worker.warm(nodes, _load)
        prefixes.furnish(self.scratch, case["graph"])
        record = worker.in_fork(self.scratch, lambda: self.build(case["graph"]))
        self.scratch.save("spack", name, {**record, "digest": case["digest"]})

    def build(self, graph: Record) -> Record:
        import spack.build_environment
        import spack.builder

        scratch, root = self.scratch, self.specs(graph)[0]
        try:
            package = root.package
            prefixes.drop_promises(type(package))
            archive = prefixes.archive(scratch, package, str(root.version))
            package.stage = Stage(scratch.stage, scratch.source, archive)
            package.stage.resources = [
                Stage(scratch.stage, source, f"{source}.tar", name)
                for name, source in prefixes.resources(scratch, package, root.satisfies)
            ]
            self.recorder.start(type(package), prefixes.lay_out(scratch, graph["nodes"][0]["node"]))
            spack.build_environment.setup_package(package, dirty=False)
            self.recorder.begin_phases()
            package.do_patch()
            os.chdir(scratch.source)
            for phase in spack.builder.create(package):
                phase.execute()
        except BaseException as error:
            return self.recorder.finish(error)
        return self.recorder.finish(None)

    def specs(self, graph: Record) -> List[Any]:
        import spack.deptypes

        vertices, places = graph["nodes"], prefixes.of_graph(self.scratch, graph)
        specs = [_spec(v["node"], v["hash"], place) for v, place in zip(vertices, places)]
        wrapper = {**vertices[0]["node"], **self.wrapper}
        wrapper = _spec(wrapper, "w" * 32, f"{self.scratch.store}/compiler-wrapper")
        for spec, vertex in zip(specs, vertices):
            for edge in vertex["deps"]:
                # Unless tests are asked for, Spack's solver leaves that type off every edge.
                types = spack.deptypes.canonicalize(edge["types"].split(",")) & ~spack.deptypes.TEST
                virtuals = tuple(edge["virtuals"])
                spec.add_dependency_edge(specs[edge["node"]], depflag=types, virtuals=virtuals)
            if any(_LANGUAGES.intersection(edge["virtuals"]) for edge in vertex["deps"]):
                spec.add_dependency_edge(wrapper, depflag=spack.deptypes.BUILD, virtuals=())
        return specs


def _load(node: Record) -> None:
    import spack.repo

    recipe = spack.repo.PATH.get_pkg_class(node["name"])
    # Directives run when their table is first read.
    for table in ("extendees", "provided", "variants"):
        getattr(recipe, table)


def _spec(node: Record, digest: str, prefix: str) -> Any:
    """One concrete spec, by way of the form that Spack stores it in."""
    import spack.spec

    flags = {kind: node["flags"].get(kind, []) for kind in _FLAGS}
    stored = {
        "name": node["name"],
        "namespace": "builtin" if node["namespace"] == "core" else node["namespace"],
        "version": node["version"],
        "arch": {"platform": node["platform"], "platform_os": node["os"], "target": node["target"]},
        "parameters": {**node["variants"], **flags},
        "hash": digest,
    }
    if node["external"]:
        attributes = {"compilers": node["external"].get("compilers", {})}
        stored["external"] = {"path": prefix, "module": None, "extra_attributes": attributes}
    spec = spack.spec.SpecfileV5.from_node_dict(stored)
    spec.set_prefix(prefix)
    return spec


if __name__ == "__main__":
    side = Side(worker.settings())
    for requested in worker.requests(side.scratch):
        side.handle(requested)
