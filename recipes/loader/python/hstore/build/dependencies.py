"""Which packages of a graph take part in a build, and in what role."""

import collections
from typing import Callable, Dict, Iterable, Iterator, List

from hstore.spec import ConcreteSpec


def direct(spec: ConcreteSpec, *types: str) -> List[ConcreteSpec]:
    """The dependencies at the end of edges that have one of these types."""
    return spec.dependencies(deptype=types)


def closure(roots: Iterable[ConcreteSpec], *types: str) -> List[ConcreteSpec]:
    """The roots and all that such edges reach, each after its dependencies."""
    seen = set()

    def visit(spec: ConcreteSpec) -> Iterator[ConcreteSpec]:
        if spec not in seen:
            seen.add(spec)
            for dependency in direct(spec, *types):
                yield from visit(dependency)
            yield spec

    return [spec for root in roots for spec in visit(root)]


def topological(
    roots: List[ConcreteSpec], below: Callable[[ConcreteSpec], List[ConcreteSpec]]
) -> List[ConcreteSpec]:
    """The roots and all that `below` reaches, each after its dependents.

    Ties go to the nearer package, and then by name. That is Spack's order, and it decides which of
    two dependencies with the same file a build finds.
    """
    children: Dict[ConcreteSpec, List[ConcreteSpec]] = {}
    waiting = list(roots)
    while waiting:
        spec = waiting.pop()
        if spec not in children:
            children[spec] = sorted(below(spec), key=lambda child: child.name)
            waiting.extend(children[spec])
    parents_left = collections.Counter(child for each in children.values() for child in each)
    ordered = [root for root in roots if not parents_left[root]]
    for spec in ordered:
        for child in children[spec]:
            parents_left[child] -= 1
            if not parents_left[child]:
                ordered.append(child)
    return ordered


def leaves_last(
    roots: List[ConcreteSpec], below: Callable[[ConcreteSpec], List[ConcreteSpec]]
) -> List[ConcreteSpec]:
    """Spack's order for an environment: topological, but what needs nothing comes at the end."""
    parents = [spec for spec in topological(roots, below) if below(spec)]
    children = (child for spec in parents for child in sorted(below(spec), key=lambda c: c.name))
    return list(dict.fromkeys([*parents, *roots, *children]))


def externals_last(specs: Iterable[ConcreteSpec]) -> List[ConcreteSpec]:
    """For a search path: the prefix of an external may hold other packages too."""
    return sorted(specs, key=lambda spec: bool(spec.external))


def linked(spec: ConcreteSpec) -> List[ConcreteSpec]:
    """Everything that a package links, the nearest first."""
    return externals_last(topological([spec], lambda each: direct(each, "link"))[1:])


def findable(root: ConcreteSpec) -> List[ConcreteSpec]:
    """A package's build tools and all that it links, the nearest first."""
    links = set(linked(root))

    def below(spec: ConcreteSpec) -> List[ConcreteSpec]:
        if spec == root:
            return direct(spec, "build", "link")
        return direct(spec, "link") if spec in links else []

    return externals_last(topological([root], below)[1:])


class Roles:
    """The dependencies that set up an environment, and what each contributes to it."""

    def __init__(
        self, programs: List[ConcreteSpec], found: List[ConcreteSpec], order: List[ConcreteSpec]
    ) -> None:
        """`programs` get run, and `found` are looked up by a build system. `order` has them all."""
        running = closure(programs, "link", "run")
        run_by_others = (tool for spec in running for tool in direct(spec, "run"))
        self._running = set(running)
        self._runnable = {*programs, *run_by_others}
        self._found = set(found)

        members = self._running | self._found
        #: Weakest first, so that later changes to a variable win.
        self.members = externals_last(spec for spec in order if spec in members)[::-1]

    @staticmethod
    def for_building(root: ConcreteSpec) -> "Roles":
        def below(spec: ConcreteSpec) -> List[ConcreteSpec]:
            return direct(spec, "link", "build" if spec == root else "run")

        tools = direct(root, "build")
        return Roles(tools, found=[*tools, *linked(root)], order=leaves_last([root], below))

    @staticmethod
    def for_running(roots: List[ConcreteSpec]) -> "Roles":
        order = leaves_last(roots, lambda spec: direct(spec, "link", "run"))
        return Roles(roots, found=[], order=order)

    def is_running(self, spec: ConcreteSpec) -> bool:
        """Whether its code may be executed, so that it needs its run environment."""
        return spec in self._running

    def is_runnable(self, spec: ConcreteSpec) -> bool:
        """Whether its programs belong on `PATH`."""
        return spec in self._runnable

    def is_found(self, spec: ConcreteSpec) -> bool:
        """Whether CMake and pkg-config should see it."""
        return spec in self._found
