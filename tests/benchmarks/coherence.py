#!/usr/bin/env python3
"""Compares which installed builds hstore and Spack reuse, among three compilers and two targets.

It makes toy repositories, and installs the same builds with both. Each then solves the same random
requests. Spack solves all of one repository's in one process, which runs this file too.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Optional

#: For each toy package of a graph: whether it is reused, its version, compiler and target.
Answer = Optional[Dict[str, str]]

COMPILERS = ["gcc@13.1.0", "gcc@14.1.0", "llvm@18.1.0"]
TARGETS = ["x86_64_v2", "x86_64_v3"]
LIBRARIES = [f"toy-lib{number}" for number in range(4)]
APPLICATIONS = [f"toy-app{number}" for number in range(3)]
OFFLINE = ["unshare", "--map-current-user", "--net"]

RECIPE = """from spack_repo.{base}.build_systems.generic import Package
from spack.package import *

class {name}(Package):
    has_code = False
    version("1.0")
    depends_on("c", type="build")
{dependencies}
    def install(self, spec, prefix):
        touch(prefix.join("file"))
"""


def write(path: Path, text: str) -> None:
    """Writes a file, and makes its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_repository(folder: Path, base: str, needs: Dict[str, List[str]]) -> str:
    """Writes the toy recipes over the build systems of the repository `base`."""
    root = folder / "spack_repo/toy"
    write(root / "repo.yaml", "repo:\n  namespace: toy\n  api: v2.0\n")
    for name, dependencies in needs.items():
        lines = "".join(f'    depends_on("{each}")\n' for each in dependencies)
        text = RECIPE.format(base=base, name=name.title().replace("-", ""), dependencies=lines)
        write(root / "packages" / name.replace("-", "_") / "package.py", text)
    return str(root)


def compiler_settings(folder: Path) -> Dict[str, Any]:
    """The `packages` section that declares the compilers, which are scripts around gcc."""
    packages: Dict[str, Any] = {}
    for compiler in COMPILERS:
        name = compiler.partition("@")[0]
        program = folder / compiler / "bin" / ("gcc" if name == "gcc" else "clang")
        write(program, '#!/bin/sh\nexec /usr/bin/gcc "$@"\n')
        program.chmod(0o755)
        external = {
            "spec": compiler + (" languages:=c,c++" if name == "gcc" else " +clang"),
            "prefix": str(program.parents[1]),
            "extra_attributes": {"compilers": {"c": str(program), "cxx": str(program)}},
        }
        packages.setdefault(name, {"buildable": False, "externals": []})
        packages[name]["externals"].append(external)
    return packages


def invent(chance: random.Random, count: int, share: float) -> Dict[str, Any]:
    """A repository, the builds to install, and the requests."""
    needs = {
        name: [other for other in LIBRARIES[:position] if chance.random() < 0.4]
        for position, name in enumerate(LIBRARIES)
    }
    needs.update({name: chance.sample(LIBRARIES, chance.randint(1, 3)) for name in APPLICATIONS})

    def beneath(name: str) -> List[str]:
        return sorted({each for other in needs[name] for each in [other, *beneath(other)]})

    installs = [
        " ^".join(f"{each} target={target} %{compiler}" for each in [name, *beneath(name)])
        for name in [*LIBRARIES, APPLICATIONS[0]]
        for compiler in COMPILERS
        for target in TARGETS
        if chance.random() < share
    ]
    requests = [
        name + target + compiler
        for name in [*LIBRARIES[2:], *APPLICATIONS]
        for target in ["", *(f" target={each}" for each in TARGETS)]
        for compiler in ["", *(f" %{each}" for each in COMPILERS)]
    ]
    return {"needs": needs, "installs": installs, "requests": chance.sample(requests, count)}


def describe(is_reused: bool, compiler: str, target: str) -> str:
    """One node of an answer."""
    return f"{'reused' if is_reused else 'new'} %{compiler} target={target}"


def answer_inside_spack(case_file: Path) -> None:
    """Runs under `spack python`, and writes the answers beside the case."""
    import spack.concretize  # type: ignore[import-not-found]
    import spack.config  # type: ignore[import-not-found]
    import spack.error  # type: ignore[import-not-found]
    import spack.store  # type: ignore[import-not-found]

    case = json.loads(case_file.read_text())
    store = spack.store.STORE
    with spack.config.override("concretizer:reuse", False):
        graphs = [spack.concretize.concretize_one(request) for request in case["installs"]]
    for node in (node for graph in graphs for node in graph.traverse(order="post")):
        if not node.external and not store.db.query_local(node):
            store.layout.create_install_directory(node)
        store.db.add(node)

    def answer(request: str) -> Answer:
        try:
            graph = spack.concretize.concretize_one(request)
        except spack.error.SpackError:
            return None
        return {
            node.name: describe(
                bool(store.db.query_local(node)),
                node.dependencies(virtuals=("c",))[0].format("{name}@{version}"),
                str(node.target),
            )
            for node in graph.traverse()
            if node.name in case["needs"]
        }

    answers = [answer(request) for request in case["requests"]]
    write(case_file.with_name("answers.json"), json.dumps(answers))


