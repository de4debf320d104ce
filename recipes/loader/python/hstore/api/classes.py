"""The classes that recipes and build systems derive from."""

from hstore.build.builders import Builder, create_builder
from hstore.build.package import ConcretePackage
from hstore.recipe.directives import build_system


class PackageBase(ConcretePackage):
    """A package with no build system yet."""

    @property
    def builder(self) -> Builder:
        return create_builder(self)


class Package(PackageBase):
    """A package that its own `install` method builds."""

    build_system_class = "Package"
    default_buildsystem = "generic"

    build_system("generic")
