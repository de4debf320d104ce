"""Methods that run before or after a phase."""

import functools
import sys
from typing import Any, Callable, Dict, Optional

from hstore.spec import ConcreteSpec

#: The class attribute that lists a class's own callbacks.
_CALLBACKS = "_phase_callbacks"

Decorator = Callable[[Any], Any]


def run_before(phase: str, when: Optional[str] = None) -> Decorator:
    """Marks a method to be called before a phase, if the spec satisfies `when`."""
    return _registrar("before", phase, when)


def run_after(phase: str, when: Optional[str] = None) -> Decorator:
    """Marks a method to be called after a phase, if the spec satisfies `when`."""
    return _registrar("after", phase, when)


def _registrar(moment: str, phase: str, when: Optional[str]) -> Decorator:
    # Marking the function would not do: `run_after("build")(f)` leaves no attribute behind.
    callbacks = _class_body().setdefault(_CALLBACKS, [])

    def register(function: Callable[..., Any]) -> Any:
        callbacks.append((moment, phase, when, function))
        return function

    return register


def _class_body() -> Dict[str, Any]:
    """The namespace of the innermost class that is being defined."""
    frame: Any = sys._getframe()
    while frame and "__qualname__" not in frame.f_locals:
        frame = frame.f_back
    if frame is None:
        raise TypeError("`run_before` and `run_after` belong in the body of a class")
    return frame.f_locals


def fire(moment: str, phase: str, owner: object, spec: ConcreteSpec) -> None:
    """Calls a package's or a builder's callbacks: a class's own first, then those of its bases."""
    for cls in type(owner).__mro__:
        for its_moment, its_phase, when, function in vars(cls).get(_CALLBACKS, ()):
            if (its_moment, its_phase) == (moment, phase):
                if when is None or spec.satisfies(when):
                    function.__get__(owner, type(owner))()


def on_package_attributes(**required: object) -> Decorator:
    """Makes a method do nothing unless the package's attributes have these values."""

    def decorate(method: Callable[..., Any]) -> Any:
        @functools.wraps(method)
        def guarded(self: Any, *args: object, **options: object) -> Any:
            package = self.spec.package
            if all(getattr(package, name, None) == value for name, value in required.items()):
                return method.__get__(self, type(self))(*args, **options)
            return None

        return guarded

    return decorate
