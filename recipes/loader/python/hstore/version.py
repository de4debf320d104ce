"""Versions as recipes take them apart and compare them. Ranges are matched by hstore."""

import functools
import re
from typing import Any, Iterator, Tuple, Union

from hstore import channel

_VALID = re.compile(r"[A-Za-z0-9_.-]+\Z")
_PART = re.compile(r"(?:([0-9]+)|([A-Za-z]+))([_.-]*)")
#: Words that rank above every number, the lowest first.
_BRANCHES = ("stable", "nightly", "trunk", "head", "master", "main", "develop")
_PRERELEASES = ("alpha", "beta", "rc")

Part = Union[int, str]


@functools.total_ordering
class Version:
    """One version, such as `1.2.3`, `2.0rc1` or `develop`."""

    __slots__ = ("string", "_release", "_prerelease", "_key")

    def __init__(self, text: object) -> None:
        self.string = str(text).strip()
        self._release, self._prerelease, self._key = _parse(self.string)

    @property
    def version(self) -> Tuple[Tuple[Part, ...], Tuple[int, ...]]:
        """The parts of the release, and the rank and number of the pre-release."""
        return self._release, self._prerelease

    @property
    def dotted(self) -> "Version":
        return self._separated_by(".")

    @property
    def dashed(self) -> "Version":
        return self._separated_by("-")

    @property
    def underscored(self) -> "Version":
        return self._separated_by("_")

    @property
    def joined(self) -> "Version":
        return self._separated_by("")

    @property
    def dotted_numeric_string(self) -> str:
        """The version with a zero in place of each word."""
        parts = [part if isinstance(part, int) else 0 for part in self._release]
        if self.is_prerelease():
            parts += [0, *self._prerelease[1:]]
        return ".".join(map(str, parts))

    @property
    def up_to_1(self) -> "Version":
        return self.up_to(1)

    @property
    def up_to_2(self) -> "Version":
        return self.up_to(2)

    @property
    def up_to_3(self) -> "Version":
        return self.up_to(3)

    def up_to(self, count: int) -> "Version":
        """The first `count` parts."""
        return self[:count]

    def isdevelop(self) -> bool:
        return any(part in _BRANCHES for part in self._release)

    def is_prerelease(self) -> bool:
        return self._prerelease[0] < len(_PRERELEASES)

    def satisfies(self, other: object) -> bool:
        if isinstance(other, Version):
            return self == other
        return _within("=" + self.string, str(other).lstrip("@"))

    intersects = satisfies

    def _separated_by(self, separator: str) -> "Version":
        return Version(re.sub(r"[_.-]", separator, self.string))

    def __getitem__(self, index: Union[int, slice]) -> Any:
        if not isinstance(index, slice):
            return self._release[index]
        separators = [separator for _, _, separator in _PART.findall(self.string)]
        pairs = list(zip(self._release, separators))[index]
        return Version("".join(f"{part}{separator}" for part, separator in pairs).rstrip("_.-"))

    def __iter__(self) -> Iterator[Part]:
        return iter(self._release)

    def __len__(self) -> int:
        return len(self._release)

    def __bool__(self) -> bool:
        return True

    def __contains__(self, other: object) -> bool:
        return self == other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and self._key == other._key

    def __lt__(self, other: object) -> bool:
        if isinstance(other, VersionRange):
            return self <= other.lowest
        if isinstance(other, Version):
            return self._key < other._key
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        return self.string

    def __format__(self, layout: str) -> str:
        return format(self.string, layout)

    def __repr__(self) -> str:
        return f'Version("{self.string}")'


class VersionRange:
    """A set of versions, written as in a spec after its `@`."""

    def __init__(self, text: str) -> None:
        self._text = text

    @property
    def lowest(self) -> Version:
        return Version(re.split("[:,]", self._text)[0].lstrip("="))

    def satisfies(self, other: object) -> bool:
        return _within(self._text, str(other))

    def __contains__(self, other: Union[str, Version, "VersionRange"]) -> bool:
        return (Version(other) if isinstance(other, str) else other).satisfies(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VersionRange) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text


def ver(value: object) -> Union[Version, VersionRange]:
    """The version (`=1.2`) or range (`1.2`, `1.2:1.4,2`) that `value` spells."""
    if isinstance(value, (Version, VersionRange)):
        return value
    text = ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    text = text.replace(" ", "")
    return Version(text[1:]) if text.startswith("=") and "," not in text else VersionRange(text)


@functools.lru_cache(maxsize=None)
def _within(inner: str, outer: str) -> bool:
    return channel.ask("implies", spec="@" + inner, constraint="@" + outer)


@functools.lru_cache(maxsize=8192)
def _parse(text: str) -> Tuple[Tuple[Part, ...], Tuple[int, ...], Any]:
    """The release, the pre-release, and the key by which versions compare."""
    if text and not _VALID.match(text):
        raise ValueError(f"{text!r} is not a version")
    parts = [int(number) if number else word for number, word, _ in _PART.findall(text)]
    release, prerelease = _split_prerelease(tuple(parts))
    return release, prerelease, (tuple(map(_rank, release)), prerelease)


def _split_prerelease(parts: Tuple[Part, ...]) -> Tuple[Tuple[Part, ...], Tuple[Any, ...]]:
    if len(parts) >= 3 and parts[-2] in _PRERELEASES and isinstance(parts[-1], int):
        return parts[:-2], (_PRERELEASES.index(parts[-2]), parts[-1])
    if len(parts) >= 2 and parts[-1] in _PRERELEASES:
        return parts[:-1], (_PRERELEASES.index(parts[-1]),)
    return parts, (len(_PRERELEASES),)


def _rank(part: Part) -> Tuple[int, Part]:
    if isinstance(part, int):
        return 1, part
    return (2, _BRANCHES.index(part)) if part in _BRANCHES else (0, part)
