"""Shared by the tests of the Package API: `python3 -m unittest discover tests/python`."""

import os
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "recipes/loader/python"))

from hstore import tools  # noqa: E402

__all__ = ["InScratch", "tools"]


class InScratch(unittest.TestCase):
    """Runs each test in an empty directory, and restores the environment afterwards."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="with space ")
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        self.addCleanup(os.environ.update, dict(os.environ))
        self.addCleanup(os.environ.clear)
        self.root = os.path.realpath(scratch.name)
        os.chdir(self.root)

    def write(self, path: str, text: str = "", mode: int = 0o644) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(text.encode(errors="surrogateescape"))
        os.chmod(path, mode)

    def read(self, path: str) -> str:
        return Path(path).read_bytes().decode(errors="surrogateescape")

    def relative(self, paths) -> list:
        return [os.path.relpath(path, self.root) for path in paths]
