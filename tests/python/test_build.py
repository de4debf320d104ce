"""Setting a build up and running its phases."""

from graphs import WithGraph
from hstore.build.environment import enter_build_environment


class Globals(WithGraph):
    def test_a_package_has_its_own_names_before_it_gives_any(self) -> None:
        # Nothing that `app` uses puts `pip` before `tool`, which was only built with it.
        self.add("app", pip="build", tool="build")
        self.add("tool", pip="build")
        hook = "def setup_dependent_package(self, module, dependent_spec):\n    module.{}"
        self.add("pip", hook.format('pip = python + " -m pip"'), python="run")
        self.add("python", hook.format('python = "python3"'))
        app = self.load()
        enter_build_environment(app)
        self.assertEqual(app.package.module.pip, "python3 -m pip")
        self.assertEqual(app["tool"].package.module.pip, "python3 -m pip")


class Flags(WithGraph):
    def test_the_build_system_gets_the_kinds_in_spacks_order(self) -> None:
        self.add("app", "def flags_to_build_system_args(self, flags):\n    self.kinds = [*flags]")
        app = self.load()
        enter_build_environment(app)
        expected = ["cflags", "cxxflags", "fflags", "ldflags", "ldlibs", "cppflags"]
        self.assertEqual(app.package.kinds, expected)
