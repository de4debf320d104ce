#!/usr/bin/env python3
"""Times profiles beside `nix-env`, and `list` and `gc --dry-run` as the store grows tenfold.

Both tools get the same packages, already in their stores. Nix runs on scratch directories.
Nix does not flush a profile to disk, so hstore is told not to.
"""

import argparse
import base64
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Dict, List, Set, Tuple

#: Of a package's files, `shared` lie in directories that every package has.
RECIPE = """from spack.package import *


class P{number}(Package):
    has_code = False
    version("1.0")

    def install(self, spec, prefix):
        for index in range({files}):
            if index < {shared}:
                directory = ["bin", "lib", "share/man/man3"][index % 3]
            else:
                directory = ["include/%s", "share/%s/data"][index % 2] % self.name
            mkdirp(join_path(prefix, directory))
            with open(join_path(prefix, directory, "%s-%d" % (self.name, index)), "w") as file:
                file.write(self.name)
"""


class Tools:
    """hstore and Nix, confined to one scratch directory."""

    def __init__(self, binary: str, scratch: Path) -> None:
        self.binary = binary
        self.scratch = scratch
        self.environment: Dict[str, str] = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch),
            "HSTORE_HOME": str(scratch / "home"),
            "HSTORE_SITE_CONFIG": str(scratch / "site.toml"),
            "HSTORE_OFFLINE": "1",
            "HSTORE_FLUSH": "0",
        }
        for name in ["STORE", "STATE", "LOG", "CONF"]:
            self.environment[f"NIX_{name}_DIR"] = str(scratch / "nix" / name.lower())
        write(scratch / "nix/conf/nix.conf", "substituters =\nbuild-users-group =\n")
        write(scratch / "site.toml", '[repos.toy]\npath = "repo"\n')
        write(scratch / "repo/repo.yaml", "repo:\n  namespace: toy\n  api: v2.2\n")

    def run(self, *command: str) -> List[str]:
        """Runs a command, which must succeed, and returns the lines that it prints."""
        pipe = subprocess.PIPE
        done = subprocess.run(command, env=self.environment, stdout=pipe, stderr=pipe)
        if done.returncode:
            raise SystemExit(f"{command[:3]} failed:\n{done.stderr.decode()}")
        return done.stdout.decode().splitlines()

    def hstore(self, *arguments: str) -> List[str]:
        return self.run(self.binary, *arguments)

    def nix_env(self, *arguments: str) -> List[str]:
        return self.run("nix-env", "-p", str(self.scratch / "nix/profile"), *arguments)

    def build(self, numbers: range, files: int, shared: int) -> List[str]:
        """Builds packages with hstore, and returns their paths."""
        for number in numbers:
            recipe = RECIPE.format(number=number, files=files, shared=shared)
            write(self.scratch / f"repo/packages/p{number}/package.py", recipe)
        names = [f"p{number}" for number in numbers]
        return self.hstore("realise", "--no-pin", *names)

    def give_to_nix(self, prefixes: List[str]) -> List[str]:
        """Adds the files of entries to Nix's store, and returns their paths there."""
        copies = [self.scratch / "copies" / Path(path).name.split("-", 1)[1] for path in prefixes]
        for prefix, copy in zip(prefixes, copies):
            ignore = shutil.ignore_patterns(".hstore")
            shutil.copytree(prefix, str(copy), ignore=ignore, copy_function=os.link)
        return self.run("nix-store", "--add", *map(str, copies))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def milliseconds(action: Callable[..., object], *arguments: str) -> float:
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def inodes(tree: Path) -> Set[int]:
    found = {tree.stat().st_ino}
    for directory, directories, files in os.walk(str(tree.resolve())):
        found.update(os.lstat(os.path.join(directory, name)).st_ino for name in directories + files)
    return found


def report(what: str, pairs: List[Tuple[float, float]], sides: Tuple[str, str]) -> None:
    first, second = (statistics.median(side) for side in zip(*pairs))
    print(
        f"{what:28} {sides[0]} {first:8.1f}  {sides[1]} {second:8.1f}  ratio {first / second:.2f}"
    )


