"""Specs as recipes see them. They hold data, and ask hstore whether one matches another."""

from hstore.spec.abstract import Spec, SpecLike
from hstore.spec.concrete import ALL_DEPTYPES, ConcreteSpec, Edge, load_graph

__all__ = ["ALL_DEPTYPES", "ConcreteSpec", "Edge", "Spec", "SpecLike", "load_graph"]
