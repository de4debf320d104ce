"""A recipe's messages. They go to the build's log, in order with its programs' output."""

import sys
from typing import Iterable

from hstore.tools.errors import InstallError


def _write(label: str, message: object, details: Iterable[object]) -> None:
    sys.stdout.flush()
    print(f"==> {label}{message}", *details, sep="\n  ", file=sys.stderr, flush=True)


def msg(message: object, *details: object, **_style: object) -> None:
    _write("", message, details)


info = msg


def warn(message: object, *details: object, **_style: object) -> None:
    _write("warning: ", message, details)


def error(message: object, *details: object, **_style: object) -> None:
    _write("error: ", message, details)


def debug(message: object, *details: object, **_style: object) -> None:
    """Drops the message: recipes use this level for what would only bury a failure's cause."""


def die(message: object, *details: object, **_style: object) -> None:
    raise InstallError(str(message), "\n".join(map(str, details)))
