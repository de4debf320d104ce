"""Definitions of variants, and the ways to say which values they take."""

from typing import Any, Callable, Iterable, Iterator, List, Optional, Tuple, Union

from hstore.recipe.conditions import Condition

#: Numbers count as their text.
Value = Union[bool, int, str]


class ConditionalValue:
    """A value that can be chosen only where `when` holds."""

    def __init__(self, value: Value, when: Condition) -> None:
        self.value = value
        self.when = when

    def __eq__(self, other: object) -> bool:
        return self.value == getattr(other, "value", other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __str__(self) -> str:
        return str(self.value)


class ConditionalValues(List[ConditionalValue]):
    """What `conditional` returns. It is spliced into the values around it."""


def conditional(*values: Value, when: Condition = None) -> ConditionalValues:
    """Values of a variant that exist only where `when` holds."""
    return ConditionalValues(ConditionalValue(value, when) for value in values)


def flatten(values: Iterable[Any]) -> Tuple[Any, ...]:
    """Splices each `conditional(...)` into the values around it."""
    flat: List[Any] = []
    for value in values:
        flat.extend(value if isinstance(value, ConditionalValues) else [value])
    return tuple(flat)


class DisjointSets:
    """Sets of values, of which a variant takes any part of exactly one."""

    def __init__(self, *sets: Iterable[Any]) -> None:
        self.sets = [flatten(values) for values in sets]
        if any("none" in values and len(values) > 1 for values in self.sets):
            raise ValueError("the value 'none' stands for the empty set, and must be alone")
        #: The values that `with_or_without` and its kin turn into arguments.
        self.feature_values = tuple(self)
        self.default: Any = None

    def with_default(self, default: Value) -> "DisjointSets":
        self.default = default
        return self

    def with_error(self, message: str) -> "DisjointSets":
        """Accepted and unused: the solver names the values that clash."""
        return self

    def with_non_feature_values(self, *values: object) -> "DisjointSets":
        self.feature_values = tuple(value for value in self.feature_values if value not in values)
        return self

    def allow_empty_set(self) -> "DisjointSets":
        rest = [values for values in self.sets if values != ("none",)]
        return DisjointSets(("none",), *rest).with_default("none").with_non_feature_values("none")

    def prohibit_empty_set(self) -> "DisjointSets":
        return DisjointSets(*(values for values in self.sets if values != ("none",)))

    def __iter__(self) -> Iterator[Any]:
        return (value for values in self.sets for value in values)

    def __len__(self) -> int:
        return sum(map(len, self.sets))


def disjoint_sets(*sets: Iterable[Any]) -> DisjointSets:
    """Values from one of `sets`, or `none`, which is the default."""
    return DisjointSets(*sets).allow_empty_set()


def any_combination_of(*values: object) -> DisjointSets:
    """Any of `values`, or `none`, which is the default."""
    return disjoint_sets(values)


def auto_or_any_combination_of(*values: object) -> DisjointSets:
    """Any of `values`, or `auto`, which is the default."""
    return DisjointSets(("auto",), values).with_default("auto").with_non_feature_values("auto")


class Variant:
    """One `variant()` directive."""

    def __init__(
        self,
        name: str,
        default: Optional[Value],
        description: str,
        values: Any,
        multi: Optional[bool],
        validator: Optional[Callable[..., Any]],
        sticky: bool,
    ) -> None:
        if isinstance(values, DisjointSets):
            default, multi = values.default if default is None else default, True
        if default is None or default == "":
            raise ValueError(f"the variant {name!r} needs a default")
        self.name = name
        self.default: object = default
        self.description = str(description).strip()
        self.multi = bool(multi)
        self.sticky = bool(sticky)
        #: Checks the chosen values together.
        self.validator = validator
        #: Checks one value, where the values are not listed.
        self.predicate: Optional[Callable[[str], Any]] = None
        #: The listed values, or None.
        self.values: Any = None
        if values is None:
            self.values = (True, False) if str(default).lower() in ("true", "false") else None
        elif callable(values):
            self.predicate = None if values in (str, any) else values
        elif values != "*":
            self.values = values if isinstance(values, DisjointSets) else flatten(values)

    @property
    def is_boolean(self) -> bool:
        if self.multi or self.values is None:
            return False
        return all(isinstance(getattr(value, "value", value), bool) for value in self.values)

    def accepts(self, value: str) -> bool:
        """Whether the recipe's function accepts a value. A type, such as `int`, must convert it."""
        try:
            return self.predicate is None or bool(
                self.predicate(value) or isinstance(self.predicate, type)
            )
        except Exception:
            return False

    def accepts_together(self, package: str, values: Iterable[str]) -> bool:
        """Whether the recipe's validator accepts these values. It refuses by raising."""
        try:
            if self.validator:
                self.validator(package, self.name, tuple(values))
        except Exception:
            return False
        return True
