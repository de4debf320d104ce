"""Guessing one version's URL from another's."""

import functools
import re
from typing import List, Optional, Tuple, Union

from hstore.version import Version

_HOST = re.compile(r"(?:\w+://[^/]*)?")
#: An archive's extension, and whatever follows it.
_EXTENSION = (
    r"(?i)(?:\.tar)?\.(?:tar|gz|bz2|xz|Z|lz|lzma|zst|tgz|tbz2?|txz|zip|7z|whl|gem|jar|war|sh|run|bin"
    r"|rpm|deb|rock|src\.rock|oxt|exe|py|pl|c|h|hpp|txt|shar)(?:/download)?$"
)
#: Words that follow a version to say what is in an archive or what it runs on.
_TRAILER = (
    r"(?i)[._+-]?(?:src|sources?|orig|full|all|bin|binary|dist|release|stable|final|public|bundle"
    r"|complete|static|file|install(?:er)?|with-\w+|linux(?:32|64)?|unix|gnu|x86[_-]64|x64|amd64"
    r"|aarch64|arm64|ppc64(?:le)?|i[36]86|64bit|noarch|(?:py|cp)\d[\w.]*-\w+-[\w.]+)$"
)
#: What, after the start of a version, shows that it has not ended.
_CONTINUATION = re.compile(r"[._-]?(?:\d|alpha|beta|rc|pre|dev|post|[a-z]\d*$)")
#: Where a version may stand in what is left of a file's name, likeliest first.
_PLACES = (
    r"(?:^|[_-])[vV]?(\d[\d.]*[._-](?:alpha|beta|rc)\.\d+)$",
    r"^[A-Za-z+._-]+?[._-][vV]?(\d[\d._-]*)$",
    r"^[vV]?(\d[\d._-]*)$",
    r"^[A-Za-z+]*?(\d[\da-zA-Z]*)$",
    r"^[A-Za-z\d+-]+-[vV]?(\d[\da-zA-Z.]*)$",
    r"^[A-Za-z\d+_]+_[vV]?(\d[\da-zA-Z.]*)$",
    r"(?:^|[._-])[vV]?(\d+[._]\d[\w.-]*)$",
    r"(\d+\.\d[\w.-]*)$",
    r"[._-][vVrR]?(\d[\w.-]*)$",
)


@functools.lru_cache(maxsize=16)
def join_url(base: str, *parts: str, resolve_href: bool = False, **_: object) -> str:
    """Appends `parts` to `base`; with `resolve_href`, as a browser follows a link from it."""
    from urllib.parse import urljoin, urlsplit

    if not resolve_href and not base.endswith("/"):
        base += "/"
    # urljoin leaves alone the schemes that it does not know, such as s3.
    scheme = urlsplit(base).scheme
    joined = urljoin("http" + base[len(scheme) :], "/".join(parts))
    return joined if urlsplit(parts[0]).scheme else scheme + joined[len("http") :]


def substitute_version_in_url(url: str, new_version: Union[str, Version]) -> str:
    """Puts `new_version` wherever `url` has its version. It stays as it is if it shows none."""
    return str(new_version).join(split_at_version(url, ()))


@functools.lru_cache(maxsize=16)
def split_at_version(url: str, known: Tuple[str, ...]) -> List[str]:
    """The pieces of `url` between the places where it has its version."""
    old = _version_in(url, known)
    host = _HOST.match(url).group()  # type: ignore
    first, *rest = url[len(host) :].split(old) if old else [url[len(host) :]]
    pieces = [host + first]
    for piece in rest:
        if pieces[-1][-1:].isdigit() or piece[:1].isdigit() or pieces[-1].endswith(".bz"):
            pieces[-1] += f"{old}{piece}"
        else:
            pieces.append(piece)
    return pieces


def _version_in(url: str, known: Tuple[str, ...]) -> Optional[str]:
    """The version that `url` shows: in its file's name, or else in its query or a folder."""
    path, _, query = _HOST.sub("", url, 1).partition("?")
    folders = re.sub(_EXTENSION, "", path).split("/")
    values = [re.sub(_EXTENSION, "", value) for value in re.split("[=&;/]", query)]
    for text in [folders[-1], *values, *reversed(folders[:-1])]:
        guess, declared = _guess(text), _declared_in(text, known)
        if text in values and guess and guess.isalnum() and not declared:
            continue  # An undeclared `3454` in a query is some identifier.
        if guess and not declared and guess.partition(".")[2] in known and guess.startswith("0."):
            return guess.partition(".")[2]  # The recipe calls `0.0.7` just `0.7`.
        # `1.2` is declared, but the URL has `1.2.3`, `1.2a` or `1.2-rc1`.
        continued = guess and declared and _CONTINUATION.match(guess.partition(declared)[2])
        if guess or declared:
            return declared if declared and not continued else guess
    return None


def _declared_in(text: str, known: Tuple[str, ...]) -> Optional[str]:
    """The longest of the recipe's own versions that stands in `text`, and not within a number."""
    present = [version for version in known if version in text and re.search(r"\d", version)]
    for version in sorted(present, key=len, reverse=True):
        start = text.rindex(version)
        before, after = text[:start], text[start + len(version) :]
        if not re.search(r"\d[._]$|\d$", before) or before.endswith("_") and "_" not in version:
            if not re.match(r"\.?\d", after):
                return version
    return None


def _guess(text: str) -> Optional[str]:
    while re.search(_TRAILER, text):
        text = re.sub(_TRAILER, "", text)
    found = (re.search(place, text) for place in _PLACES)
    version = next((match.group(1).rstrip("._-") for match in found if match), None)
    return version and re.sub(r"(?:-(?!alpha|beta)[A-Za-z]{4,})+$", "", version)
