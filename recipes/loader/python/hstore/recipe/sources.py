"""Turns the arguments of `version()` and `resource()` into what `fetch.rs` calls a Fetch."""

import os
from typing import Any, Callable, Dict, Iterable, List, Optional, Type, Union

from hstore.recipe.package import DeclaredPackage, extrapolate_urls
from hstore.spec import Spec, SpecLike
from hstore.version import Version

_MACHINE = f"platform=linux target={os.uname().machine}"
_CHECKSUMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5", "checksum")
_VCS_ARGUMENTS = {"commit", "tag", "branch", "revision", "submodules", "get_full_repo"}
_OTHER_SYSTEMS = {"hg": "Mercurial", "svn": "Subversion", "cvs": "CVS", "go": "`go get`"}

#: All, none, some paths, or a function of the package that says which.
PathChoice = Union[None, bool, Iterable[str], Callable[..., Any]]


class VersionSpec(Spec):
    """All that is known of a package before it is solved: its version, and the machine."""

    def __init__(self, name: str, version: Version) -> None:
        super().__init__(f"{name}@={version.string} {_MACHINE}")
        self._name = name
        self._version = version
        #: Whether the recipe has asked what only a solve can tell.
        self.needs_solve = False

    @property
    def name(self) -> str:
        return self._name

    @property
    def version(self) -> Version:
        return self._version

    def satisfies(self, other: SpecLike, deps: bool = True) -> bool:
        holds = super().satisfies(other)
        self.needs_solve |= not holds and self.intersects(other)
        return holds


def instantiate(cls: Type[DeclaredPackage], version: Version) -> DeclaredPackage:
    """The package at `version`, for asking it where its source is."""
    spec = VersionSpec(cls.name, version)
    try:
        return cls(spec)
    except Exception:  # Its constructor expects a solved spec.
        package = cls.__new__(cls)
        package.spec = spec
        return package


def of_version(package: DeclaredPackage, arguments: Dict[str, Any]) -> Any:
    """The source of `package.version`. One that cannot be worked out fails only when needed."""
    if not package.has_code:
        return "Nothing"
    try:
        return _choose(package, arguments)
    except Exception as error:
        return {"Unsupported": f"its recipe cannot make its URL: {type(error).__name__}: {error}"}


def url_of(cls: Type[DeclaredPackage], version: Version) -> Optional[str]:
    """The URL that `version` has, or would have once it is declared with a checksum."""
    declared = cls.versions
    # What a URL looks like depends on which versions are known.
    altered = type(cls.__name__, (cls,), {"__hstore__": cls.__hstore__, "name": cls.name})
    altered.versions = {version: {}, **declared}  # type: ignore
    try:
        return next(iter(_urls(instantiate(altered, version), declared.get(version, {}))), None)
    except Exception:  # Its `url_for_version` knows only some versions.
        return None


def _choose(package: DeclaredPackage, arguments: Dict[str, Any]) -> Any:
    has_checksum = _checksum(arguments) is not None
    if "url" in arguments or has_checksum and "git" not in arguments:
        return _archive(_urls(package, arguments), arguments)
    if "git" in arguments or any(system in arguments for system in _OTHER_SYSTEMS):
        return _checkout(arguments, package)
    inherited = {key: getattr(package, key, None) for key in ("git", *_OTHER_SYSTEMS)}
    is_bare_branch = package.spec.version.isdevelop() and not getattr(package, "url", None)
    names_checkout = is_bare_branch or not _VCS_ARGUMENTS.isdisjoint(arguments)
    found = [] if names_checkout and any(inherited.values()) else _urls(package, arguments)
    if found:
        return _archive(found, arguments)
    if any(inherited.values()):
        return _checkout({**inherited, **arguments}, package)
    return {
        "Unsupported": "its recipe gives no `url` or `git`, and does not say `has_code = False`"
    }


def of_resource(arguments: Dict[str, Any]) -> Any:
    """The source of a resource."""
    return _archive([arguments["url"]], arguments) if "url" in arguments else _checkout(arguments)


def of_repository(package: DeclaredPackage) -> Optional[Dict[str, Any]]:
    """The class's git repository, at no particular commit."""
    url = getattr(package, "git", None)
    return _checkout({"git": url}, package)["Git"] if url and isinstance(url, str) else None


def _urls(package: DeclaredPackage, arguments: Dict[str, Any]) -> List[str]:
    version = package.spec.version
    if "url" in arguments or type(package).url_for_version is DeclaredPackage.url_for_version:
        return extrapolate_urls(package, version)
    own = package.url_for_version(version)
    found = [own] if isinstance(own, str) else list(own or ())
    # The class's `url` is only a sample once there is a method, but its `urls` are mirrors.
    if not found or getattr(package, "urls", None):
        found += [url for url in extrapolate_urls(package, version) if url not in found]
    return found


def _checksum(arguments: Dict[str, Any]) -> Optional[str]:
    for name in _CHECKSUMS:
        if arguments.get(name):
            return str(arguments[name])
    return None


def _archive(locations: List[str], arguments: Dict[str, Any]) -> Any:
    addresses = [str(location).strip() for location in locations if location]
    # A wheel is a zip file, but pip wants it whole.
    is_wheel = any(address.partition("?")[0].endswith(".whl") for address in addresses)
    archive = {
        "urls": addresses,
        "checksum": _checksum(arguments),
        "expand": bool(arguments.get("expand", True)) and not is_wheel,
        "extension": arguments.get("extension"),
    }
    return {"Archive": archive}


def _checkout(arguments: Dict[str, Any], package: Optional[DeclaredPackage] = None) -> Any:
    def option(name: str) -> Any:
        return arguments.get(name, getattr(package, name, None))

    if not arguments.get("git"):
        system = next((name for key, name in _OTHER_SYSTEMS.items() if arguments.get(key)), None)
        cause = (
            f"is in {system}, which hstore does not fetch" if system else "has no `url` or `git`"
        )
        return {"Unsupported": f"its source {cause}"}
    git = {key: arguments.get(key) and str(arguments[key]) for key in ("commit", "tag", "branch")}
    git = {key: value or None for key, value in git.items()}
    submodules = _paths(option("submodules"), package)
    sparse_paths = _paths(option("git_sparse_paths"), package)
    git.update(
        url=str(arguments["git"]),
        submodules="All" if submodules is None else {"Only": submodules} if submodules else "None",
        full_history=bool(option("get_full_repo")),
        sparse_paths=sparse_paths or [],
    )
    return {"Git": git}


def _paths(choice: PathChoice, package: Optional[DeclaredPackage]) -> Optional[List[str]]:
    """Some paths, or None for all: which is safe where the choice depends on variants."""
    if callable(choice):
        try:
            choice = choice() if hasattr(choice, "__self__") else choice(package)
        except Exception:
            return None
        if package and isinstance(package.spec, VersionSpec) and package.spec.needs_solve:
            return None
    return None if choice is True else [str(path) for path in choice or ()]
