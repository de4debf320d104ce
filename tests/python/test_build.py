"""Setting a build up and running its phases."""

import contextlib
import io
import os
from unittest import mock

from graphs import WithGraph
from hstore import channel
from hstore.build import phases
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


class Phases(WithGraph):
    FAILING = '@run_after("install")\ndef stale(self):\n    raise OSError("no such folder")'

    def install(self) -> str:
        app, log = self.load(), io.StringIO()
        app.package.stage.source_path = self.root
        os.mkdir(app.prefix)
        with mock.patch.object(channel, "emit"), contextlib.redirect_stderr(log):
            with contextlib.redirect_stdout(log):
                phases.install(app.package)
        return log.getvalue()

    def test_a_failing_callback_of_the_package_stops_its_build(self) -> None:
        self.add("app", "def install(self, spec, prefix):\n    touch(prefix.file)\n" + self.FAILING)
        with self.assertRaisesRegex(OSError, "no such folder"):
            self.install()

    def test_beside_a_builder_class_it_is_a_warning(self) -> None:
        builder = "class GenericBuilder(GenericBuilder):\n    def install(self, pkg, spec, prefix):"
        self.add("app", self.FAILING, builder + " touch(prefix.file)\n")
        self.assertIn("`run_after` method of the package class failed: no such", self.install())
        self.assertEqual(os.listdir("app"), ["file"])

    def test_a_package_reaches_every_method_of_its_build_system(self) -> None:
        system = """
@register_builder("toy")
class ToyBuilder(Builder):
    phases = ("install",)
    def file_name(self, suffix):
        return self.pkg.name + suffix
"""
        install = 'def install(self, spec, prefix):\n    touch(prefix.join(self.file_name(".txt")))'
        self.add("app", 'default_buildsystem = "toy"\n' + install, system)
        self.install()
        self.assertEqual(os.listdir("app"), ["app.txt"])


class Constraints(WithGraph):
    def test_a_compiler_that_is_run_into_a_target_matches_nothing(self) -> None:
        self.add("app")
        app = self.load()
        with mock.patch.object(channel, "ask", return_value=True):
            self.assertFalse(app.satisfies("arch=linux-rhel7-ppc64le%clang"))
            self.assertTrue(app.satisfies("arch=linux-rhel7-ppc64le %clang"))
