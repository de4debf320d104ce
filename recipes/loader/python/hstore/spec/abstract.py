"""A spec that a recipe writes itself: `Spec("zlib@1.3 +pic")`."""

import functools
from typing import Any, Dict, List, Optional

from hstore import channel
from hstore.spec.format import format_spec
from hstore.spec.machine import Architecture, Target
from hstore.spec.values import FlagMap, VariantMap
from hstore.version import Version, VersionRange


class Spec:
    """A constraint. It keeps its text, and asks hstore for its parts when one is read."""

    concrete = False

    def __init__(
        self,
        text: Any = "",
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
        text: str, *, extra_attributes: Optional[Dict[str, Any]] = None, **external: Any
    ) -> "Spec":
        """What `determine_spec_details` returns for each installation that it recognises."""
        spec = Spec(text, **external)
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

    def satisfies(self, other: Any, deps: bool = True) -> bool:
        return channel.ask("implies", spec=self._text, constraint=str(other))

    def intersects(self, other: Any, deps: bool = True) -> bool:
        if getattr(other, "concrete", False):
            return other.satisfies(self)
        return channel.ask("intersects", spec=self._text, constraint=str(other))

    def copy(self, deps: Any = True) -> "Spec":
        return Spec(self._text)

    def format(self, layout: Optional[str] = None, color: Any = None) -> str:
        return str(self) if layout is None else format_spec(self, layout)

    def __contains__(self, other: Any) -> bool:
        return self.satisfies(other)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return str(self)


@functools.lru_cache(maxsize=None)
def _parse(text: str) -> Dict[str, Any]:
    return channel.ask("parse", spec=text)
