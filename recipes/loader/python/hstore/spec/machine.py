"""The platform, operating system and CPU of a spec."""

import functools
from typing import Any, Dict, List, Set, Union

from hstore import channel
from hstore.version import Version

#: Features that no CPU need list, each with the features or the families that imply it.
_IMPLIED_BY = {
    "altivec": "ppc64 ppc64le",
    "avx512": "avx512f avx512vl avx512bw avx512dq avx512cd",
    "fma": "ppc64 ppc64le",
    "neon": "aarch64",
    "sse3": "ssse3",
    "sse4.1": "sse4_1",
    "sse4.2": "sse4_2",
    "vsx": "ppc64 ppc64le",
}


@functools.lru_cache(maxsize=None)
def _facts(target: str) -> Dict[str, Any]:
    return channel.ask("target", name=target)


class Target:
    """A CPU. It equals its name, contains its features, and is greater than its ancestors."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def family(self) -> "Target":
        return Target(_facts(self.name)["family"])

    @property
    def vendor(self) -> str:
        return _facts(self.name)["vendor"]

    @property
    def features(self) -> Set[str]:
        return set(_facts(self.name)["features"])

    @property
    def ancestors(self) -> List["Target"]:
        """The CPUs whose code this one runs, the most capable first."""
        return [Target(name) for name in _facts(self.name)["lineage"] if name != self.name]

    @property
    def generic(self) -> "Target":
        """The best level that belongs to no vendor."""
        return next((cpu for cpu in [self, *self.ancestors] if cpu.vendor == "generic"), self)

    @property
    def compilers(self) -> Dict[str, List[Dict[str, str]]]:
        """For each compiler, the `name` and `flags` that its `versions` know this CPU by."""
        return _facts(self.name)["compilers"]

    def optimization_flags(self, compiler: str, version: Union[str, Version]) -> str:
        """The flags that make a compiler build for this CPU, or for the best that it knows."""
        return channel.ask("target_flags", name=self.name, compiler=compiler, version=str(version))

    def __contains__(self, feature: str) -> bool:
        facts = _facts(self.name)
        signs = {feature, *_IMPLIED_BY.get(feature, "").split()}
        return facts["family"] in signs - {feature} or not signs.isdisjoint(facts["features"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (str, Target)) and self.name == str(other)

    def __ge__(self, other: Union[str, "Target"]) -> bool:
        return self == other or str(other) in _facts(self.name)["lineage"]

    def __gt__(self, other: Union[str, "Target"]) -> bool:
        return self != other and self >= other

    def __le__(self, other: Union[str, "Target"]) -> bool:
        return Target(str(other)) >= self

    def __lt__(self, other: Union[str, "Target"]) -> bool:
        return Target(str(other)) > self

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __format__(self, layout: str) -> str:
        return format(self.name, layout)

    __repr__ = __str__


class Architecture:
    """Prints as `linux-rhel8-x86_64`."""

    def __init__(self, platform: str, os: str, target: str) -> None:
        self.platform = platform
        self.os = os
        self.target = Target(target)

    def __contains__(self, text: str) -> bool:
        return text in str(self) or text in self.target

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return f"{self.platform}-{self.os}-{self.target.name}"

    __repr__ = __str__
