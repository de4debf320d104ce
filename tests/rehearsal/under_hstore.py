"""Solves each package that it is told of, and rehearses it with hstore's Python package."""

import base64
import hashlib
import json
import sys
from typing import Any, Dict, FrozenSet, List, Optional

import helpers
import missing
import prefixes
import worker
from home import Home, Relay
from recorder import Recorder
from scratch import Record, Scratch


class Unanswered(BaseException):
    """The recipe has a question that it did not ask when the case was saved."""


class Side:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self.settings = settings
        self.scratch = Scratch(settings["scratch"])
        self.home = Home(self.scratch)
        self.roots: Dict[str, str] = settings["roots"]
        self.recorder = Recorder(self.scratch, list(self.roots.values()))
        self.classes: Dict[Any, type] = {}
        self.programs: Dict[FrozenSet[str], List[str]] = {}

        missing.install(self.recorder)
        sys.path.insert(0, settings["package"])
        from hstore import api, job

        helpers.install(api, self.recorder)
        self.import_class, job.package_class = job.package_class, self.package_class

    def package_class(self, snapshot: Optional[Record], name: str, namespace: str) -> type:
        key = (namespace, name, snapshot is None)
        if key not in self.classes:
            active, self.recorder.active = self.recorder.active, False
            try:
                self.classes[key] = self.import_class(snapshot, name, namespace)
            finally:
                self.recorder.active = active
        return self.classes[key]

    def handle(self, name: str) -> None:
        case = None if self.settings["solve"] else self.scratch.load("cases", name)
        if case and ("refused" in case or self.rehearse(name, case, None)):
            return
        relay = Relay(self.home, name)
        if relay.call:
            self.rehearse(name, self.case_of(relay.call), relay)
        else:
            self.scratch.save("cases", name, {"refused": relay.printed})
        relay.close()

    def case_of(self, call: Record) -> Record:
        """What hstore sent, without what varies from one binary or home to the next."""
        graph, recipes = call["graph"], call["request"]["recipes"]
        for position, vertex in enumerate(graph["nodes"]):
            digest = hashlib.sha1(f"{position} {vertex['node']['name']}".encode()).digest()
            vertex["hash"] = base64.b32encode(digest).decode().lower()
        for snapshot in filter(None, recipes):
            del snapshot["files"][1:]
            for layout in snapshot["repositories"]:
                layout["root"] = self.roots[layout["namespace"]]
        digest = hashlib.sha1(json.dumps(graph, sort_keys=True).encode())
        programs = self.programs_shown(graph)
        return {**call, "programs": programs, "answers": {}, "digest": digest.hexdigest()}

    def programs_shown(self, graph: Record) -> List[str]:
        """What is on `PATH` in the sandbox, which depends on the languages of the root."""
        root = graph["nodes"][0]
        virtuals = {virtual for edge in root["deps"] for virtual in edge["virtuals"]}
        languages = frozenset(virtuals & {"c", "cxx", "fortran"})
        if languages not in self.programs:
            relay = Relay(self.home, root["node"]["name"], "namespaces")
            relay.close()
            if not relay.call:
                sys.exit(relay.printed)
            self.programs[languages] = relay.call["programs"]
        return self.programs[languages]

    def rehearse(self, name: str, case: Record, relay: Optional[Relay]) -> bool:
        """False if the saved answers were not enough."""
        nodes = [vertex["node"] for vertex in case["graph"]["nodes"]]
        recipes = {id(node): recipe for node, recipe in zip(nodes, case["request"]["recipes"])}
        worker.warm(nodes, lambda n: self.package_class(recipes[id(n)], n["name"], n["namespace"]))
        prefixes.furnish(self.scratch, case["graph"])
        record = worker.in_fork(self.scratch, lambda: self.build(case, relay))
        if record["raised"] and record["raised"]["kind"] == Unanswered.__name__:
            return False
        if relay:
            self.scratch.save("cases", name, {**case, "answers": record.get("answers", {})})
        record.pop("answers", None)
        self.scratch.save("hstore", name, {**record, "digest": case["digest"]})
        return True

    def build(self, case: Record, relay: Optional[Relay]) -> Record:
        from hstore import channel

        answers = case["answers"]

        def ask(question: str, **details: Any) -> Any:
            key = json.dumps([question, details], default=str)
            if key not in answers:
                if relay is None:
                    raise Unanswered
                answers[key] = relay.ask(key)
            if "refused" in answers[key]:
                raise ValueError(answers[key]["refused"])
            return answers[key]["answer"]

        channel.graph, channel.ask, channel.emit = case["graph"], ask, lambda _event: None
        result, error = {}, None
        try:
            result = self.run(case)
        except BaseException as raised:
            error = raised
        uses = self.scratch.shorten(json.dumps(result.get("run_environment", [])))
        return {**self.recorder.finish(error), "answers": answers, "run_environment": uses}

    def run(self, case: Record) -> Record:
        from hstore import channel, job
        from hstore.build import phases

        scratch, node = self.scratch, case["graph"]["nodes"][0]["node"]
        package = self.package_class(case["request"]["recipes"][0], node["name"], node["namespace"])
        prefixes.drop_promises(package)

        def holds(when: Any) -> bool:
            return channel.ask("satisfies", node=0, constraint=str(when))

        resources = prefixes.resources(scratch, package, holds)
        request = {
            **case["request"],
            "prefixes": prefixes.of_graph(scratch, case["graph"]),
            "stage": scratch.stage,
            "source": scratch.source,
            "archive": prefixes.archive(scratch, package, node["version"]),
            "resources": [{"name": n, "source": s, "archive": f"{s}.tar"} for n, s in resources],
            "wrappers": f"{scratch.build}/wrappers",
            "jobs": self.settings["jobs"],
        }
        prepare_source, install = phases.prepare_source, phases.install

        def begin(*arguments: Any) -> None:
            self.recorder.begin_phases()
            prepare_source(*arguments)

        def end(*arguments: Any) -> None:
            install(*arguments)
            self.recorder.end_phases()

        phases.prepare_source, phases.install = begin, end
        self.recorder.start(package, prefixes.lay_out(scratch, node))
        return job.run(**request)


if __name__ == "__main__":
    side = Side(worker.settings())
    for requested in worker.requests(side.scratch):
        side.handle(requested)
