"""The tool itself, on toy recipes: `HSTORE=BINARY python3 -m unittest discover tests/rehearsal`."""

import copy
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

from scratch import Scratch

TOOL = Path(__file__).with_name("rehearse.py")


class Rehearsal(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(subprocess.run, ["chmod", "-R", "u+w", folder.name])
        self.root = Path(folder.name).resolve()
        self.scratch = Scratch(str(self.root / "scratch"))
        (self.root / "repo").mkdir()
        (self.root / "repo/repo.yaml").write_text("repo: {namespace: toys, api: v2.0}\n")

    def recipe(self, name: str, install: str, directives: str = "") -> None:
        path = self.root / "repo/packages" / name / "package.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "from spack.package import *\n"
            f"class {name.capitalize()}(Package):\n"
            f'    version("1.0", sha256="{"0" * 64}", url="file:///nowhere/a.tar.gz")\n'
            f"    {directives}\n"
            "    def install(self, spec, prefix):\n"
            + textwrap.indent(textwrap.dedent(install).strip(), " " * 8)
        )

    def rehearse(self, *options: str, status: int = 0) -> str:
        command = [sys.executable, TOOL, os.environ["HSTORE"], self.root / "repo"]
        command += ["--scratch", self.scratch.root, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def test_the_report_names_what_a_real_build_would_trip_over(self) -> None:
        self.recipe("tool", 'install("never-built", prefix.bin)')
        self.recipe("unsolved", "pass", 'depends_on("tool@2")')
        self.recipe("broken", "self.no_such_member")
        careless = """
            for program in ("tool", "sed", "svn"):
                which(program)("--run")
            with open(join_path(prefix.etc, "paths"), "w") as file:
                file.write(self.stage.source_path)
            filter_file("^", "# ", join_path(prefix.etc, "paths"))
            symlink(prefix, spec["tool"].prefix.plugin)
        """
        self.recipe("careless", careless, 'depends_on("tool", type="build")')
        expected = """\
            4 recipes
                 1 do not solve, or are external
                 2 run to the end, with no Spack to compare (66.7%)
                 1 raise, with no Spack to compare (33.3%)

            Raise, with no Spack to compare: 1
                 1 AttributeError at broken/package.py:6
                     broken: 'Broken' object has no attribute 'no_such_member'

            Programs that the sandbox would not show: 1
                 1 svn
                     careless

            Writes that name /build: 1
                 1 a file names /build/stage
                     careless: /prefix/etc/paths

            Writes to a dependency: 1
                 1 tool-1.0
                     careless: plugin
        """
        self.assertEqual(self.rehearse(), textwrap.dedent(expected).rstrip(" "))

    def test_differences_from_spacks_records_are_grouped_by_kind(self) -> None:
        for name in ("same", "first", "second"):
            self.recipe(name, 'configure("--libs=a:b", extra_env={"MODE": "fast"})')
        self.recipe("broken", "1 / 0")
        self.rehearse()
        for name in ("same", "first", "second", "broken"):
            theirs = copy.deepcopy(self.scratch.load("hstore", name))
            theirs["raised"] = None
            if name in ("first", "second"):
                theirs["steps"][0]["words"][1] = "--libs=b:a"
            if name == "second":
                theirs["steps"][0]["changes"]["MODE"] = "slow"
            self.scratch.save("spack", name, theirs)
        expected = """\
            4 recipes
                 3 run to the end under both (75.0%)
                 1 raise under hstore alone (25.0%)
                 1 agree in commands (33.3% of those compared)
                 3 agree in edits (100.0% of those compared)
                 3 agree in files (100.0% of those compared)
                 2 agree in variables (66.7% of those compared)

            Raise under hstore alone: 1
                 1 ZeroDivisionError at broken/package.py:6
                     broken: division by zero

            Commands differ: 2
                 2 configure: --libs has another order
                     first: first/package.py:6: hstore '--libs=a:b', Spack '--libs=b:a'
                     second: second/package.py:6: hstore '--libs=a:b', Spack '--libs=b:a'

            Variables differ: 1
                 1 MODE differs
                     second: hstore 'fast', Spack 'slow'
        """
        self.assertEqual(self.rehearse("--report", status=1), textwrap.dedent(expected).rstrip(" "))

    def test_a_new_question_about_a_saved_graph_goes_back_to_hstore(self) -> None:
        variant = 'variant("fast", default=True)'
        self.recipe("toy", 'configure("old")', variant)
        self.rehearse()
        self.recipe("toy", 'configure(str(spec.satisfies("+fast")))', variant)
        self.rehearse("--again", "all")
        steps = self.scratch.load("hstore", "toy")["steps"]
        self.assertEqual([step["words"] for step in steps], [["./configure", "True"]])

    def test_recipes_reach_no_file_outside_and_no_network(self) -> None:
        server = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(server.close)
        outside, record = self.root / "outside", self.root / "scratch/cases/stray"
        self.recipe("writer", f'open("{outside}", "w")')
        self.recipe("forger", f'open("{record}", "w")')
        self.recipe("caller", f"import socket; socket.create_connection({server.getsockname()})")
        self.recipe("runner", f'Executable("touch")("{outside}")')
        self.rehearse()
        raised = {n: self.scratch.load("hstore", n)["raised"] for n in self.scratch.names("hstore")}
        self.assertIn("Read-only file system", raised["writer"]["message"])
        self.assertIn("Network is unreachable", raised["caller"]["message"])
        self.assertIsNotNone(raised["forger"])
        self.assertIsNone(raised["runner"])
        self.assertFalse(outside.exists() or record.exists())

    def test_a_prebuilt_program_is_sealed_for_each_kind_of_graph(self) -> None:
        copying, c = 'install_tree(".", prefix)', 'depends_on("c", type="build")'
        self.recipe("compiled", "configure()", c)
        self.recipe("alone", copying)
        self.recipe("another", copying)
        self.recipe("linking", copying, 'depends_on("compiled")')
        self.rehearse()
        command = [sys.executable, TOOL.with_name("seal.py"), os.environ["HSTORE"]]
        printed = subprocess.check_output([*command, "--scratch", self.scratch.root], text=True)
        expected = [
            "     2 declares nothing, links nothing, as alone: seals and runs",
            "     1 declares nothing, links c, as linking: seals and runs",
        ]
        self.assertEqual(printed.splitlines(), expected)
