import os

from support import InScratch, tools


class Running(InScratch):
    shell = tools.Executable("sh").with_default_args("-c")

    def test_streams_are_captured_or_redirected(self):
        self.write("in", "text\n")
        self.assertEqual(
            self.shell("cat; echo e >&2", input="in", output=str, error=str), "text\ne\n"
        )
        self.assertIsNone(self.shell("echo o", output="out"))
        self.assertEqual(self.read("out"), "o\n")

    def test_a_failure_raises_unless_excused(self):
        with self.assertRaisesRegex(tools.ProcessError, "status 3"):
            self.shell("exit 3")
        self.shell("exit 3", ignore_errors=3)
        self.shell("exit 4", fail_on_error=False)
        self.assertEqual(self.shell.returncode, 4)

    def test_a_missing_program_or_interpreter_is_named(self):
        with self.assertRaisesRegex(tools.ProcessError, "no-such-tool: command not found"):
            tools.Executable("no-such-tool")()
        self.write("script", "#!/no/such/shell\n", 0o755)
        with self.assertRaisesRegex(tools.ProcessError, "/no/such/shell: bad interpreter"):
            tools.Executable("./script")()

    def test_variables(self):
        os.environ["OUTER"] = "outer"
        shell = self.shell.copy()
        shell.add_default_env("A", "default")
        self.assertEqual(shell("echo $OUTER $A", output=str), "outer default\n")
        self.assertEqual(shell("echo $OUTER $A", output=str, extra_env={"A": "x"}), "outer x\n")

    def test_which_takes_the_first_name_that_exists(self):
        self.write("bin/second", mode=0o755)
        self.write("bin/first")
        self.assertEqual(tools.which("first", "second", path=[f"{self.root}/bin"]).name, "second")
        self.assertIsNone(tools.which("first", path=f"{self.root}/bin"))


class Jobs(InScratch):
    def arguments(self, name, **options):
        self.write(name, '#!/bin/sh\necho "$@"', 0o755)
        return tools.MakeExecutable(f"./{name}", jobs=4)("all", output=str, **options).strip()

    def test_without_a_jobserver_the_count_is_given(self):
        os.environ.pop("MAKEFLAGS", None)
        self.assertEqual(self.arguments("make"), "-j4 all")

    def test_only_make_uses_the_jobserver(self):
        os.environ["MAKEFLAGS"] = "-j4 --jobserver-auth=3,4"
        self.assertEqual(self.arguments("make"), "all")
        self.assertEqual(self.arguments("make", parallel=False), "-j1 all")
        self.assertEqual(self.arguments("ninja"), "-j4 all")
