#!/usr/bin/env python3
"""Installs each of a list of py-, r- and perl- packages into a profile of its own, and loads it.

HSTORE_HOME names the home to build in, with its repositories, mirrors and externals already added.
The list is as for corpus.py.
"""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import List

from corpus import Failure, Home, attempt, read_requests

#: What Python packages install beside their modules by mistake.
STRAYS = {"__pycache__", "benchmarks", "bin", "doc", "docs", "examples", "test", "tests"}


def python_command(_name: str, prefix: Path) -> List[str]:
    """Imports each top-level module. A package of type stubs has none."""
    items = prefix.glob("lib*/python*/site-packages/*")
    modules = {
        item.name.split(".")[0]
        for item in items
        if item.suffix in (".py", ".so") or (item.is_dir() and item.name.isidentifier())
    }
    wanted = sorted(modules - STRAYS)
    if not wanted and not any(prefix.glob("lib*/python*/site-packages/*-stubs")):
        raise Failure("it has no module")
    code = "import importlib, sys; list(map(importlib.import_module, sys.argv[1:]))"
    return ["python", "-IBc", code, *wanted]


def r_command(_name: str, prefix: Path) -> List[str]:
    libraries = [item.parent.name for item in prefix.glob("rlib/R/library/*/DESCRIPTION")]
    if not libraries:
        raise Failure("it has no library")
    return ["Rscript", "--vanilla", "-e", f"library({libraries[0]})"]


def perl_command(name: str, prefix: Path) -> List[str]:
    """Loads the module that the package is named after, or else the one with the shortest name."""
    paths = (re.search(r"/((?:[A-Z]\w*/)*\w+)\.pm$", str(path)) for path in prefix.rglob("*.pm"))
    modules = sorted((path.group(1).replace("/", "::") for path in paths if path), key=len)
    named = [each for each in modules if "perl-" + each.lower().replace("::", "-") == name]
    if not modules:
        raise Failure("it has no module")
    return ["perl", "-e", f"require {(named or modules)[0]}"]


COMMANDS = {"py": python_command, "r": r_command, "perl": perl_command}


def build_and_load(home: Home, request: str) -> None:
    name = re.split(r"[^\w-]", request)[0]
    prefix = Path(home.run("realise", request))
    command = COMMANDS[name.split("-")[0]](name, prefix)
    home.run("install", "-p", name, request)
    try:
        home.run("run", "-p", name, "--", *command)
    finally:
        home.run("profile", "delete", name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="the binary")
    parser.add_argument("list", type=Path)
    options = parser.parse_args()
    home = Home(options.hstore, Path(os.environ["HSTORE_HOME"]))

    requests = read_requests(options.list)
    loaded = sum(attempt("loaded", lambda r: build_and_load(home, r), r) for r in requests)
    print(f"loaded {loaded}/{len(requests)}")
    return 0 if loaded == len(requests) else 1


if __name__ == "__main__":
    sys.exit(main())