def ask_spack(spack: Path, work: Path, case: Dict[str, Any], packages: Any) -> List[Answer]:
    """Spack's answers, from its own mock recipes for the compilers, which solve quickly."""
    if not (work / "answers.json").exists():
        mocks = spack.resolve().parents[1] / "var/spack/test_repos/spack_repo/builtin_mock"
        toy = write_repository(work, "builtin_mock", case["needs"])
        settings = {
            "repos": {"repos:": {"toy": toy, "builtin_mock": str(mocks)}},
            "packages": {"packages": {**packages, "all": {"target": TARGETS[::-1]}}},
            "config": {"config": {"install_tree": {"root": str(work / "store")}}},
            "mirrors": {"mirrors:": {}},
            "concretizer": {"concretizer": {"concretization_cache": {"enable": False}}},
        }
        for section, value in settings.items():
            write(work / f"settings/{section}.yaml", json.dumps(value))
        write(work / "case.json", json.dumps(case))
        command = [str(spack), "-C", str(work / "settings"), "python", __file__, "--inside"]
        variables = {
            "SPACK_DISABLE_LOCAL_CONFIG": "1",
            "SPACK_USER_CACHE_PATH": str(work.parents[1] / "spack-cache"),
        }
        subprocess.run(
            [*OFFLINE, *command, str(work / "case.json")],
            env={**os.environ, **variables},
            check=True,
        )
    answers: List[Answer] = json.loads((work / "answers.json").read_text())
    return answers


def ask_hstore(hstore: str, work: Path, case: Dict[str, Any], packages: Any) -> List[Answer]:
    """hstore's answers."""
    variables = {
        "HSTORE_HOME": str(work / "home"),
        "HSTORE_BASE_DIR": str(work.parents[1] / "hstore-base"),
        "HSTORE_OFFLINE": "1",
        "HSTORE_TARGET": TARGETS[-1],
    }

    def run(*arguments: str, check: bool = True) -> bytes:
        command, environment = [hstore, "-q", *arguments], {**os.environ, **variables}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=check).stdout

    if not (work / "home").exists():
        run("repo", "add", write_repository(work, "builtin", case["needs"]))
        write(work / "packages.yaml", json.dumps({"packages": packages}))
        run("host", "import", str(work / "packages.yaml"))
        for request in case["installs"]:
            run("realise", "--fresh", request)

    def answer(request: str) -> Answer:
        printed = run("spec", "--json", request, check=False)
        if not printed:
            return None
        nodes = json.loads(printed)["nodes"]

        def compiler(node: Dict[str, Any]) -> str:
            (edge,) = (edge for edge in node["deps"] if "c" in edge["virtuals"])
            return "{name}@{version}".format(**nodes[edge["node"]])

        return {
            node["name"]: describe(node["status"] == "installed", compiler(node), node["target"])
            for node in nodes
            if node["name"] in case["needs"]
        }

    return [answer(request) for request in case["requests"]]


def is_tie(request: str, *answers: Answer) -> bool:
    """Whether each answer is installed whole, by one compiler, where the request names none."""
    kinds = [set((answer or {}).values()) for answer in answers]
    rests = {re.sub(r" %\S+", "", kind) for each in kinds for kind in each}
    is_uniform = all(len(each) == 1 for each in kinds) and len(rests) == 1
    return "%" not in request and is_uniform and rests.pop().startswith("reused")


def compare(arguments: argparse.Namespace, work: Path) -> None:
    """Prints each difference, and then the count."""
    packages = compiler_settings(work / "compilers")
    same = tied = total = 0
    for seed in range(arguments.repositories):
        case = invent(random.Random(seed), arguments.requests, 1 if seed % 2 == 0 else 0.5)
        theirs = ask_spack(arguments.spack, work / f"{seed}/spack", case, packages)
        ours = ask_hstore(arguments.hstore, work / f"{seed}/hstore", case, packages)
        for request, their, our in zip(case["requests"], theirs, ours):
            total += 1
            if their == our:
                same += 1
            elif is_tie(request, their, our):
                tied += 1
            else:
                print(f"repository {seed}: {request}")
                for name in sorted({*(their or {}), *(our or {})}):
                    nodes = [(answer or {}).get(name) for answer in (their, our)]
                    print(f"  {name}: spack {nodes[0]}; hstore {nodes[1]}")
    print(f"{same} of {total} requests get the same builds, compilers and targets")
    print(f"{tied} more name no compiler, and get an installed graph by another one")


def main() -> None:
    """Runs the comparison in a folder of its own."""
    if sys.argv[1:2] == ["--inside"]:
        answer_inside_spack(Path(sys.argv[2]))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spack", type=Path, help="bin/spack of a clone, with clingo")
    parser.add_argument("--hstore", default="hstore")
    parser.add_argument("--repositories", type=int, default=4)
    parser.add_argument("--requests", type=int, default=50, help="for each repository, up to 60")
    parser.add_argument("--keep", type=Path, help="a folder that keeps stores and Spack's answers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments, (arguments.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
