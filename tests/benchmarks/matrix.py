#!/usr/bin/env python3
"""Locks ten applications by four compilers by three MPIs, and checks that the stack is coherent.

The compilers are scripts around gcc. Nothing is built, and hstore runs without a network.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Set, Tuple

Graph = Dict[str, Any]

APPLICATIONS = "hdf5 fftw petsc netcdf-fortran hypre boost trilinos lammps gromacs adios2".split()
MPIS = ["mpich", "openmpi", "mvapich"]
#: Each compiler's variants, and its programs for C, C++ and Fortran.
COMPILERS = {
    "gcc@13.3.0": ("languages:=c,c++,fortran", ["gcc", "g++", "gfortran"]),
    "gcc@14.2.0": ("languages:=c,c++,fortran", ["gcc", "g++", "gfortran"]),
    "llvm@19.1.7": ("+clang+flang", ["clang", "clang++", "flang"]),
    "intel-oneapi-compilers@2025.1.0": ("", ["icx", "icpx", "ifx"]),
}
LANGUAGES = ["c", "cxx", "fortran"]
OFFLINE = ["unshare", "--map-current-user", "--net"]


def declare_compilers(folder: Path) -> Dict[str, Any]:
    """Writes the scripts, and returns the `packages` section."""
    packages: Dict[str, Any] = {}
    for compiler, (variants, names) in COMPILERS.items():
        programs = [folder / compiler / "bin" / name for name in names]
        for program, real in zip(programs, ["gcc", "g++", "gfortran"]):
            program.parent.mkdir(parents=True, exist_ok=True)
            program.write_text(f'#!/bin/sh\nexec /usr/bin/{real} "$@"\n')
            program.chmod(0o755)
        external = {
            "spec": f"{compiler} {variants}",
            "prefix": str(folder / compiler),
            "compilers": dict(zip(LANGUAGES, map(str, programs))),
        }
        name = compiler.partition("@")[0]
        packages.setdefault(name, {"externals": []})["externals"].append(external)
    return packages


def lock(hstore: str, work: Path, unify: str, extra: Sequence[str], *flags: str) -> Graph:
    """Locks the matrix and some `extra` roots after it, and prints what that took."""
    compilers = [f"%{compiler}" for compiler in COMPILERS]
    applications = [name + "+mpi" * (name == "boost") for name in APPLICATIONS]
    settings = {
        "specs": [{"matrix": [applications, compilers, [f"^{mpi}" for mpi in MPIS]]}, *extra],
        "view": False,
        "concretizer": {"unify": unify},
        "packages": declare_compilers(work / "compilers"),
        "modules": {"default": {"enable": ["lmod"], "lmod": {"hierarchy": ["mpi"]}}},
    }
    (work / "spack.yaml").write_text(json.dumps({"spack": settings}, indent=2))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    graph: Graph = json.loads(
        subprocess.check_output([*OFFLINE, hstore, "-q", "lock", "--json", *flags, str(work)])
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    title = " ".join([f"unify: {unify}", *(f"with {root}" for root in extra), *flags])
    print(f"{title}: {len(graph['nodes'])} packages, {seconds:.1f} s of CPU", flush=True)
    return graph


def choices(graph: Graph) -> Set[Tuple[str, ...]]:
    """Each value of a variant, and each provider."""
    found: Set[Tuple[str, ...]] = set()
    for node in graph["nodes"]:
        for variant, value in node["variants"].items():
            values = [str(value)] if isinstance(value, bool) else value
            found.update((node["name"], variant, each) for each in values)
        for edge in node["deps"]:
            found.update((name, graph["nodes"][edge["node"]]["name"]) for name in edge["virtuals"])
    return found


def hidden_modules(graph: Graph) -> Set[str]:
    """The packages beneath a root whose modules do not appear with the root's compiler and MPI."""
    nodes, hidden = graph["nodes"], set()

    def compiler_of(position: int) -> Optional[Dict[str, Any]]:
        """That of its first language, which decides where its module goes."""
        edges = nodes[position]["deps"]
        found = (e for name in LANGUAGES for e in edges if name in e["virtuals"])
        return next((nodes[edge["node"]] for edge in found), None)

    def loaded(position: int) -> Set[int]:
        found, queue = {position}, [position]
        while queue:
            edges = nodes[queue.pop()]["deps"]
            new = {e["node"] for e in edges if {"link", "run"} & set(e["types"])} - found
            found |= new
            queue += new
        return found

    for root in graph["roots"]:
        for position in loaded(root):
            has_mpi = any(nodes[below]["name"] in MPIS for below in loaded(position))
            compiler = compiler_of(position)
            if compiler and nodes[position]["name"] != "gcc-runtime":
                is_core = compiler["path"] == "/usr" and not has_mpi
                if compiler != compiler_of(root) and not is_core:
                    hidden.add(f"{nodes[position]['name']} under {nodes[root]['name']}")
    return hidden


def root_hashes(graph: Graph) -> List[str]:
    """Those of the matrix."""
    count = len(APPLICATIONS) * len(COMPILERS) * len(MPIS)
    return [graph["nodes"][root]["hash"] for root in graph["roots"][:count]]


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="Spack's builtin repository")
    parser.add_argument("--hstore", default="hstore", help="a release build")
    parser.add_argument("--keep", type=Path, help="a folder to work in, which keeps the index")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        hstore, work = arguments.hstore, (arguments.keep or Path(scratch)).resolve()
        os.environ.pop("HSTORE_MIRRORS_ONLY", None)
        os.environ.update(HSTORE_HOME=str(work / "home"), HSTORE_APT="0")
        if not (work / "home").exists():
            subprocess.check_call([*OFFLINE, hstore, "repo", "add", str(arguments.repository)])
        # The first lock also surveys the compilers, and brings the index up to date.
        lock(hstore, work, "false", [], "--upgrade")
        apart = lock(hstore, work, "false", [], "--upgrade")
        shared = lock(hstore, work, "when_possible", [], "--upgrade")
        print("choices that no root has alone:", sorted(choices(shared) - choices(apart)))
        print("modules that would be hidden:", sorted(hidden_modules(shared)))
        for flags in ([], ["--upgrade"]):
            larger = lock(hstore, work, "when_possible", ["zlib"], *flags)
            changed = sum(old != new for old, new in zip(root_hashes(shared), root_hashes(larger)))
            print("roots that changed:", changed)


if __name__ == "__main__":
    main()
