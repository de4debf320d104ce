"""The calls in a recipe's class body. They record their arguments, which hstore parses."""

import functools
import sys
from types import FrameType, SimpleNamespace
from typing import Any, Callable, Dict, Iterable, List, Optional, Tuple, Union

from hstore.recipe import conditions
from hstore.recipe.conditions import Condition
from hstore.recipe.variants import Value, Variant
from hstore.spec import SpecLike
from hstore.version import Version


class Directive:
    """One call: its name, its conditions, where it stands, and what it declares."""

    __slots__ = ("kind", "when", "file", "line", "content")

    def __init__(self, kind: str, when: Tuple[str, ...], caller: FrameType, content: Any) -> None:
        self.kind = kind
        self.when = when
        self.file: str = caller.f_code.co_filename
        self.line: int = caller.f_lineno
        self.content = content


#: One patch or several, each a file's name or the result of `patch(...)`.
Patches = Union[None, str, Directive, List[Union[None, str, Directive]]]
#: The folder that a resource becomes, or where each of its parts goes.
Placement = Union[None, str, Dict[str, str]]

#: The directives since the last package class was made, which the next one takes.
pending: List[Directive] = []


def _directive(declare: Callable[..., Any]) -> Callable[..., Optional[Directive]]:
    """Makes a directive of a function from its arguments, all but `when`, to its content."""
    kind = declare.__name__
    names = declare.__code__.co_varnames[: declare.__code__.co_argcount]
    when_position = names.index("when") if "when" in names else sys.maxsize

    @functools.wraps(declare)
    def record(*arguments: Any, **keywords: Any) -> Optional[Directive]:
        for defaults in reversed(conditions.defaults):
            given = names[: len(arguments)]
            keywords = {**{k: v for k, v in defaults.items() if k not in given}, **keywords}
        own = keywords.pop("when", None)
        if len(arguments) > when_position:
            own = arguments[when_position]
        content = declare(*arguments, **keywords)
        when = conditions.conjunction(*conditions.enclosing, own)
        if when is None:
            return None
        pending.append(Directive(kind, when, sys._getframe(1), content))
        return pending[-1]

    return record


@_directive
def version(ver: Union[str, int, Version], checksum: Optional[str] = None, **source: object) -> Any:
    """A version, and where its source comes from."""
    if isinstance(ver, float):
        raise TypeError(f"write the version {ver} in quotes: as a number, 1.10 is 1.1")
    if checksum is not None:
        source["checksum"] = checksum
    return Version(ver), source


@_directive
def depends_on(
    spec: SpecLike,
    when: Condition = None,
    type: Iterable[str] = ("build", "link"),
    *,
    patches: Patches = None,
) -> Any:
    """A dependency, and any patches that this package needs in it."""
    return str(spec), _types(type), _dependency_patches(patches) if patches else ()


@_directive
def extends(
    spec: SpecLike,
    when: Condition = None,
    type: Iterable[str] = ("build", "run"),
    *,
    patches: Patches = None,
    ignore: object = None,
) -> Any:
    """A dependency that this package is a plug-in of, as a module is of Python.

    `ignore` served `spack activate`, which is gone.
    """
    return str(spec), _types(type), _dependency_patches(patches) if patches else ()


def _types(types: Iterable[str]) -> str:
    if isinstance(types, str):
        return "build,link,run,test" if types == "all" else types
    return ",".join(types)


def _dependency_patches(patches: Patches) -> List[Directive]:
    """Takes `patch(...)` calls back from the package itself: they are for its dependency."""
    taken = []
    for item in patches if isinstance(patches, (list, tuple)) else [patches]:
        if isinstance(item, str):
            item = Directive("patch", (), sys._getframe(3), _patch(item))
        elif item in pending:
            pending.remove(item)
        if item is not None:
            taken.append(item)
    return taken


@_directive
def variant(
    name: str,
    default: Optional[Value] = None,
    description: str = "",
    values: Any = None,
    multi: Optional[bool] = None,
    validator: Optional[Callable[..., Any]] = None,
    when: Condition = None,
    sticky: bool = False,
) -> Variant:
    """A choice that a request can make."""
    return Variant(name, default, description, values, multi, validator, sticky)


@_directive
def build_system(*values: Any, default: Optional[str] = None) -> Variant:
    """The ways to build the package, as the variant that selects its builder."""
    first = values[0][0].value if isinstance(values[0], list) else values[0]
    return Variant("build_system", default or first, "The build system", values, False, None, False)


@_directive
def provides(*virtuals: SpecLike) -> Any:
    """Virtuals that the package provides. Those in one call are provided together."""
    return [str(virtual) for virtual in virtuals]


@_directive
def conflicts(conflict_spec: SpecLike, when: Condition = None, msg: Optional[str] = None) -> Any:
    """A combination that cannot be built."""
    return str(conflict_spec), msg and str(msg)


@_directive
def requires(*alternatives: SpecLike, policy: str = "one_of", msg: Optional[str] = None) -> Any:
    """Specs of which exactly one (`one_of`) or at least one (`any_of`) must hold."""
    if policy not in ("one_of", "any_of"):
        raise ValueError(f"the policy of requires() is 'one_of' or 'any_of', not {policy!r}")
    return [str(spec) for spec in alternatives], policy == "one_of", msg and str(msg)


def _patch(
    url_or_filename: str,
    level: int = 1,
    when: Condition = None,
    working_dir: str = ".",
    reverse: bool = False,
    sha256: Optional[str] = None,
    archive_sha256: Optional[str] = None,
) -> Dict[str, Any]:
    """A patch: a file beside the recipe, or a URL with its checksum."""
    return {
        "location": str(url_or_filename),
        "level": int(level),
        "working_dir": str(working_dir),
        "reverse": bool(reverse),
        "sha256": sha256,
        "archive_sha256": archive_sha256,
    }


_patch.__name__ = "patch"
patch = _directive(_patch)


class Resource:
    """One `resource()` directive."""

    def __init__(
        self, name: str, destination: str, placement: Placement, source: Dict[str, Any]
    ) -> None:
        self.name = name
        self.destination = destination
        self.placement = placement
        self.source = source
        #: A build fills in the stage.
        self.fetcher = SimpleNamespace(stage=None, url=source.get("url"))


@_directive
def resource(
    *, name: str = "", destination: str = "", placement: Placement = None, **source: object
) -> Any:
    """A further source, placed inside the main one."""
    return Resource(name, destination, placement, source)


@_directive
def license(license_identifier: str, checked_by: object = None, when: Condition = None) -> Any:
    """The licence, as an SPDX expression."""
    return str(license_identifier)


@_directive
def maintainers(*names: str) -> Any:
    """Who looks after the recipe."""
    return [str(name) for name in names]


@_directive
def redistribute(
    source: Optional[bool] = None, binary: Optional[bool] = None, when: Condition = None
) -> Any:
    """Whether the source and the builds may be passed on to others."""
    return source is not False, binary is not False


@_directive
def can_splice(target: str, *, match_variants: Union[None, str, Iterable[str]] = None) -> Any:
    """Says that this package can take the place of `target` in a finished build."""
    names = [match_variants] if isinstance(match_variants, str) else match_variants or []
    return str(target), [str(name) for name in names]
