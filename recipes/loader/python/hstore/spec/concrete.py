"""The nodes of a solved graph."""

import collections
import re
from typing import Any, Callable, Dict, Iterable, Iterator, List, Optional, Set, Union, cast

from hstore import channel
from hstore.spec.abstract import Spec, SpecLike
from hstore.spec.machine import Architecture
from hstore.spec.values import FlagMap, VariantMap
from hstore.tools import Prefix
from hstore.tools.language import StrPath
from hstore.version import Version

ALL_DEPTYPES = ("build", "link", "run", "test")
_LANGUAGES = ("c", "cxx", "fortran")

Names = Union[None, str, Iterable[str]]
#: Imports the package class of a node.
ClassLoader = Callable[["ConcreteSpec"], type]


class Query:
    """How a node was looked up: `spec["blas:c,fortran"]` has a name and extra parameters."""

    def __init__(self, name: str, extra_parameters: List[str], isvirtual: bool) -> None:
        self.name = name
        self.extra_parameters = extra_parameters
        self.isvirtual = isvirtual


class Edge:
    """`parent` needs `spec`."""

    def __init__(
        self, parent: "ConcreteSpec", spec: "ConcreteSpec", types: Set[str], virtuals: List[str]
    ) -> None:
        self.parent = parent
        self.spec = spec
        self.types = types
        self.virtuals = tuple(virtuals)


class Compiler:
    """`spec.compiler`: the package that compiles a node, by name and version."""

    def __init__(self, spec: "ConcreteSpec") -> None:
        self.spec = spec
        self.name = spec.name
        self.version = spec.version
        self.versions = spec.versions

    def satisfies(self, other: SpecLike) -> bool:
        return self.spec.satisfies(str(other).lstrip("%"))

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class _Versions(List[Version]):
    """The one version of a concrete spec, as a list."""

    @property
    def concrete(self) -> Version:
        return self[0]

    def __str__(self) -> str:
        return f"={self[0]}"


