"""Small additions to Python itself."""

import functools
import os
from typing import Any, Callable, Generic, Iterable, Iterator, List, Optional, Set, TypeVar, Union

T = TypeVar("T")

StrPath = Union[str, "os.PathLike[str]"]
#: Most functions that take several paths, names or patterns also take one by itself.
Paths = Union[StrPath, Iterable[StrPath]]


class classproperty(Generic[T]):
    """A read-only property that is computed from the class."""

    def __init__(self, callback: Callable[[Any], T]) -> None:
        self.callback = callback

    def __get__(self, instance: object, owner: type) -> T:
        return self.callback(owner)


#: The annotation for a class attribute that a subclass may give as a plain value.
ClassProperty = Union[T, classproperty[T]]


def memoized(function: Callable[..., T]) -> Callable[..., T]:
    """Remembers a function's result for each set of arguments."""
    return functools.lru_cache(maxsize=None)(function)


def dedupe(sequence: Iterable[T], key: Optional[Callable[[T], Any]] = None) -> Iterator[T]:
    """Yields the first occurrence of each item."""
    seen: Set[Any] = set()
    for item in sequence:
        identity = key(item) if key else item
        if identity not in seen:
            seen.add(identity)
            yield item


def as_strings(value: Paths) -> List[str]:
    """The items of an argument that may be one string or path, or many."""
    return [str(value)] if isinstance(value, (str, os.PathLike)) else list(map(str, value))
