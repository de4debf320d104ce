"""The variants and compiler flags of a spec."""

import re
from typing import Any, Dict, Iterator, List, Tuple, Union

FLAG_NAMES = ("cflags", "cxxflags", "fflags", "ldflags", "ldlibs", "cppflags")


class VariantValue:
    """One variant of a spec. Its `value` is a boolean, a string, or a tuple of strings."""

    def __init__(self, name: str, value: Union[bool, str, List[str]]) -> None:
        self.name = name
        self.value: Any = tuple(value) if isinstance(value, list) else value

    @property
    def values(self) -> Tuple[Any, ...]:
        return self.value if isinstance(self.value, tuple) else (self.value,)

    def __contains__(self, value: object) -> bool:
        return value in self.values

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VariantValue) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.name, self.value))

    def __str__(self) -> str:
        if isinstance(self.value, bool):
            return ("+" if self.value else "~") + self.name
        sign = ":=" if isinstance(self.value, tuple) else "="
        return self.name + sign + _quote(",".join(self.values))

    __repr__ = __str__


class VariantMap(Dict[str, VariantValue]):
    """A spec's variants by name."""

    def __init__(self, values: Dict[str, Any]) -> None:
        super().__init__((name, VariantValue(name, value)) for name, value in values.items())

    @property
    def dict(self) -> "VariantMap":
        return self

    def __str__(self) -> str:
        words = [str(self[name]) for name in sorted(self)]
        switches = [word for word in words if word[0] in "+~"]
        return "".join(switches + [" " + word for word in words if word not in switches])


class FlagMap(Dict[str, List[str]]):
    """A spec's compiler flags. Every kind is there, if only as an empty list."""

    def __init__(self, flags: Dict[str, List[str]]) -> None:
        super().__init__((name, list(flags.get(name, ()))) for name in FLAG_NAMES)

    @staticmethod
    def valid_compiler_flags() -> Tuple[str, ...]:
        return FLAG_NAMES

    def __str__(self) -> str:
        given = sorted((name, " ".join(flags)) for name, flags in self.items() if flags)
        return "".join(f" {name}={_quote(flags)}" for name, flags in given)


def _quote(value: str) -> str:
    if re.match(r"[\w,/.\-\[\]]+\Z", value):
        return value
    return f'"{value}"' if "'" in value else f"'{value}'"
