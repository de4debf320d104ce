"""Which packages of a graph take part in a build, and in what role."""

from typing import Iterable, Iterator, List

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


def by_precedence(specs: Iterable[ConcreteSpec]) -> List[ConcreteSpec]:
    """Turns a list that starts with the leaves into the order of a search path.

    Externals come last, because their prefixes may hold other packages too.
    """
    return sorted(reversed(list(specs)), key=lambda spec: bool(spec.external))


def linked(spec: ConcreteSpec) -> List[ConcreteSpec]:
    """Everything that a package links, in the order of a search path."""
    return by_precedence(closure([spec], "link")[:-1])


class Roles:
    """The dependencies that set up an environment, and what each contributes to it."""

    def __init__(self, programs: List[ConcreteSpec], found: List[ConcreteSpec]) -> None:
        """`programs` get run, and `found` are looked up by a build system."""
        running = closure(programs, "link", "run")
        run_by_others = (tool for spec in running for tool in direct(spec, "run"))
        self._running = set(running)
        self._runnable = {*programs, *run_by_others}
        self._found = set(found)

        members = self._running | self._found
        ordered = closure([*running, *found], "build", "link", "run")
        #: Weakest first, so that later changes to a variable win.
        self.members = by_precedence(spec for spec in ordered if spec in members)[::-1]

    @staticmethod
    def for_building(root: ConcreteSpec) -> "Roles":
        tools = direct(root, "build")
        return Roles(programs=tools, found=[*tools, *linked(root)])

    @staticmethod
    def for_running(roots: List[ConcreteSpec]) -> "Roles":
        return Roles(programs=roots, found=[])

    def is_running(self, spec: ConcreteSpec) -> bool:
        """Whether its code may be executed, so that it needs its run environment."""
        return spec in self._running

    def is_runnable(self, spec: ConcreteSpec) -> bool:
        """Whether its programs belong on `PATH`."""
        return spec in self._runnable

    def is_found(self, spec: ConcreteSpec) -> bool:
        """Whether CMake and pkg-config should see it."""
        return spec in self._found
