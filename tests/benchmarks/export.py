#!/usr/bin/env python3
"""Times `export` beside `tar` into `zstd`, and a splice beside substituting the same packages.

Needs `zstd`, `tar`, GNU `time` and gcc. All state goes in a temporary directory.
"""

import argparse
import functools
import hashlib
import os
import random
from pathlib import Path
from typing import Callable, Dict, List

from bench import scratch
from cache import MEGABYTE, Bench, remove, run, sample_tree, size_of

FORMATS = {"oci": "image.tar", "squashfs": "image.sqfs", "tar": "image.tar.zst"}

LIBRARY = """from spack.package import *


class {title}(Package):
    has_code = False
    version("1.0")
    depends_on("c", type="build")
    for name in {needs!r}:
        depends_on(name)

    def install(self, spec, prefix):
        mkdirp(prefix.lib)
        with open("a.c", "w") as file:
            file.write({code!r})
        libraries = ["-l" + name for name in {needs!r}]
        which(spack_cc)("-shared", "-fPIC", "a.c", *libraries, "-o", prefix.lib + "/lib{name}.so")
"""


def images(bench: Bench) -> None:
    tree, archive = bench.scratch / "tree", bench.scratch / "sample-1.tar"
    sample_tree(tree, 10_000, 300 * MEGABYTE)
    run(["tar", "-cf", str(archive), "-C", str(bench.scratch), "tree"], {})
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    source = f'version("1", url="{archive.as_uri()}", sha256="{checksum}")'
    bench.build("sample", 'install_tree(".", prefix)', source)
    out, contents = bench.scratch / "out", bench.scratch / "contents"

    def reset() -> None:
        remove(out)
        out.mkdir()

    def export(kind: str) -> List[str]:
        return ["export", "sample", "--format", kind, "-o", str(out / FORMATS[kind])]

    # The sample's programs bring the host's libraries along, so the peer gets those too.
    reset()
    bench.pusher(*export("tar"))
    contents.mkdir()
    run(["tar", "-xf", str(out / FORMATS["tar"]), "-C", str(contents)], {})
    print(f"{size_of(contents) / MEGABYTE:.0f} MB with the libraries that they need")
    pack = ["sh", "-c", 'tar -cC "$0" . | zstd -q > "$1"', str(contents), str(out / "plain")]
    contestants: Dict[str, List[Callable[[], object]]] = {
        kind: [reset, functools.partial(bench.pusher, *export(kind))] for kind in FORMATS
    }
    *ours, floor = bench.race({**contestants, "tar | zstd": [reset, lambda: run(pack, {})]})
    print(f"  tar | zstd: {(out / 'plain').stat().st_size / MEGABYTE:.0f} MB")
    for kind, seconds in zip(FORMATS, ours):
        # A child of this process would inherit its peak.
        timed = ["time", "-f", "%M", "-o", str(out / "peak"), bench.pusher.binary, *export(kind)]
        run(timed, bench.pusher.environment)
        peak = int((out / "peak").read_text()) * 1024 / MEGABYTE
        size = (out / FORMATS[kind]).stat().st_size / MEGABYTE
        print(f"  {kind}: {seconds / floor:.2f} times as long, {size:.0f} MB, peak {peak:.0f} MB")


def write_library(bench: Bench, name: str, needs: List[str], value: int = 0) -> None:
    """A shared library whose one function calls that of each dependency."""
    declarations = "".join(f"int {other}(void);" for other in needs)
    calls = "".join(f" + {other}()" for other in needs)
    code = f"{declarations} int {name}(void) {{ return {value}{calls}; }}"
    folder = bench.scratch / "repo/packages" / name
    folder.mkdir(exist_ok=True)
    text = LIBRARY.format(title=name.capitalize(), name=name, needs=needs, code=code)
    (folder / "package.py").write_text(text)


def splice(bench: Bench) -> None:
    names, chooser = [f"toy{number}" for number in range(200)], random.Random(1)
    write_library(bench, "zed", [])
    for number, name in enumerate(names):
        write_library(bench, name, ["zed", *chooser.sample(names[:number], min(number, 3))])
    bench.pusher("realise", *names)
    old = Path(bench.pusher("realise", "zed")).name
    bench.pusher("cache", "push", str(bench.cache), *names)
    bench.reader("realise", "zed")
    request = ["realise", "--no-build", "--no-pin", *names]
    write_library(bench, "zed", [], value=1)
    bench.pusher("realise", "zed")
    ours, floor = bench.race(
        {
            "splice": [
                lambda: bench.pusher("gc"),
                lambda: bench.pusher(*request, "--splice", "zed=zed"),
            ],
            "substitute": [
                lambda: bench.reader("gc"),
                lambda: bench.reader(*request, "--reuse-any"),
            ],
        }
    )
    print(f"  {ours / floor:.2f} times as long")
    prefixes = [Path(line) for line in bench.pusher(*request, "--splice", "zed=zed").splitlines()]
    files = [path for prefix in prefixes for path in prefix.glob("lib/*")]
    stale = sum(old.encode() in path.read_bytes() for path in files)
    print(f"  {stale} of {len(files)} libraries still name the old build")


def main() -> None:
    parts = {"images": images, "splice": splice}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hstore", help="a release build")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.only or parts:
        with scratch() as directory:
            print(name)
            parts[name](Bench(os.path.abspath(arguments.hstore), directory, arguments.rounds))


if __name__ == "__main__":
    main()
