"""Specs as recipes see them. They hold data; whether one matches another is hstore's to say."""

from hstore.spec.abstract import Spec
from hstore.spec.concrete import ALL_DEPTYPES, ConcreteSpec, Edge, load_graph

__all__ = ["ALL_DEPTYPES", "ConcreteSpec", "Edge", "Spec", "load_graph"]
