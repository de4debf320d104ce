"""A spec that a recipe writes itself: `Spec("zlib@1.3 +pic")`."""

import functools
from typing import Any, Dict, List, Optional, Union

from hstore import channel
from hstore.spec.format import fill_fields, follow_path
from hstore.spec.machine import Architecture, Target
from hstore.spec.values import FlagMap, VariantMap
from hstore.version import Version, VersionRange


class Spec:
    """A constraint. It keeps its text, and asks hstore for its parts when one is read."""

    concrete = False

    def __init__(
        self,
        text: Optional["SpecLike"] = "",
        *,
        external_path: Optional[str] = None,
        external_modules: Optional[List[str]] = None,
    ) -> None:
        self._text = str(text or "")
        self.external_path = external_path
        self.external_modules = external_modules
        self.extra_attributes: Dict[str, Any] = {}

    @staticmethod
    def from_detection(
        text: str,
        *,
        external_path: Optional[str] = None,
        external_modules: Optional[List[str]] = None,
        extra_attributes: Optional[Dict[str, Any]] = None,
    ) -> "Spec":
        """What `determine_spec_details` returns for each installation that it recognises."""
        spec = Spec(text, external_path=external_path, external_modules=external_modules)
        spec.extra_attributes = dict(extra_attributes or {})
        return spec

    @property
    def _parts(self) -> Dict[str, Any]:
        return _parse(self._text)

    @property
    def name(self) -> str:
        return self._parts["name"] or ""

    @property
    def namespace(self) -> Optional[str]:
        return self._parts["namespace"]

    @property
    def fullname(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def version(self) -> Version:
        if self._parts["version"] is None:
            raise ValueError(f"`{self}` does not name one version")
        return Version(self._parts["version"])

    @property
    def versions(self) -> Any:
        return VersionRange(self._parts["versions"])

    @property
    def variants(self) -> VariantMap:
        return VariantMap(self._parts["variants"])

    @property
    def compiler_flags(self) -> FlagMap:
        return FlagMap(self._parts["flags"])

    @property
    def architecture(self) -> Architecture:
        return Architecture(self._parts["platform"], self._parts["os"], self._parts["target"])

    @property
    def platform(self) -> str:
        return self.architecture.platform

    @property
    def os(self) -> str:
        return self.architecture.os

    @property
    def target(self) -> Target:
        return self.architecture.target

    @property
    def external(self) -> bool:
        return bool(self.external_path or self.external_modules)

    def satisfies(self, other: "SpecLike", deps: bool = True) -> bool:
        return channel.ask("implies", spec=self._text, constraint=str(other))

    def intersects(self, other: "SpecLike", deps: bool = True) -> bool:
        if isinstance(other, Spec) and other.concrete:
            return other.satisfies(self)
        return channel.ask("intersects", spec=self._text, constraint=str(other))

    def copy(self, deps: object = True) -> "Spec":
        return Spec(self._text)

    def format(self, layout: Optional[str] = None, color: Optional[bool] = None) -> str:
        return str(self) if layout is None else fill_fields(layout, self._field)

    def _field(self, dependency: Optional[str], path: str) -> str:
        if dependency:
            raise ValueError(f"`{self}` is not concrete, so {dependency} cannot be looked up in it")
        return follow_path(self, path)

    def __contains__(self, other: "SpecLike") -> bool:
        return self.satisfies(other)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return str(self)


#: Wherever a recipe gives a spec, its text does as well.
SpecLike = Union[str, Spec]


@functools.lru_cache(maxsize=None)
def _parse(text: str) -> Dict[str, Any]:
    return channel.ask("parse", spec=text)
