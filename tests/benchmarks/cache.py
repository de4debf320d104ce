#!/usr/bin/env python3
"""Times binary caches beside `nix copy`, and measures their memory and their cost to a solve.

Needs `nix` (Debian's nix-bin), `zstd` and `tar`. All state goes in a temporary directory, which
needs 10 GB for `memory`.
"""

import argparse
import base64
import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Dict, Iterator, List

MEGABYTE = 1_000_000

#: Programs, libraries, headers, scripts and text, as a real package has them.
SAMPLED = ["/usr/bin", "/usr/include", "/usr/lib", "/usr/share"]

RECIPE = """from spack.package import *


class {name}(Package):
    unresolved_libraries = ["*"]
    {source}

    def install(self, spec, prefix):
        {install}
"""


def run(command: List[str], environment: Dict[str, str]) -> str:
    done = subprocess.run(
        command,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        universal_newlines=True,
    )
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout.strip()


def remove(path: Path) -> None:
    if path.exists():
        run(["chmod", "-R", "u+w", str(path)], {})
        shutil.rmtree(str(path))


def size_of(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


class Home:
    """One of hstore's homes, with the scratch directory's recipes."""

    def __init__(self, binary: str, scratch: Path, name: str) -> None:
        self.binary = binary
        self.environment = {
            "HSTORE_HOME": str(scratch / name),
            "HSTORE_BASE_DIR": str(scratch / "base"),
            "HSTORE_OFFLINE": "1",
        }
        (scratch / name).mkdir()
        (scratch / name / "config.toml").write_text(f'repos.bench.path = "{scratch}/repo"\n')

    def __call__(self, *arguments: str) -> str:
        return run([self.binary, *arguments], self.environment)

    def peak_memory(self, *arguments: str) -> float:
        """Runs a command, and returns the most megabytes that it held."""
        process = subprocess.Popen(
            [self.binary, "--quiet", *arguments],
            env={**os.environ, **self.environment},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"hstore {' '.join(arguments)} failed")
        return usage.ru_maxrss * 1024 / MEGABYTE


class Bench:
    """A home that builds and pushes, and one that trusts its cache."""

    def __init__(self, binary: str, scratch: Path, rounds: int) -> None:
        self.scratch = scratch
        self.rounds = rounds
        self.cache = scratch / "cache"
        (scratch / "repo/packages").mkdir(parents=True)
        (scratch / "repo/repo.yaml").write_text("repo:\n  namespace: bench\n  api: v2.2\n")
        self.pusher = Home(binary, scratch, "a")
        self.reader = Home(binary, scratch, "a-longer-home")
        self.reader("cache", "add", str(self.cache), "--key", self.pusher("key", "generate", "k"))

    def build(self, name: str, install: str, source: str = "") -> None:
        folder = self.scratch / "repo/packages" / name
        folder.mkdir()
        source = source or 'has_code = False\n    version("1")'
        text = RECIPE.format(name=name.capitalize(), source=source, install=install)
        (folder / "package.py").write_text(text)
        self.pusher("realise", name)

    def race(self, contestants: Dict[str, List[Callable[[], object]]]) -> List[float]:
        """Runs each one's reset and work in turn, and returns the median times of the work.

        The clock stops once the disk has everything, so nobody gains by not flushing.
        """
        times: Dict[str, List[float]] = {name: [] for name in contestants}
        for _ in range(self.rounds):
            for name, (reset, work) in contestants.items():
                reset()
                os.sync()
                start = time.perf_counter()
                work()
                os.sync()
                times[name].append(time.perf_counter() - start)
        for name, seconds in times.items():
            spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
            print(f"  {name:<18}{statistics.median(seconds):6.2f} s  ({spread})")
        return [statistics.median(seconds) for seconds in times.values()]


class Nix:
    """A private Nix store with a signed zstd cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.cache = root / "cache"
        names = ["STORE", "STATE", "LOG", "CONF"]
        self.environment = {f"NIX_{name}_DIR": str(root / name.lower()) for name in names}
        self.environment["XDG_CACHE_HOME"] = str(root / "state/cache")
        (root / "conf").mkdir(parents=True)
        settings = "substituters =\nbuild-users-group =\nexperimental-features = nix-command\n"
        (root / "conf/nix.conf").write_text(settings)
        secret, public = root / "secret", root / "public"
        self("nix-store", "--generate-binary-cache-key", "k", str(secret), str(public))
        (root / "conf/nix.conf").write_text(f"{settings}trusted-public-keys = {public.read_text()}")
        self.url = f"{self.cache.as_uri()}?compression=zstd&secret-key={secret}"

    def __call__(self, *command: str) -> str:
        return run(list(command), self.environment)

    def forget(self, *folders: str) -> None:
        for folder in folders:
            remove(self.root / folder)


def real_files() -> Iterator[Path]:
    for top in SAMPLED:
        for directory, _, names in sorted(os.walk(top)):
            paths = (Path(directory, name) for name in sorted(names))
            yield from (path for path in paths if path.is_file() and not path.is_symlink())


def sample_tree(tree: Path, count: int, size: int) -> None:
    """Copies a fixed sample of the machine's files, with each large one only while it fits."""
    files = [path for path in real_files() if os.access(str(path), os.R_OK)]
    random.Random(1).shuffle(files)
    small = [path for path in files if path.stat().st_size < MEGABYTE][:count]
    chosen, left = list(small), size - sum(path.stat().st_size for path in small)
    for path in files:
        if MEGABYTE <= path.stat().st_size <= min(left, size // 10):
            chosen.append(path)
            left -= path.stat().st_size
    for path in chosen:
        copy = tree / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(str(path), str(copy))
    print(f"{len(chosen)} files, {size_of(tree) / MEGABYTE:.0f} MB")


def transfer(bench: Bench) -> None:
    tree, archive = bench.scratch / "tree", bench.scratch / "sample-1.tar"
    sample_tree(tree, 10_000, 300 * MEGABYTE)
    run(["tar", "-cf", str(archive), "-C", str(bench.scratch), "tree"], {})
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    source = f'version("1", url="{archive.as_uri()}", sha256="{checksum}")'
    bench.build("sample", 'install_tree(".", prefix)', source)
    nix = Nix(bench.scratch / "nix")
    path = nix("nix-store", "--add", str(tree))

    print("push")
    ours, theirs = bench.race(
        {
            "hstore": [
                lambda: remove(bench.cache),
                lambda: bench.pusher("cache", "push", str(bench.cache), "sample"),
            ],
            "nix copy": [
                lambda: nix.forget("cache", "state/cache"),
                lambda: nix("nix", "copy", "--to", nix.url, path),
            ],
        }
    )
    sizes = size_of(bench.cache), size_of(nix.cache)
    print(f"  {theirs / ours:.2f} times as fast, at {sizes[0] / sizes[1]:.3f} times the size")

    print("substitute")
    packed, plain = next(bench.cache.rglob("*.tar.zst")), bench.scratch / "plain"
    unpack = 'mkdir "$1" && zstd -dc "$0" | tar -xC "$1"'
    bench.reader("spec", "sample")
    ours, theirs, floor = bench.race(
        {
            "hstore": [
                lambda: bench.reader("gc"),
                lambda: bench.reader("realise", "--no-build", "--no-pin", "sample"),
            ],
            "nix copy": [
                lambda: nix.forget("store", "state"),
                lambda: nix("nix", "copy", "--from", nix.cache.as_uri(), path),
            ],
            "zstd -d | tar -x": [
                lambda: remove(plain),
                lambda: run(["sh", "-c", unpack, str(packed), str(plain)], {}),
            ],
        }
    )
    print(f"  {theirs / ours:.2f} times as fast as Nix, and {floor / ours:.2f} times as tar")


def memory(bench: Bench) -> None:
    script = f"head -c {3000 * MEGABYTE} /dev/urandom > $0/noise"
    bench.build("huge", f'which("sh")("-c", "{script}", prefix)')
    push = bench.pusher.peak_memory("cache", "push", str(bench.cache), "huge")
    substitute = bench.reader.peak_memory("realise", "--no-build", "huge")
    print(f"peak memory for 3 GB: push {push:.0f} MB, substitute {substitute:.0f} MB")


def fill_indexes(bench: Bench, graph: List[dict], packages: int, builds: int) -> None:
    """Lists builds of each package of a graph, and of others, whose dependencies are not cached."""
    bench.build("seed", "touch(prefix.seed)")
    bench.pusher("cache", "push", str(bench.cache), "seed")
    seed = json.loads((bench.cache / "index/seed.json").read_text())["entries"][0]

    def fresh_hash() -> str:
        return base64.b32encode(os.urandom(20)).decode().lower()

    def row(name: str) -> dict:
        ids = [{"name": node["name"], "version": "1", "hash": fresh_hash()} for node in graph]
        links = [{**id, "external": False, "types": ["link"], "virtuals": []} for id in ids]
        node = {**seed["build"]["node"], "name": name}
        build = {"hash": fresh_hash(), "node": node, "deps": links}
        return {**seed, "build": build, "references": ids}

    names = [node["name"] for node in graph]
    for name in names + [f"other{number}" for number in range(packages - len(names))]:
        index = {"format": 1, "entries": [row(name) for _ in range(builds)]}
        (bench.cache / "index" / f"{name}.json").write_text(json.dumps(index))


def solve(bench: Bench) -> None:
    del bench.pusher.environment["HSTORE_OFFLINE"], bench.reader.environment["HSTORE_OFFLINE"]
    request = ["spec", "--json", "hdf5+mpi"]
    graph = json.loads(bench.reader(*request))["nodes"]
    fill_indexes(bench, graph, 1000, 100)
    times: List[List[float]] = [[], []]
    for _ in range(10 * bench.rounds):
        for home, seconds in zip([bench.pusher, bench.reader], times):
            start = time.perf_counter()
            home(*request)
            seconds.append(time.perf_counter() - start)
    without, added = (1000 * statistics.median(seconds) for seconds in times)
    print(
        f"a warm solve of {len(graph)} nodes: {without:.0f} ms, and {added - without:.0f} ms more"
        " with a cache of 1,000 packages in 100 builds each"
    )


def main() -> None:
    # A child inherits its parent's peak memory, so that is measured while this process is small.
    parts = {"memory": memory, "transfer": transfer, "solve": solve}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="a release build")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.only or parts:
        scratch = Path(tempfile.mkdtemp(prefix="hs"))
        try:
            parts[name](Bench(os.path.abspath(arguments.hstore), scratch, arguments.rounds))
        finally:
            remove(scratch)


if __name__ == "__main__":
    main()