def compare_profiles(tools: Tools, options: argparse.Namespace) -> None:
    """Adds a package of one file to a full profile and rolls back, with each tool in turn."""
    count = options.packages
    prefixes = tools.build(range(count), options.files, options.shared)
    prefixes += tools.build(range(count, count + options.runs), 1, 0)
    prefixes += tools.build(range(count + options.runs, count + 2 * options.runs), 1, 1)
    nix_paths = tools.give_to_nix(prefixes)
    tools.hstore("install", *(f"p{number}" for number in range(count)))
    tools.nix_env("-i", *nix_paths[:count])
    profiles = [Path(tools.hstore("profile", "path")[0]), tools.scratch / "nix/profile"]
    before = [inodes(profile) for profile in profiles]
    os.sync()

    adding, returning, used, added = [], [], [], []
    for number in range(count, len(prefixes)):
        ours = milliseconds(tools.hstore, "install", f"p{number}")
        adding.append((ours, milliseconds(tools.nix_env, "-i", nix_paths[number])))
        after = [inodes(profile) for profile in profiles]
        used.append((float(len(after[0])), float(len(after[1]))))
        added.append((float(len(after[0] - before[0])), float(len(after[1] - before[1]))))
        os.sync()
        ours = milliseconds(tools.hstore, "profile", "rollback")
        returning.append((ours, milliseconds(tools.nix_env, "--rollback")))
        # Nix rolls back by number, so the generation that was just left has to go.
        tools.nix_env("--delete-generations", "2")
    sides = ("hstore", "nix-env")
    report("add a file in its own folder", adding[: options.runs], sides)
    report("add a file in `bin`", adding[options.runs :], sides)
    report("roll back, ms", returning, sides)
    report("inodes of a generation", used, sides)
    report("of those, not its parent's", added, sides)


def add_entries(template: Path, numbers: range) -> None:
    """Writes entries like `template` straight into its store: ten versions of each package."""
    record = json.loads((template / ".hstore/record.json").read_text())
    for number in numbers:
        digest = base64.b32encode(hashlib.sha256(str(number).encode()).digest()[:20])
        name, version, key = f"q{number // 10}", str(number % 10), digest.decode().lower()
        record["build"]["hash"] = key
        record["build"]["node"].update(name=name, version=version)
        directory = f"{key}-{name}-{version}"
        write(template.parent / directory / ".hstore/record.json", json.dumps(record))
        (template.parent / "valid" / name).mkdir(exist_ok=True)
        (template.parent / "valid" / name / key).symlink_to(f"../../{directory}")
        record["references"] = [{"name": name, "version": version, "hash": key}]


def compare_sizes(binary: str, scratch: Path, runs: int) -> None:
    stores = [Tools(binary, scratch / name) for name in ["large", "small"]]
    for tools, size in zip(stores, [10000, 1000]):
        tools.environment["HSTORE_BASE_DIR"] = str(scratch / "home/host")
        add_entries(Path(tools.build(range(1), 1, 1)[0]), range(size - 1))
        assert len(tools.hstore("list")) == len(tools.hstore("gc", "--dry-run")) == size
    for command in [["list"], ["gc", "--dry-run"]]:
        times = [[milliseconds(tools.hstore, *command) for tools in stores] for _ in range(runs)]
        pairs = [(large, small) for large, small in times]
        report(" ".join(command) + ", ms", pairs, ("10,000", "  1,000"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="an optimised binary")
    parser.add_argument("--packages", type=int, default=200)
    parser.add_argument("--files", type=int, default=250, help="in each package")
    parser.add_argument("--shared", type=int, default=250, help="of those, in shared directories")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    binary, scratch = os.path.abspath(options.hstore), Path(tempfile.mkdtemp())
    try:
        compare_profiles(Tools(binary, scratch), options)
        compare_sizes(binary, scratch, options.runs)
    finally:
        subprocess.run(["chmod", "-R", "u+w", str(scratch)])
        shutil.rmtree(str(scratch))


if __name__ == "__main__":
    main()
