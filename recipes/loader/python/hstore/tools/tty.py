"""A recipe's messages. They go to the build's log, in order with its programs' output."""

import sys
from typing import Any, Iterable

from hstore.tools.errors import InstallError


def _write(label: str, message: Any, details: Iterable[Any]) -> None:
    sys.stdout.flush()
    print(f"==> {label}{message}", *details, sep="\n  ", file=sys.stderr, flush=True)


def msg(message: Any, *details: Any, **_style: Any) -> None:
    _write("", message, details)


info = msg


def warn(message: Any, *details: Any, **_style: Any) -> None:
    _write("warning: ", message, details)


def error(message: Any, *details: Any, **_style: Any) -> None:
    _write("error: ", message, details)


def debug(message: Any, *details: Any, **_style: Any) -> None:
    """Drops the message: recipes use this level for what would only bury a failure's cause."""


def die(message: Any, *details: Any, **_style: Any) -> None:
    raise InstallError(str(message), "\n".join(map(str, details)))
