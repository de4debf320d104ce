"""Packages that are only a name for their dependencies."""

from spack.package import Builder, PackageBase, Prefix, Spec, build_system, register_builder


class BundlePackage(PackageBase):
    build_system("bundle")

    default_buildsystem = "bundle"
    has_code = False


@register_builder("bundle")
class BundleBuilder(Builder):
    phases = ("install",)

    def install(self, pkg: BundlePackage, spec: Spec, prefix: Prefix) -> None:
        """An empty prefix is the result, unless the recipe overrides this."""
