"""Packages that are built with `./configure && make && make install`."""

import os
from typing import Any, Callable, Sequence, Union

from spack.package import *

from .makefile import MakeDriven

#: What follows `=` in a switch that is on: a function of its name, or "prefix" for a dependency's.
Value = Union[None, str, Callable[[str], Any]]

_FLAG_VARIABLES = {"fflags": ["FFLAGS", "FCFLAGS"], "ldlibs": ["LIBS"]}


class Switches:
    """Turns variants into configure's switches, for a package and for a builder alike."""

    spec: Spec

    def enable_or_disable(
        self, name: str, activation_value: Value = None, variant: Optional[str] = None
    ) -> List[str]:
        return self._switches(("enable", "disable"), name, activation_value, variant or name)

    def with_or_without(
        self, name: str, activation_value: Value = None, variant: Optional[str] = None
    ) -> List[str]:
        return self._switches(("with", "without"), name, activation_value, variant or name)

    def _switches(self, words: Sequence[str], name: str, value: Value, variant: str) -> List[str]:
        """One switch for a boolean variant; for any other, one for each value that it can take."""
        package = self.spec.package
        if not package.has_variant(variant):
            raise InstallError(f"{package.name} has no variant `{variant}`")
        if variant not in self.spec.variants:
            return []
        chosen = self.spec.variants[variant]
        if isinstance(chosen.value, bool):
            return [self._switch(words, name, chosen.value, value)]
        possible = package.get_variant(variant).values
        features = getattr(possible, "feature_values", None) or possible
        return [self._switch(words, str(f), str(f) in chosen.values, value) for f in features]

    def _switch(self, words: Sequence[str], feature: str, on: bool, value: Value) -> str:
        """A method such as `with_or_without_verbs(on)` overrides the switch for its feature."""
        for owner in (self, self.spec.package):
            override = getattr(owner, f"{words[0]}_or_{words[1]}_{feature}", None)
            if override:
                return override(on)
        if not on:
            return f"--{words[1]}-{feature}"
        argument = value(feature) if callable(value) else value and self.spec[feature].prefix
        return f"--{words[0]}-{feature}" + (f"={argument}" if argument else "")


class AutotoolsPackage(PackageBase, Switches):
    build_system("autotools")

    default_buildsystem = "autotools"
    configure_flag_args: Sequence[str] = ()

    def flags_to_build_system_args(self, flags: Dict[str, List[str]]) -> None:
        self.configure_flag_args = [
            f"{variable}={' '.join(words)}"
            for kind, words in flags.items()
            for variable in _FLAG_VARIABLES.get(kind, [kind.upper()])
            if words
        ]


@register_builder("autotools")
class AutotoolsBuilder(MakeDriven, Switches):
    phases = ("autoreconf", "configure", "build", "install")
    package_methods = (*MakeDriven.package_methods, "configure_args")
    package_attributes = (
        *MakeDriven.package_attributes,
        "autoreconf_extra_args",
        "autoreconf_search_path_args",
        "configure_abs_path",
        "configure_directory",
        "force_autoreconf",
        "install_libtool_archives",
    )

    force_autoreconf = False
    autoreconf_extra_args: Sequence[str] = []
    #: Libtool's `.la` files make dependents link every indirect dependency, so they are removed.
    install_libtool_archives = False

    @property
    def configure_directory(self) -> str:
        return self.stage.source_path

    @property
    def configure_abs_path(self) -> str:
        return join_path(self.stage.source_path, self.configure_directory, "configure")

    @property
    def build_directory(self) -> str:
        return os.path.dirname(self.configure_abs_path)

    @property
    def autoreconf_search_path_args(self) -> List[str]:
        folders = (tool.prefix.share.aclocal for tool in self.spec.dependencies(deptype="build"))
        return [f"-I{folder}" for folder in dedupe(folders) if os.path.isdir(folder)]

    def configure_args(self) -> List[str]:
        """The arguments that follow `--prefix`."""
        return []

    @run_before("autoreconf")
    def discard_configure(self) -> None:
        if self.force_autoreconf:
            force_remove(self.configure_abs_path)

    def autoreconf(self, pkg: AutotoolsPackage, spec: Spec, prefix: Prefix) -> None:
        """Generates the configure script, if the source lacks it."""
        if not os.path.exists(self.configure_abs_path):
            options = [*self.autoreconf_search_path_args, *self.autoreconf_extra_args]
            with working_dir(os.path.dirname(self.configure_abs_path)):
                Executable("autoreconf")("--force", "--install", *options)

    @run_after("autoreconf")
    def offer_configure(self) -> None:
        ModuleChangePropagator(self.pkg).configure = Executable(self.configure_abs_path)

    def configure(self, pkg: AutotoolsPackage, spec: Spec, prefix: Prefix) -> None:
        arguments = [*pkg.configure_flag_args, f"--prefix={prefix}", *self.configure_args()]
        with working_dir(self.build_directory, create=True):
            pkg.module.configure(*arguments)

    def build(self, pkg: PackageBase, spec: Spec, prefix: Prefix) -> None:
        # With whole command lines in the log, a failure can be understood without another try.
        self.run_make("V=1", *self.build_targets)

    @run_after("install")
    def remove_libtool_archives(self) -> None:
        if not self.install_libtool_archives:
            force_remove(*find(self.prefix, "*.la"))
