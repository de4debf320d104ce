"""One client's part in the NFS check: `stress.py FOLDER prepare | work CLIENT OPERATIONS | finish`.

Each worker has a profile of its own, whose contents it can predict, and adds to one that all share.
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, List, Optional, Sequence, Set

FOLDER = Path(sys.argv[1])
HOME = FOLDER / "home"
CACHE = FOLDER / "cache"
WORKERS_PER_CLIENT = 2
KILL_ODDS = 6

#: Each runs `base`. Only the first half are ever installed, so the rest keep being collected.
PACKAGES = ["pa", "pb", "pc", "pd", "pe", "pf"]
#: Never pushed, so it is built again after each collection.
UNCACHED = "pf"

#: The clients trust their caches for a second.
GC = "gc --wait 2"
NO_PROFILE = "there is no profile"

RECIPE = """from spack.package import *

class {title}(Package):
    has_code = False
    version("1.0")
    {dependency}

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        with open(prefix.bin.{name}, "w") as file:
            print("#!/bin/sh -e", {first}, "echo {name}", sep="\\n", file=file)
        set_executable(prefix.bin.{name})
"""

VARIABLES = {
    "PATH": "/usr/bin",
    "HOME": "/tmp/ada",
    "HSTORE_HOME": str(HOME),
    # The server's own path to it. Only the first build reads the base through the emulated network.
    "HSTORE_BASE_DIR": "/disk/export/host",
    "HSTORE_MIRRORS_ONLY": "1",
    "HSTORE_PUBLIC_MIRROR": "none",
    "HSTORE_APT": "0",
}


def start(arguments: str, variables: Dict[str, str]) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        ["/disk/hstore", *arguments.split()],
        env={**VARIABLES, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        universal_newlines=True,
    )


def succeed(arguments: str, **variables: str) -> str:
    process = start(arguments, variables)
    output, errors = process.communicate()
    assert process.returncode == 0, f"`{arguments}` failed:\n{output}{errors}"
    return output.strip()


def programs(profile: str) -> Set[str]:
    """The programs in a profile, each of which has just run."""
    folder = HOME / "profiles" / profile / "bin"
    names = set(os.listdir(folder)) - {"base"} if folder.exists() else set()
    for name in names:
        assert subprocess.check_output([str(folder / name)]).decode() == f"base\n{name}\n"
    return names


class Worker:
    def __init__(self, name: str) -> None:
        self.name = name
        self.random = random.Random(f"{FOLDER} {name}")
        self.counts: "Counter[str]" = Counter()
        #: How long each command last took. Kills fall within that time.
        self.pace: Dict[str, float] = {}

    def run(self, operations: int) -> "Counter[str]":
        for done in range(1, operations + 1):
            self.operate()
            if done % 25 == 0:
                print(f"  {self.name}: {done} of {operations}", flush=True)
        return self.counts

    def operate(self) -> None:
        some = self.random.choice(PACKAGES)
        common = self.random.choice(PACKAGES[:3])
        own, before = f"-p {self.name}", programs(self.name)
        choice = self.random.randrange(20)
        if choice < 4:
            self.attempt(f"realise --no-pin {some}")
        elif choice < 7:
            assert self.attempt(f"run {some} -- {some}") in (None, f"base\n{some}\n")
        elif choice < 10:
            self.change(f"install {own} {common}", before, before | {common})
        elif choice < 12:
            excuses = ["is not installed", "is empty", NO_PROFILE]
            self.change(f"remove {own} {common}", before, before - {common}, excuses)
        elif choice < 13:
            if self.attempt(f"install {common}") is not None:
                (FOLDER / "acknowledged" / common).touch()
        elif choice < 14:
            self.attempt(f"profile rollback {own}", ["no earlier generation", NO_PROFILE])
        elif choice < 16:
            self.change(f"profile prune --keep 2 {own}", before, before, [NO_PROFILE])
        elif choice < 17 and some != UNCACHED:
            self.attempt(f"cache push {CACHE} {some}", ["installed"])
        else:
            self.change(GC, before, before)

    def change(
        self, arguments: str, before: Set[str], expected: Set[str], excuses: Sequence[str] = ()
    ) -> None:
        """Runs a command, which must leave the worker's profile as it was or as `expected`."""
        is_done = self.attempt(arguments, excuses) is not None
        after = programs(self.name)
        is_right = after == expected or (after == before and not is_done)
        assert is_right, f"`{arguments}` made {after} of {before}"

    def attempt(self, arguments: str, excuses: Sequence[str] = ()) -> Optional[str]:
        """The output of a command, unless it was killed or failed with one of `excuses`."""
        verb, started = arguments.split()[0], time.monotonic()
        life = self.random.random() * self.pace.get(verb, 2)
        is_marked = self.random.randrange(KILL_ODDS) == 0
        process = start(arguments, {})
        try:
            output, errors = process.communicate(timeout=life if is_marked else None)
        except subprocess.TimeoutExpired:
            process.kill()
            output, errors = process.communicate()
        self.counts["operations"] += 1
        self.counts.update(
            word.lower() for word in errors.split() if word in ("Built", "Copied", "Deleted")
        )
        if is_marked and process.returncode == -9:
            self.counts["killed"] += 1
            return None
        self.pace[verb] = time.monotonic() - started
        if process.returncode == 1 and any(excuse in errors for excuse in excuses):
            return None
        assert process.returncode == 0, f"`{arguments}` ended with {process.returncode}:\n{errors}"
        return output


