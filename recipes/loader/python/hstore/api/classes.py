"""The classes that recipes and build systems derive from."""

from hstore.build.builders import Builder, create_builder
from hstore.build.package import ConcretePackage
from hstore.recipe.directives import build_system


class PackageBase(ConcretePackage):
    """A package with no build system yet."""

    @property
    def builder(self) -> Builder:
        return create_builder(self)

    # Classes written for Spack 0.18 and older register these as callbacks themselves.

    def sanity_check_prefix(self) -> None:
        """Does nothing: the prefix is checked after the last phase."""

    def _run_default_build_time_test_callbacks(self) -> None:
        """Does nothing: the builder runs the tests."""

    _run_default_install_time_test_callbacks = _run_default_build_time_test_callbacks


class Package(PackageBase):
    """A package that its own `install` method builds."""

    build_system_class = "Package"
    default_buildsystem = "generic"

    build_system("generic")
