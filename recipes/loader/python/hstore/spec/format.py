"""`spec.format("{name}{@version}")`."""

import re
from typing import Any

#: A field is `{SIGIL ^DEPENDENCY. PATH :LENGTH}`. A backslash makes the next character plain.
_FIELD = r"\\(.)|\{([@%/]| ?\w+=)?(?:\^([\w-]+)\.)?([\w.-]*)(?::(\d+))?\}"


def format_spec(spec: Any, layout: str) -> str:
    """Fills in the fields of `layout`. A sigil is printed only before a value that is not empty."""

    def fill(field: Any) -> str:
        escaped, sigil, dependency, path, length = field.groups()
        if escaped:
            return escaped
        text = _lookup(spec[dependency] if dependency else spec, path)[: length and int(length)]
        return (sigil or "") + text if text else ""

    return re.sub(_FIELD, fill, layout)


def _lookup(spec: Any, path: str) -> str:
    if path == "hash":
        return spec.dag_hash()
    if path == "compilers":
        return spec.compilers
    if path.startswith("compiler") and path != "compiler_flags" and not spec.compilers:
        return "none"
    value = spec
    for part in path.split("."):
        if isinstance(value, dict):
            value = value.get(part)
        else:
            value = getattr(value, "architecture" if part == "arch" else part)
        if value is None:
            return ""
    return str(value)
