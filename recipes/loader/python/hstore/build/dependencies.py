"""Which packages of a graph take part in a build, and in what role."""

from typing import Any, Iterable, Iterator, List

from hstore.tools import dedupe, filter_system_paths


def direct(spec: Any, *types: str) -> List[Any]:
    """The dependencies at the end of edges that have one of these types."""
    return spec.dependencies(deptype=types)


def closure(roots: Iterable[Any], *types: str) -> List[Any]:
    """The roots and all that such edges reach, each after its dependencies."""
    seen = set()

    def visit(spec: Any) -> Iterator[Any]:
        if spec not in seen:
            seen.add(spec)
            for dependency in direct(spec, *types):
                yield from visit(dependency)
            yield spec

    return [spec for root in roots for spec in visit(root)]


def by_precedence(specs: Iterable[Any]) -> List[Any]:
    """Turns a list that starts with the leaves into the order of a search path.

    Externals come last, because their prefixes may hold other packages too.
    """
    return sorted(reversed(list(specs)), key=lambda spec: bool(spec.external))


def linked(spec: Any) -> List[Any]:
    """Everything that a package links, in the order of a search path."""
    return by_precedence(closure([spec], "link")[:-1])


class Roles:
    """The dependencies that set up an environment, and what each contributes to it."""

    def __init__(self, programs: List[Any], found: List[Any]) -> None:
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
    def for_building(root: Any) -> "Roles":
        tools = direct(root, "build")
        return Roles(programs=tools, found=[*tools, *linked(root)])

    @staticmethod
    def for_running(roots: List[Any]) -> "Roles":
        return Roles(programs=roots, found=[])

    def is_running(self, spec: Any) -> bool:
        """Whether its code may be executed, so that it needs its run environment."""
        return spec in self._running

    def is_runnable(self, spec: Any) -> bool:
        """Whether its programs belong on `PATH`."""
        return spec in self._runnable

    def is_found(self, spec: Any) -> bool:
        """Whether CMake and pkg-config should see it."""
        return spec in self._found


def get_cmake_prefix_path(pkg: Any) -> List[str]:
    """The prefixes of a package's build tools and of all that it links."""
    roles = Roles.for_building(pkg.spec)
    found = filter(roles.is_found, reversed(roles.members))
    paths = (path for spec in found for path in spec.package.cmake_prefix_paths)
    return filter_system_paths(dedupe(paths))
