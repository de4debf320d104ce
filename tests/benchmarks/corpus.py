#!/usr/bin/env python3
"""Builds a list of requests, and counts how many build, rebuild identically and survive a move.

HSTORE_HOME names the home to build in, with its repositories, mirrors and externals already added.
The list has one request on each line, up to the first tab; a heading `request` is skipped.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Dict, Iterator, List, Optional

#: Seconds that an installed program gets to answer `--version`.
WAIT_TIMEOUT = 5


class Failure(Exception):
    """A step did not hold for one request."""


class Home:
    """One of hstore's homes."""

    def __init__(self, binary: str, path: Path) -> None:
        self.binary = binary
        self.path = path

    def run(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.binary, *arguments],
            env={**os.environ, "HSTORE_HOME": str(self.path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        if done.returncode != 0:
            raise Failure(done.stdout + done.stderr)
        return done.stdout.strip()


class Mover:
    """Takes entries through a signed cache to a second home, whose root has another path."""

    def __init__(self, origin: Home, scratch: Path) -> None:
        self.origin = origin
        self.destination = Home(origin.binary, scratch / "home")
        self.cache = (scratch / "cache").as_uri()
        self.key = scratch.name
        self.destination.path.mkdir()
        shutil.copy(str(origin.path / "config.toml"), str(self.destination.path))
        # The index is the same in every home, and slow to make for a large repository.
        shutil.copytree(str(origin.path / "index"), str(self.destination.path / "index"))
        public = origin.run("key", "generate", self.key)
        self.destination.run("cache", "add", self.cache, "--key", public)

    def move(self, request: str) -> None:
        before = Path(self.origin.run("realise", request))
        self.origin.run("cache", "push", self.cache, request, "--key", self.key)
        after = Path(self.destination.run("realise", "--no-build", request))
        old_root = str(before.parent)
        for file in regular_files(after):
            relative, content = file.relative_to(after), file.read_bytes()
            if old_root.encode() in content:
                raise Failure(f"{relative} names the old store")
            if content.startswith(b"\x7fELF") and os.access(str(file), os.X_OK):
                libraries = probe("ldd", str(file)).stdout
                if old_root in libraries or "not found" in libraries:
                    raise Failure(f"{relative} does not link:\n{libraries}")
            if relative.parts[0] in ("bin", "sbin") and status(before / relative) != status(file):
                raise Failure(f"{relative} --version ends differently")


def regular_files(prefix: Path) -> Iterator[Path]:
    for path in sorted(prefix.rglob("*")):
        if path.is_file() and not path.is_symlink() and ".hstore" not in path.parts:
            yield path


def probe(*command: str) -> "subprocess.CompletedProcess[str]":
    with tempfile.TemporaryDirectory() as scratch:
        return subprocess.run(
            command,
            cwd=scratch,
            env={"PATH": "/usr/bin:/bin", "HOME": scratch},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=WAIT_TIMEOUT,
        )


def status(program: Path) -> Optional[int]:
    """Not every program knows `--version`, but it must take it the same way in both homes."""
    try:
        return probe(str(program), "--version").returncode
    except (OSError, subprocess.TimeoutExpired):
        return None


def read_requests(path: Path) -> List[str]:
    first_columns = (line.split("\t")[0].strip() for line in path.read_text().splitlines())
    return [request for request in first_columns if request not in ("", "request")]


def attempt(name: str, step: Callable[[str], object], request: str) -> bool:
    """Prints one row of results, and on stderr the reason for a failure."""
    start, passed = time.monotonic(), True
    try:
        step(request)
    except Failure as failure:
        passed = False
        print(f"--- {name} {request}\n{failure}", file=sys.stderr, flush=True)
    verdict = "yes" if passed else "NO"
    print(f"{request}\t{name}\t{verdict}\t{time.monotonic() - start:.0f} s", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="the binary")
    parser.add_argument("list", type=Path)
    parser.add_argument("--check", action="store_true", help="build again, and compare")
    parser.add_argument("--move", action="store_true", help="use the result from another home")
    options = parser.parse_args()
    home = Home(options.hstore, Path(os.environ["HSTORE_HOME"]))

    requests = read_requests(options.list)
    built = [r for r in requests if attempt("built", lambda r: home.run("realise", r), r)]
    totals = [f"built {len(built)}/{len(requests)}"]
    scratch = Path(tempfile.mkdtemp(prefix="corpus-"))
    try:
        steps: Dict[str, Callable[[str], object]] = {}
        if options.move:
            steps["moved"] = Mover(home, scratch).move
        if options.check:
            steps["identical"] = lambda request: home.run("realise", "--check", request)
        for name, step in steps.items():
            totals.append(f"{name} {sum(attempt(name, step, r) for r in built)}/{len(built)}")
    finally:
        subprocess.run(["chmod", "-R", "u+w", str(scratch)])
        shutil.rmtree(str(scratch))
    print(", ".join(totals))
    return 0 if len(built) == len(requests) else 1


if __name__ == "__main__":
    sys.exit(main())
