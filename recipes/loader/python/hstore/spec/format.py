"""`spec.format("{name}{@version}")`."""

import re
from typing import Callable, Match, Optional

#: A field is `{SIGIL ^DEPENDENCY. PATH :LENGTH}`. A backslash makes the next character plain.
_FIELD = r"\\(.)|\{([@%/]| ?\w+=)?(?:\^([\w-]+)\.)?([\w.-]*)(?::(\d+))?\}"


def fill_fields(layout: str, value_of: Callable[[Optional[str], str], str]) -> str:
    """Replaces each field by the value for its dependency and path. An empty one has no sigil."""

    def fill(field: Match[str]) -> str:
        escaped, sigil, dependency, path, length = field.groups()
        if escaped:
            return escaped
        text = value_of(dependency, path)[: int(length) if length else None]
        return (sigil or "") + text if text else ""

    return re.sub(_FIELD, fill, layout)


def follow_path(value: object, path: str) -> str:
    """The text at the end of dotted attributes and keys, such as `variants.shared.value`."""
    for part in path.split("."):
        if isinstance(value, dict):
            value = value.get(part)
        else:
            value = getattr(value, "architecture" if part == "arch" else part)
        if value is None:
            return ""
    return str(value)
