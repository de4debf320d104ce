"""Packages whose recipe spells the whole build out in `install`."""

from spack.package import GenericBuilder, Package

__all__ = ["GenericBuilder", "Package"]
