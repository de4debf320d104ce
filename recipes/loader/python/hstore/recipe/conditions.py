"""`when` and `default_args`: what surrounds a directive or a method."""

import contextlib
import functools
import sys
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple, Union

from hstore.spec import SpecLike

#: A spec that must hold. None and True always hold, and False never does.
Condition = Union[None, bool, SpecLike]

#: The conditions of the enclosing `with when(...)` blocks, outermost first.
enclosing: List[Condition] = []
#: The arguments of the enclosing `with default_args(...)` blocks, outermost first.
defaults: List[Dict[str, Any]] = []


@contextlib.contextmanager
def default_args(**arguments: object) -> Iterator[None]:
    """Gives every directive in the block these keyword arguments, unless it has its own."""
    defaults.append(arguments)
    try:
        yield
    finally:
        defaults.pop()


def conjunction(*conditions: Condition) -> Optional[Tuple[str, ...]]:
    """The specs that must all hold, or None if a condition is plainly false."""
    specs: Tuple[str, ...] = ()
    for condition in conditions:
        if condition is False:
            return None
        if condition and condition is not True:
            specs += (str(condition),)
    return specs


class when:
    """A condition on a block of directives (`with when(...)`) or on a method (`@when(...)`)."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition

    def __enter__(self) -> None:
        enclosing.append(self._condition)

    def __exit__(self, *_: object) -> None:
        enclosing.pop()

    def __call__(self, method: Callable[..., Any]) -> "MultiMethod":
        earlier = sys._getframe(1).f_locals.get(method.__name__)
        if not isinstance(earlier, MultiMethod):
            earlier = MultiMethod(method, fallback=earlier)
        earlier.add(self._condition, method)
        return earlier


class MultiMethod:
    """Methods of one name, of which the first whose condition holds for `self.spec` runs.

    If none holds, the plain method defined before them runs, or else a base class's.
    """

    __name__: str

    def __init__(self, first: Callable[..., Any], fallback: Optional[Callable[..., Any]]) -> None:
        functools.update_wrapper(self, fallback or first)
        self._cases: List[Tuple[Condition, Callable[..., Any]]] = []
        self._fallback = fallback

    def add(self, condition: Condition, method: Callable[..., Any]) -> None:
        self._cases.append((condition, method))

    def select(self, instance: Any) -> Optional[Callable[..., Any]]:
        """The function that a call on `instance` would run, if there is one."""
        method = self._own_choice(instance)
        inherited = [vars(base).get(self.__name__) for base in type(instance).__mro__]
        if self in inherited:
            inherited = inherited[inherited.index(self) + 1 :]
        for candidate in inherited:
            if method is not None:
                break
            method = (
                candidate._own_choice(instance) if isinstance(candidate, MultiMethod) else candidate
            )
        return method

    def _own_choice(self, instance: Any) -> Optional[Callable[..., Any]]:
        for condition, method in self._cases:
            if condition if isinstance(condition, bool) else instance.spec.satisfies(condition):
                return method
        return self._fallback

    def __get__(self, instance: Any, owner: Optional[type] = None) -> Any:
        if instance is None:
            return self
        return functools.update_wrapper(functools.partial(self, instance), self)

    def __call__(self, instance: Any, *arguments: object, **keywords: object) -> Any:
        method = self.select(instance)
        if method is None:
            raise NoSuchMethodError(
                f"no definition of {self.__name__}() applies to {instance.spec}"
            )
        return method(instance, *arguments, **keywords)


class NoSuchMethodError(NotImplementedError):
    """Every definition of a method has a condition, and none holds."""