class ConcreteSpec(Spec):
    """A package with every choice made.

    `spec["mpi"]` gives a view: it shares every attribute with the node but for the query, so that
    `spec["blas"].libs` and `spec["lapack"].libs` can differ for one package.
    """

    __slots__ = ("_query",)

    concrete = True
    is_develop = False
    #: What `spec[name]` gives for packages that Spack's graphs have and ours do not.
    stand_ins: Dict[str, object] = {}
    # These hide the properties of an abstract spec, so that the constructor can set them.
    name = ""
    namespace = ""
    version = Version("")
    variants = VariantMap({})
    compiler_flags = FlagMap({})
    architecture = Architecture("", "", "")

    def __init__(
        self, index: int, vertex: Dict[str, Any], prefix: str, load_class: ClassLoader
    ) -> None:
        node, external = vertex["node"], vertex["node"]["external"] or {}
        super().__init__(
            external_path=external.get("prefix"), external_modules=external.get("modules") or None
        )
        #: The position in the graph.
        self.index = index
        self.name = node["name"]
        self.namespace = node["namespace"]
        self.version = Version(node["version"])
        self.variants = VariantMap(node["variants"])
        self.compiler_flags = FlagMap(node["flags"])
        self.architecture = Architecture(node["platform"], node["os"], node["target"])
        self.extra_attributes = external
        self.prefix = prefix
        #: The virtuals that the node provides, whether or not anything asks for them.
        self.provided = tuple(node["provides"])
        self.last_query = self._query = Query(self.name, [], False)
        self._hash = vertex["hash"] or ""
        self._load_class = load_class
        self._package: Any = None
        self._node = self
        self._edges: List[Edge] = []
        self._dependents: List[Edge] = []
        self._answers: Dict[str, bool] = {}

    @property
    def prefix(self) -> Prefix:
        return self._prefix

    @prefix.setter
    def prefix(self, path: StrPath) -> None:
        self._prefix = Prefix(str(path))

    @property
    def versions(self) -> _Versions:
        return _Versions([self.version])

    @property
    def build_spec(self) -> "ConcreteSpec":
        return self._node

    @property
    def short_spec(self) -> str:
        return self.format("{name}{@version}{variants}{ arch=architecture}{/hash:7}")

    @property
    def package(self) -> Any:
        """An instance of the recipe's class, whatever members that has. Imported on first use."""
        if self._package is None:
            self._package = self._load_class(self)(self._node)
        return self._package

    @property
    def package_class(self) -> type:
        return type(self.package)

    @property
    def compiler(self) -> Compiler:
        for language in _LANGUAGES:
            for spec in self.dependencies(virtuals=language):
                return Compiler(spec)
        raise AttributeError(f"{self.name} has no compiler: it depends on no language")

    @property
    def compilers(self) -> str:
        """The compilers as a spec names them: `%c,cxx=gcc@12.2.0`."""
        edges = self.edges_to_dependencies(virtuals=_LANGUAGES)
        return " ".join(f"%{','.join(edge.virtuals)}={Compiler(edge.spec)}" for edge in edges)

    @property
    def libs(self) -> Any:
        return self._forward("libs")

    @property
    def headers(self) -> Any:
        return self._forward("headers")

    @property
    def command(self) -> Any:
        return self._forward("command")

    @property
    def home(self) -> Any:
        return self._forward("home")

    def _forward(self, attribute: str) -> Any:
        query = self.last_query = self._query
        virtual = query.name if query.isvirtual else None
        return self.package._answer_query(attribute, virtual)

    def _field(self, dependency: Optional[str], path: str) -> str:
        if dependency:
            return self[dependency]._field(None, path)
        if path == "hash":
            return self.dag_hash()
        if path.partition(".")[0] == "compiler" and not self.compilers:
            return "none"
        return super()._field(None, path)

    def dag_hash(self, length: Optional[int] = None) -> str:
        return self._hash[:length]

    def copy(self, deps: object = True) -> "ConcreteSpec":
        return self

    def satisfies(self, other: SpecLike, deps: bool = True) -> bool:
        if isinstance(other, ConcreteSpec):
            return self == other
        text = str(other)
        # Spack reads `target=ppc64le%clang` as the name of a CPU, which then no spec has.
        if re.search(r"\b(arch|architecture|target)=[\w.:,-]+%", text):
            return False
        if text not in self._answers:
            self._answers[text] = channel.ask("satisfies", node=self.index, constraint=text)
        return self._answers[text]

    intersects = satisfies

    def __contains__(self, other: SpecLike) -> bool:
        """Whether `other` holds for `self[other.name]`, or for this node if it has no name."""
        if isinstance(other, str) and other[:1] in "+~@%^":
            return self.satisfies(other)
        found = self._find((other if isinstance(other, Spec) else Spec(other)).name or self.name)
        return found is not None and found.satisfies(other)

    def edges_to_dependencies(
        self, name: Optional[str] = None, depflag: Names = None, *, virtuals: Names = None
    ) -> List[Edge]:
        edges = _select(self._edges, depflag, virtuals)
        return [edge for edge in edges if name in (None, edge.spec.name)]

    def edges_from_dependents(
        self, name: Optional[str] = None, depflag: Names = None, *, virtuals: Names = None
    ) -> List[Edge]:
        edges = _select(self._dependents, depflag, virtuals)
        return [edge for edge in edges if name in (None, edge.parent.name)]

    def dependencies(
        self, name: Optional[str] = None, deptype: Names = None, *, virtuals: Names = None
    ) -> List["ConcreteSpec"]:
        return [edge.spec for edge in self.edges_to_dependencies(name, deptype, virtuals=virtuals)]

    def dependents(self, name: Optional[str] = None, deptype: Names = None) -> List["ConcreteSpec"]:
        return [edge.parent for edge in self.edges_from_dependents(name, deptype)]

    def has_virtual_dependency(self, virtual: str) -> bool:
        return bool(self.dependencies(virtuals=virtual))

    def traverse(
        self, *, root: bool = True, order: str = "pre", deptype: Names = None, cover: str = "nodes"
    ) -> Iterator["ConcreteSpec"]:
        """Each node once, in `pre`, `post`, `breadth` or `topo` (dependents first) order."""
        if order == "breadth":
            nodes = self._breadth_first(deptype)
        else:
            nodes = list(self._depth_first(deptype, order == "pre", set()))
        nodes = nodes[::-1] if order == "topo" else nodes
        return (node for node in nodes if root or node != self)

    def _depth_first(self, deptype: Names, pre: bool, seen: Set[int]) -> Iterator["ConcreteSpec"]:
        seen.add(self.index)
        if pre:
            yield self._node
        for dependency in self.dependencies(deptype=deptype):
            if dependency.index not in seen:
                yield from dependency._depth_first(deptype, pre, seen)
        if not pre:
            yield self._node

    def _breadth_first(self, deptype: Names) -> List["ConcreteSpec"]:
        found = collections.OrderedDict([(self.index, self._node)])
        queue = collections.deque(found.values())
        while queue:
            for dependency in queue.popleft().dependencies(deptype=deptype):
                if dependency.index not in found:
                    found[dependency.index] = dependency
                    queue.append(dependency)
        return list(found.values())

    def __getitem__(self, key: str) -> "ConcreteSpec":
        """Itself, a direct dependency, or one that it links or runs, by name or by virtual."""
        name, _, parameters = key.partition(":")
        found = self._find(name) or (self._node if name in self.provided else None)
        if found is None and name in self.stand_ins:
            return cast(ConcreteSpec, self.stand_ins[name])
        if found is None:
            raise KeyError(f"{self.name} does not depend on {name}")
        view = object.__new__(ConcreteSpec)
        view.__dict__ = found.__dict__
        extra = [word.strip() for word in parameters.split(",") if word]
        view.last_query = view._query = Query(name, extra, name != found.name)
        return view

    def _find(self, name: str) -> Optional["ConcreteSpec"]:
        if name == self.name:
            return self._node
        runtime = ("link", "run")
        edges = list(self._edges)
        for node in self._breadth_first(runtime)[1:]:
            edges += node.edges_to_dependencies(depflag=runtime)
        for edge in edges:
            if name == edge.spec.name or name in edge.virtuals:
                return edge.spec
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConcreteSpec) and self._node is other._node

    def __hash__(self) -> int:
        return self.index

    def __lt__(self, other: "ConcreteSpec") -> bool:
        return (self.name, self.index) < (other.name, other.index)

    def __str__(self) -> str:
        return self.format("{name}{@version}{compiler_flags}{variants}{ arch=architecture}")


def _select(edges: List[Edge], types: Names, virtuals: Names) -> List[Edge]:
    wanted = set(ALL_DEPTYPES) if types is None or types == "all" else _as_set(types)
    edges = [edge for edge in edges if edge.types & wanted]
    if virtuals is None:
        return edges
    return [edge for edge in edges if _as_set(virtuals).intersection(edge.virtuals)]


def _as_set(names: Union[str, Iterable[str]]) -> Set[str]:
    return {names} if isinstance(names, str) else set(names)


def load_graph(prefixes: List[str], load_class: ClassLoader) -> List[ConcreteSpec]:
    """The nodes of the graph that came with this call, by position, like `prefixes`."""
    assert channel.graph is not None, "this call came with no graph"
    vertices = channel.graph["nodes"]
    specs = [
        ConcreteSpec(at, vertices[at], prefixes[at], load_class) for at in range(len(vertices))
    ]
    for parent, vertex in zip(specs, vertices):
        for link in sorted(vertex["deps"], key=lambda link: specs[link["node"]].name):
            edge = Edge(
                parent, specs[link["node"]], set(link["types"].split(",")), link["virtuals"]
            )
            parent._edges.append(edge)
            edge.spec._dependents.append(edge)
    return specs
