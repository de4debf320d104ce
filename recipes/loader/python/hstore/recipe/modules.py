"""The record of an imported recipe or build system."""

from types import CodeType, ModuleType
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

from hstore.channel import RECIPE_MARK


class Repository:
    """A folder of recipes: what `repository.rs` calls a Layout."""

    def __init__(self, namespace: str, api: int, root: str, packages: str) -> None:
        self.namespace = namespace
        self.api = api
        self.root = root
        self.packages = [part for part in packages.split("/") if part]


class Module:
    """One imported file."""

    def __init__(self, name: str, path: str, repository: Repository, package: str) -> None:
        self.path = path
        self.repository = repository
        self.api = repository.api
        #: The package that it is the recipe of, or nothing.
        self.package = package
        self.module = ModuleType(name)
        self.source = b""
        #: The size and the time of change of what was read.
        self.stamp: Optional[Tuple[int, int]] = None
        self.imports: List["Module"] = []
        #: The folders of its repository that were on `sys.path` when it was loaded.
        self.search_path: List[str] = []
        #: The namespaces that it looked for, found or not.
        self.namespaces: Set[str] = set()
        #: What it learnt of the host, by kind of probe and subject.
        self.probes: Dict[Tuple[str, str], Optional[str]] = {}

    def closure(self) -> List["Module"]:
        """This module, then all that it imports, directly or not."""
        found = [self]
        for module in found:
            found.extend(other for other in dict.fromkeys(module.imports) if other not in found)
        return found


def modules_of(package: object) -> List[ModuleType]:
    """The recipes and build systems that define a package or its class, its own first."""
    cls = package if isinstance(package, type) else type(package)
    records = (vars(base).get(RECIPE_MARK) for base in cls.__mro__)
    return list(dict.fromkeys(record.module for record in records if record))


class ModuleChangePropagator:
    """The `module` of `setup_dependent_package`: what is set on it reaches inherited code too."""

    _modules: List[ModuleType]

    def __init__(self, package: object) -> None:
        vars(self)["_modules"] = modules_of(package)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._modules[0], name)

    def __setattr__(self, name: str, value: object) -> None:
        for module in self._modules:
            setattr(module, name, value)

    def propagate_changes_to_mro(self) -> None:
        """Each change has already reached every module."""


def names_in(code: CodeType) -> Iterator[str]:
    """The global names and attributes that some code or its functions mention."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
