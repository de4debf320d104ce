"""What the benchmarks of building share: toy repositories, homes and a stopwatch."""

import contextlib
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Dict, Iterator, NamedTuple, Sequence


class Cost(NamedTuple):
    """Seconds that a command took, and that it and its children computed."""

    wall: float
    cpu: float


def measure(command: Sequence[Any], **options: Any) -> Cost:
    """Runs a command, which must succeed."""

    def computed() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, before = time.perf_counter(), computed()
    ran = subprocess.run(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    if ran.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{ran.stdout.decode(errors='replace')[-4000:]}")
    return Cost(time.perf_counter() - started, computed() - before)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A directory that is removed even though stores in it are read-only."""
    directory = tempfile.mkdtemp(prefix="bench")
    try:
        yield Path(directory)
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", directory])
        subprocess.run(["rm", "-rf", directory])


def write_recipe(site: Path, name: str, dependencies: Sequence[str], script: str) -> None:
    """Adds a package with no source, which runs `script` with its prefix in `$0`."""
    folder = site / "repo" / "packages" / name
    folder.mkdir(parents=True)
    (site / "repo" / "repo.yaml").write_text("repo:\n  namespace: bench\n  api: v2.2\n")
    lines = [
        "has_code = False",
        'version("1.0")',
        *(f"depends_on({dependency!r})" for dependency in dependencies),
        "def install(self, spec, prefix):",
        f'    which("sh")("-c", {script!r}, prefix)',
    ]
    body = "".join(f"    {line}\n" for line in lines)
    text = f"from spack.package import *\n\nclass {name.capitalize()}(Package):\n{body}"
    (folder / "package.py").write_text(text)


def hstore_environment(site: Path, home: str = "home") -> Dict[str, str]:
    """A new home in `site` that knows its recipes and does not flush. Homes share one base."""
    (site / home).mkdir()
    if (site / "repo").exists():
        (site / home / "config.toml").write_text(f'[repos.bench]\npath = "{site}/repo"\n')
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(site),
        "HSTORE_HOME": str(site / home),
        "HSTORE_BASE_DIR": os.environ.get("HSTORE_BASE_DIR", str(site / "base")),
        "HSTORE_MIRRORS_ONLY": "1",
        "HSTORE_FLUSH": "0",
    }
