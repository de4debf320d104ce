import os

from support import InScratch, tools


class Modifications(InScratch):
    def applied(self, changes, **variables):
        changes.apply_modifications(variables)
        return variables

    def test_changes_apply_in_order(self):
        env = tools.EnvironmentModifications()
        env.prepend_path("PATH", "/first/")
        env.append_path("PATH", "/last")
        env.remove_path("PATH", "/gone")
        env.append_path("PATH", "/first")
        env.prune_duplicate_paths("PATH")
        env.append_flags("CFLAGS", "-g")
        env.remove_flags("CFLAGS", "-O0")
        env.set("JOBS", 2)
        env.unset("OLD")
        self.assertEqual(
            self.applied(env, PATH="/gone:/bin", CFLAGS="-O0 -w", OLD="x"),
            {"PATH": "/first:/bin:/last", "CFLAGS": "-w -g", "JOBS": "2"},
        )

    def test_a_sourced_file_adds_to_whatever_path_it_meets(self):
        self.write("vars.sh", 'export PATH=/front:$PATH:/back WORD="$1 b"; echo noise')
        env = tools.EnvironmentModifications.from_sourcing_file("vars.sh", "a")
        self.assertEqual(self.applied(env, PATH="/x"), {"PATH": "/front:/x:/back", "WORD": "a b"})

    def test_shell_code_keeps_text_as_text(self):
        env = tools.EnvironmentModifications()
        env.set("WORD", "$(false) 'a'")
        script = env.shell_modifications() + 'printf %s "$WORD"'
        self.assertEqual(tools.Executable("sh")("-c", script, output=str), "$(false) 'a'")

    def test_set_env_restores(self):
        os.environ["KEPT"] = "before"
        with tools.set_env(KEPT=None, ADDED="x"):
            self.assertEqual((os.environ.get("KEPT"), os.environ["ADDED"]), (None, "x"))
        self.assertEqual((os.environ["KEPT"], os.environ.get("ADDED")), ("before", None))
