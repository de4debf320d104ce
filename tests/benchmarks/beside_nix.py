"""Times 100 trivial builds, and a run that finds them built, beside Nix.

Usage: beside_nix.py HSTORE. It needs Debian's nix-bin. Both tools build one package at a time in a
sandbox and flush nothing. Both have read the recipes once before the clock starts.
"""

import statistics
import sys
import sysconfig
from pathlib import Path
from typing import Dict, List

from bench import Cost, hstore_environment, measure, scratch, write_recipe

PACKAGES = 100
ROUNDS = 3
REPEATS = 10


def dependencies(number: int) -> List[str]:
    """A tree with three branches at each fork, and p0 at its root."""
    return [f"p{child}" for child in range(3 * number + 1, 3 * number + 4) if child < PACKAGES]


def write_expression(site: Path) -> None:
    def package(number: int) -> str:
        return f"""p{number} = derivation {{
            name = "p{number}"; system = builtins.currentSystem; builder = "/bin/sh";
            args = ["-c" "echo $needs > $out"]; needs = [{" ".join(dependencies(number))}];
        }};"""

    packages = "\n".join(map(package, range(PACKAGES)))
    (site / "default.nix").write_text(f"let {packages} in p0\n")


def nix_environment(home: Path) -> Dict[str, str]:
    libraries = Path("/lib", sysconfig.get_config_var("MULTIARCH"))
    loader = next(libraries.glob("ld-linux*"))
    (home / "conf").mkdir(parents=True)
    (home / "conf" / "nix.conf").write_text(
        "substituters =\nbuild-users-group =\nsandbox = true\nsandbox-fallback = false\n"
        "fsync-metadata = false\n"
        f"sandbox-paths = /bin/sh=/bin/dash {libraries} /lib64/{loader.name}={loader}\n"
    )
    folders = {
        f"NIX_{name}_DIR": str(home / name.lower()) for name in ("STORE", "STATE", "LOG", "CONF")
    }
    return {"PATH": "/usr/bin:/bin", "HOME": str(home), **folders}


def report(what: str, ours: List[Cost], theirs: List[Cost], count: int) -> None:
    for clock in Cost._fields:
        hstore, nix = (
            statistics.median(getattr(cost, clock) for cost in costs) * 1000 / count
            for costs in (ours, theirs)
        )
        print(
            f"{what}, {clock}: hstore {hstore:.1f} ms, Nix {nix:.1f} ms, ratio {hstore / nix:.2f}"
        )


def main(hstore: str) -> None:
    with scratch() as site:
        for number in range(PACKAGES):
            write_recipe(site, f"p{number}", dependencies(number), "echo built > $0/file")
        write_expression(site)
        realise = [hstore, "realise", "-j1", "p0"]
        nix_build = ["nix-build", "--no-out-link", "-j1", site]
        ours, theirs = [], []
        for attempt in range(ROUNDS):
            our_home = hstore_environment(site, f"home{attempt}")
            their_home = nix_environment(site / f"nix{attempt}")
            measure([hstore, "spec", "p0"], env=our_home)
            measure(["nix-instantiate", site], env=their_home)
            ours.append(measure(realise, env=our_home))
            theirs.append(measure(nix_build, env=their_home))
        report("each build", ours, theirs, PACKAGES)
        pairs = [
            (measure(realise, env=our_home), measure(nix_build, env=their_home))
            for _ in range(REPEATS)
        ]
        report("nothing to do", [pair[0] for pair in pairs], [pair[1] for pair in pairs], 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
