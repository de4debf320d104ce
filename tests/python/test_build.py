"""Setting a build up and running its phases."""

import os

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

    def test_a_dependency_can_pass_the_compiler_wrapper_on(self) -> None:
        self.add("app", library="link")
        hook = "def setup_dependent_package(self, module, dependent_spec):\n    module.{}"
        self.add("library", hook.format("library_cxx = spack_cxx"))
        app = self.load()
        enter_build_environment(app)
        self.assertEqual(app.package.module.library_cxx, "/build/wrappers/bin/c++")
        self.assertFalse(hasattr(app.package.module, "spack_cxx"))


class SearchPaths(WithGraph):
    def test_what_needs_nothing_comes_last(self) -> None:
        self.add("app", alone="build", tool="build", zlib="link")
        self.add("tool", helper="run")
        for name in ("alone", "helper", "zlib"):
            self.add(name)
        os.environ.pop("CMAKE_PREFIX_PATH", None)
        enter_build_environment(self.load())
        found = self.relative(os.environ["CMAKE_PREFIX_PATH"].split(":"))
        self.assertEqual(found, ["tool", "alone", "zlib"])


class Flags(WithGraph):
    def test_the_build_system_gets_the_kinds_in_spacks_order(self) -> None:
        self.add("app", "def flags_to_build_system_args(self, flags):\n    self.kinds = [*flags]")
        app = self.load()
        enter_build_environment(app)
        expected = ["cflags", "cxxflags", "fflags", "ldflags", "ldlibs", "cppflags"]
        self.assertEqual(app.package.kinds, expected)


class Resources(WithGraph):
    def test_each_resource_leads_to_its_stage(self) -> None:
        self.add("app", 'resource(name="data", url="a.tar")\nresource(name="unused", url="b.tar")')
        app = self.load(resources=[{"name": "data", "source": "/build/data", "archive": None}])
        (listed,) = app.package.resources.values()
        stages = [resource.fetcher.stage for resource in listed]
        self.assertEqual([stage and stage.source_path for stage in stages], ["/build/data", None])
