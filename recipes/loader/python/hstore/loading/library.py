"""Imports recipes and build systems, and records what each one imports.

These modules do not go through Python's own import system: one build may hold the same recipe in
two revisions, each from its own store entry. Instead each has an `__import__` of its own, which
looks in the `Library` that it came from.
"""

import builtins
import importlib
import os
import sys
from types import FunctionType, ModuleType
from typing import Any, Dict, List, Optional, Sequence, Set, Tuple

from hstore import api
from hstore.channel import RECIPE_MARK, with_hint
from hstore.loading import helpers, implicit, inner_imports, spack_names
from hstore.loading.spack_names import SpackName
from hstore.recipe import conditions, directives, names
from hstore.recipe.modules import Module, Repository

#: The most that one Python file may hold. The largest real recipe has a tenth of it.
SIZE_LIMIT = 2 << 20

#: The modules whose top level is running, innermost last.
loading: List["Module"] = []
#: The build systems that any library has loaded, by name.
_shared: Dict[str, List["Module"]] = {}


class _Folder(ModuleType):
    """A package whose members are imported when they are named."""

    def __init__(self, name: str, library: "Library") -> None:
        super().__init__(name)
        self._library = library

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        return self._library.member(self.__name__, member)


class Library:
    """The repositories that imports are looked up in."""

    def __init__(self, repositories: List[Dict[str, Any]]) -> None:
        self.repositories = {layout["namespace"]: Repository(**layout) for layout in repositories}
        self._modules: Dict[str, Module] = {}
        #: The build system that each name has led to, and the namespaces on the way.
        self._resolved: Dict[str, Tuple[Module, Set[str]]] = {}
        self._builtins = dict(vars(builtins), exit=sys.exit, quit=sys.exit)
        self._builtins.update(__import__=self._import, __build_class__=_build_class)

    def recipe_module(self, repository: Repository, path: str, package: str) -> Module:
        """The record of a recipe's file, which `run` fills in."""
        folders = [*repository.packages, names.folder_of(package)]
        parts = ["spack_repo", repository.namespace, *folders, "package"]
        return self._modules.get(path) or Module(".".join(parts), path, repository, package)

    def run(self, module: Module) -> None:
        """Runs a file's top level, unless that has been done."""
        if module.path in self._modules:
            return
        self._modules[module.path] = module
        state: Sequence[List[Any]] = (directives.pending, conditions.enclosing, conditions.defaults)
        outer = [items[:] for items in state]
        loading.append(module)
        try:
            for items in state:
                items.clear()
            self._execute(module)
        except BaseException:
            self.forget(module)
            raise
        finally:
            loading.pop()
            for items, before in zip(state, outer):
                items[:] = before

    def forget(self, module: Module) -> None:
        """Frees a module. It is run again if something imports it."""
        self._modules.pop(module.path, None)
        if sys.modules.get(module.module.__name__) is module.module:
            del sys.modules[module.module.__name__]

    def _execute(self, module: Module) -> None:
        module.source, module.stamp = _read(module.path)
        code = compile(module.source, module.path, "exec", dont_inherit=True)
        name, scope = module.module.__name__, vars(module.module)
        scope.update(__file__=module.path, __package__=name.rpartition(".")[0])
        scope.update({"__builtins__": self._builtins, RECIPE_MARK: module})
        # For `inspect.getmodule(self)`. A build imports its own recipe first.
        sys.modules.setdefault(name, module.module)
        if module.package or module.api == 1:
            implicit.supply_globals(module, code, self.import_module)
        with helpers.own_search_path(module), implicit.spack_root(module):
            exec(code, scope)
        inner_imports.run(module, code, self.import_module)

    def _import(
        self,
        name: str,
        globals: Optional[Dict[str, Any]] = None,
        locals: Optional[Dict[str, Any]] = None,
        fromlist: Optional[Sequence[str]] = (),
        level: int = 0,
    ) -> Any:
        """The `__import__` of recipes. With no `fromlist`, it returns the first name's module."""
        scope, top = globals or {}, name.partition(".")[0]
        if level:
            return self._import_relative(name, scope, level)
        if fromlist == ("*",) and name in spack_names.PACKAGE_MODULES:
            return api
        if top == "spack_repo" or top in spack_names.TOP_LEVEL:
            module = self.import_module(name)
            if spack_names.is_lacking(module) and spack_names.expects_absence(sys._getframe(1)):
                raise ModuleNotFoundError(f"hstore does not have {name}", name=name)
            return module if fromlist else self.import_module(top)
        importer = scope.get(RECIPE_MARK)
        folder = importer and helpers.find(importer, top)
        if importer and folder is not None:
            module = self._import_helper(importer.repository, folder + name.split("."))
            return module if fromlist else self._import_helper(importer.repository, [*folder, top])
        module = builtins.__import__(name, globals, locals, fromlist or ())
        return self._importlib() if module is importlib else module

    def import_module(self, name: str) -> Any:
        """Any module, by its whole name."""
        if names.is_repository_module(name):
            return self.resolve(name)
        if name.partition(".")[0] in spack_names.TOP_LEVEL:
            return spack_names.look_up(name, self.import_module)
        return importlib.import_module(name)

    def _import_relative(self, name: str, scope: Dict[str, Any], level: int) -> ModuleType:
        base = scope["__package__"].rsplit(".", level - 1)[0]
        try:
            return self.resolve(f"{base}.{name}" if name else base)
        except ModuleNotFoundError as error:
            importer = scope[RECIPE_MARK]
            if error.name != f"{base}.{name}" or (importer.api, level) != (1, 1):
                raise
        # In version 1, a repository's recipes were sibling modules.
        return self.resolve(f"spack.pkg.{importer.repository.namespace}.{name}")

    def _import_helper(self, repository: Repository, inner: List[str]) -> ModuleType:
        name = ".".join(["spack_repo", repository.namespace, *inner])
        return self._open(name, repository, inner, set())

    def _importlib(self) -> ModuleType:
        """A copy of `importlib` whose `import_module` finds what an import statement would."""

        def import_module(name: str, package: Optional[str] = None) -> Any:
            level = len(name) - len(name.lstrip("."))
            scope = dict(sys._getframe(1).f_globals, __package__=package)
            return self._import(name[level:], scope, None, ["__name__"], level)

        copy = ModuleType("importlib")
        vars(copy).update(vars(importlib), import_module=import_module)
        return copy

    def member(self, folder: str, member: str) -> Any:
        """`folder.member`: a module, or else a name in the folder's `__init__.py`."""
        name = f"{folder}.{member}"
        try:
            return self.resolve(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
        try:
            return getattr(self.resolve(f"{folder}.__init__"), member)
        except ModuleNotFoundError:
            raise AttributeError(f"{folder} has no member {member!r}") from None

    def resolve(self, name: str) -> ModuleType:
        """The recipe, build system or folder of a repository that an import of `name` means."""
        if name in self._resolved and loading:
            module, namespaces = self._resolved[name]
            loading[-1].imports.append(module)
            loading[-1].namespaces |= namespaces
            return module.module
        if name in names.V1_FOLDERS or name == "spack_repo":
            return _Folder(name, self)
        return self._search(name)

    def _search(self, name: str) -> ModuleType:
        namespaces: Set[str] = set()
        repository, inner = self._find_repository(names.modernise(name), namespaces)
        if loading:
            loading[-1].namespaces |= namespaces
        if repository is None:
            if any(f"spack_repo.{known}".startswith(name + ".") for known in self.repositories):
                return _Folder(name, self)
            raise _missing(name, "no repository has that namespace")
        if name.startswith("spack.pkg.") and inner:
            inner = [*repository.packages, *inner[:1], *(inner[1:] or ["package"])]
        return self._open(name, repository, inner, namespaces)

    def _open(
        self, name: str, repository: Repository, inner: List[str], namespaces: Set[str]
    ) -> ModuleType:
        inner, package = self._on_disk(repository, inner)
        path = os.path.join(repository.root, *inner)
        if inner and _exists(path + ".py"):
            module = self._load(repository, inner, package)
            if not package and module not in loading:
                self._resolved[name] = module, namespaces
            return module.module
        if os.path.isdir(path):
            return _Folder(name, self)
        cause = f"the repository `{repository.namespace}` has no {'/'.join(inner)}.py"
        raise _missing(name, cause)

    def _find_repository(
        self, name: str, tried: Set[str]
    ) -> Tuple[Optional[Repository], List[str]]:
        """The repository that holds `spack_repo.NAMESPACE.INNER`, and the inner parts."""
        parts = name.split(".")[1:] if name.startswith("spack_repo.") else []
        for length in range(1, len(parts) + 1):
            namespace, inner = ".".join(parts[:length]), parts[length:]
            tried.add(namespace)
            repository = self.repositories.get(namespace)
            if namespace == "builtin" and not _has(repository, inner[:1]):
                repository = self.repositories.get("core", repository)
                tried.add("core")
            if repository:
                return repository, inner
        return None, []

    def _on_disk(self, repository: Repository, inner: List[str]) -> Tuple[List[str], str]:
        """`inner` with a recipe's folder as it is on disk, and the package if it is a recipe."""
        depth = len(repository.packages)
        if inner[:depth] != repository.packages or len(inner) == depth:
            return inner, ""
        package = names.package_of(inner[depth])
        for folder in (inner[depth], package, names.folder_of(package)):
            if os.path.isdir(os.path.join(repository.root, *inner[:depth], folder)):
                inner = [*inner[:depth], folder, *inner[depth + 1 :]]
                break
        return inner, package if inner[depth + 1 :] == ["package"] else ""

    def _load(self, repository: Repository, inner: List[str], package: str) -> Module:
        path = os.path.join(repository.root, *inner) + ".py"
        if package:
            module = self.recipe_module(repository, path, package)
        else:
            name = ".".join(["spack_repo", repository.namespace, *inner])
            known = self._modules.get(path) or self._identical_module(name, path)
            module = known or Module(name, path, repository, "")
        if loading:
            loading[-1].imports.append(module)
        if module.stamp is None:
            self.run(module)
            if not package:
                _shared.setdefault(module.module.__name__, []).append(module)
        return module

    def _identical_module(self, name: str, path: str) -> Optional[Module]:
        """The same build system from another library, so that its classes are the same classes."""

        def is_here_too(module: Module) -> bool:
            repository = self.repositories.get(module.repository.namespace)
            relative = os.path.relpath(module.path, module.repository.root)
            ours = repository and os.path.join(repository.root, relative)
            return bool(ours and os.path.isfile(ours) and _read(ours)[0] == module.source)

        for module in _shared.get(name, ()):
            if all(map(is_here_too, module.closure())):
                self._modules[path] = module
                return module
        return None


def _build_class(body: FunctionType, *arguments: Any, **keywords: Any) -> Any:
    """Runs a `class` statement, and notes on the class which file it is from."""
    for base in (*arguments, keywords.get("metaclass")):
        if isinstance(base, SpackName):
            return base  # Like its base, the class fails when it is used.
    cls = builtins.__build_class__(body, *arguments, **keywords)
    setattr(cls, RECIPE_MARK, body.__globals__[RECIPE_MARK])
    return cls


def _has(repository: Optional[Repository], inner: List[str]) -> bool:
    """Whether `builtin` is there, and has build systems if those are asked for."""
    if repository is None or inner != ["build_systems"]:
        return repository is not None
    return os.path.isdir(os.path.join(repository.root, "build_systems"))


def _exists(path: str) -> bool:
    """Whether a file is there. Its absence is noted, since making it changes the outcome."""
    found = os.access(path, os.F_OK)
    if not found and loading and not os.access(path[: -len(".py")], os.F_OK):
        loading[-1].probes["path", path] = None
    return found


def _missing(name: str, cause: str) -> Exception:
    hint = "`hstore repo add spack` adds Spack's own recipes and build systems"
    from_spack = names.modernise(name).startswith("spack_repo.builtin") and "`builtin`" not in cause
    error = ModuleNotFoundError(f"cannot import {name}: {cause}", name=name)
    return with_hint(error, hint if from_spack else None)


def _read(path: str) -> Tuple[bytes, Tuple[int, int]]:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size > SIZE_LIMIT:
            raise ValueError(f"{path} is over the limit of {SIZE_LIMIT >> 20} MiB")
        return file.read(), (status.st_size, status.st_mtime_ns)
