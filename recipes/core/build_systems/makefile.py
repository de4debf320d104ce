"""Packages that come with a makefile and no configure step. make itself is part of the base."""

from typing import Sequence

from spack.package import *


class MakefilePackage(PackageBase):
    build_system("makefile")

    default_buildsystem = "makefile"


class MakeDriven(BuilderWithDefaults):
    """The last two phases of every build system that ends in `make` and `make install`."""

    package_attributes: Sequence[str] = ("build_directory", "build_targets", "install_targets")
    package_methods: Sequence[str] = ("check",)

    build_targets: Sequence[str] = []
    install_targets: Sequence[str] = ["install"]

    @property
    def build_directory(self) -> str:
        return self.stage.source_path

    def run_make(self, *targets: str) -> None:
        with working_dir(self.build_directory):
            self.pkg.module.make(*targets)

    def build(self, pkg: PackageBase, spec: Spec, prefix: Prefix) -> None:
        self.run_make(*self.build_targets)

    def install(self, pkg: PackageBase, spec: Spec, prefix: Prefix) -> None:
        self.run_make(*self.install_targets)

    def check(self) -> None:
        """Runs the package's own tests, under either of their usual names."""
        with working_dir(self.build_directory):
            for target in ("check", "test"):
                self.pkg._if_make_target_execute(target)


@register_builder("makefile")
class MakefileBuilder(MakeDriven):
    phases = ("edit", "build", "install")

    def edit(self, pkg: MakefilePackage, spec: Spec, prefix: Prefix) -> None:
        """The place for a recipe to adapt the makefile."""
