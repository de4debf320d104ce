"""A copy of the hstore binary under test, in a home of its own."""

import glob
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from subprocess import Popen  # The real one: a recorder replaces the module's.
from typing import Any, Dict, List, Optional

from scratch import Record, Scratch


class Home:
    def __init__(self, scratch: Scratch) -> None:
        self.binary = f"{scratch.root}/relaying-hstore"
        self.path = f"{scratch.root}/home"
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": self.path,
            "HSTORE_HOME": self.path,
            "HSTORE_FLUSH": "false",
            "TMPDIR": scratch.work,
        }

    def install(self, original: str) -> None:
        """Copies the binary with `relay.py` for `job.py`, since an unpacked file is repaired."""
        shutil.copy(original, self.binary)
        shutil.rmtree(f"{self.path}/python", ignore_errors=True)
        self.packages()  # A binary unpacks its Python package when it first reads recipes.
        (runtime,) = self._runtimes()
        job = Path(runtime, "hstore/job.py").read_bytes()
        relay = Path(__file__).with_name("relay.py").read_bytes().ljust(len(job), b"\n")
        program = Path(original).read_bytes()
        if job not in program or len(relay) != len(job):
            sys.exit(f"error: {original} has no place for the relay")
        Path(self.binary).write_bytes(program.replace(job, relay))
        shutil.rmtree(runtime)

    def add(self, repositories: List[str]) -> None:
        """Adds the repositories, each above those before it."""
        for position, folder in enumerate(repositories):
            if not os.path.exists(f"{self.path}/added-{position}"):
                self._run("repo", "add", "--name", f"rehearsed-{position}", folder)
                os.symlink(folder, f"{self.path}/added-{position}")
            if os.readlink(f"{self.path}/added-{position}") != folder:
                sys.exit(f"error: the scratch folder was made for other recipes than {folder}")

    def packages(self) -> List[Dict[str, Any]]:
        return json.loads(self._run("search", "--json"))

    def repositories(self) -> List[Dict[str, Any]]:
        return json.loads(self._run("repo", "list", "--json"))

    def roots(self) -> Dict[str, str]:
        """The folder of each repository, by namespace. The bundled one lies in the home."""
        bundled = f"{self._runtimes()[0]}/core"
        return {row["namespace"]: row["path"] or bundled for row in self.repositories()}

    def _runtimes(self) -> List[str]:
        return glob.glob(f"{glob.escape(self.path)}/python/*")

    def _run(self, *arguments: str) -> bytes:
        done = subprocess.run(
            [self.binary, *arguments], env=self.environment, stdout=subprocess.PIPE
        )
        if done.returncode != 0:
            sys.exit(f"error: `hstore {' '.join(arguments)}` failed")
        return done.stdout


class Relay:
    """hstore, stopped where it would run the recipe of a package. `relay.py` is the other end."""

    def __init__(self, home: Home, name: str, sandbox: str = "none") -> None:
        """No recipe runs there, so a sandbox is only worth its time to learn what it shows."""
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = Popen(
                [home.binary, "--quiet", "spec", "--fresh", "--args", name],
                env={**home.environment, "HSTORE_SANDBOX": sandbox},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=theirs,
            )
        self._reader = self._socket.makefile("rb")
        #: What hstore printed before the call: the reason, if there is no call.
        self.printed = ""
        self.call: Optional[Record] = None
        for line in self._reader:
            if line.startswith(b'{"graph":'):
                self.call = json.loads(line)
                break
            self.printed += line.decode(errors="replace")

    def ask(self, question: str) -> Dict[str, Any]:
        self._socket.sendall(question.encode() + b"\n")
        return json.loads(self._reader.readline())

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)
        self._reader.read()
        self._process.wait()
        self._reader.close()
        self._socket.close()