def prepare() -> None:
    for name in ["base", *PACKAGES]:
        recipe = FOLDER / "repo/packages" / name / "package.py"
        recipe.parent.mkdir(parents=True)
        text = RECIPE.format(
            title=name.title(),
            name=name,
            dependency="" if name == "base" else 'depends_on("base")',
            first='""' if name == "base" else 'spec["base"].prefix.bin.base',
        )
        recipe.write_text(text)
    (FOLDER / "repo/repo.yaml").write_text("repo:\n  namespace: toy\n  api: v2.2\n")
    (FOLDER / "acknowledged").mkdir()
    succeed(f"repo add {FOLDER}/repo")
    (FOLDER / "key").write_text(succeed("key generate ada"))
    succeed("realise base", HSTORE_BASE_DIR="/shared/host")
    succeed("realise --no-pin pd pe")
    succeed(f"cache push {CACHE} pd pe")
    succeed(f"cache add {CACHE} --key {(FOLDER / 'key').read_text()}")


def work(client: str, operations: int) -> None:
    shares = [len(range(n, operations, WORKERS_PER_CLIENT)) for n in range(WORKERS_PER_CLIENT)]
    with ThreadPoolExecutor(WORKERS_PER_CLIENT) as pool:
        runs = [pool.submit(Worker(f"w{client}{n}").run, share) for n, share in enumerate(shares)]
    counts: "Counter[str]" = sum((run.result() for run in runs), Counter())
    print(f"  client {client}:", ", ".join(f"{count} {what}" for what, count in counts.items()))


def finish() -> None:
    acknowledged = set(os.listdir(FOLDER / "acknowledged"))
    everything = " ".join(PACKAGES)
    for command in ["verify", GC, "verify", f"realise {everything}"]:
        succeed(command)
        assert acknowledged <= programs("default")
    succeed(f"cache push {CACHE} {everything}")
    for command in [
        f"repo add {FOLDER}/repo",
        f"cache add {CACHE} --key {(FOLDER / 'key').read_text()}",
        f"realise --no-build {everything}",
    ]:
        succeed(command, HSTORE_HOME=str(FOLDER / "fresh"))


def main(arguments: List[str]) -> None:
    if arguments[0] == "work":
        work(arguments[1], int(arguments[2]))
    else:
        {"prepare": prepare, "finish": finish}[arguments[0]]()


if __name__ == "__main__":
    main(sys.argv[2:])
