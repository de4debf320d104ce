"""Imports recipes and build systems, and notes what each one drew on.

These modules do not go through Python's own import system: one build may hold the same recipe in
two revisions, each from its own store entry. Instead each has an `__import__` of its own, which
looks in the `Library` that it came from.
"""

import builtins
import os
import re
import sys
from types import CodeType, ModuleType
from typing import Any, Dict, Iterator, List, Optional, Sequence, Set, Tuple

from hstore import api
from hstore.channel import RECIPE_MARK
from hstore.recipe import conditions, directives, names
from hstore.recipe.modules import Module, Repository

#: The most that one Python file may hold. The largest real recipe has a tenth of it.
SIZE_LIMIT = 2 << 20

#: An indented statement that imports from a repository.
_INNER_IMPORT = re.compile(
    rb"\n[ \t]+((?:from|import) +(?:spack_repo|spack\.pkg|spack\.build_systems|\.)"
    rb"[^#\n(]*(?:\([^)]*\))?)"
)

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
        if member == "__all__" and names.is_facade(self.__name__):
            return api.__all__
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
        if module.package:
            self._supply_build_systems(module, code)
        exec(code, scope)
        self._import_ahead(module)

    def _supply_build_systems(self, module: Module, code: CodeType) -> None:
        """Before version 2 of the API, `spack.package` held the build systems too."""
        imports_them = any("build_systems" in name for name in code.co_names)
        if module.repository.namespace == names.LOOSE:
            module.api = 2 if any(name.startswith("spack_repo.") for name in code.co_names) else 1
        if module.api == 1 or not imports_them:
            mentioned = set(_names_in(code))
            vars(module.module)["spack"] = _Folder("spack", self)
            for name in sorted(mentioned.intersection(names.BUILD_SYSTEMS)):
                try:
                    system = self.resolve(f"spack.build_systems.{names.BUILD_SYSTEMS[name]}")
                    vars(module.module)[name] = getattr(system, name)
                except (ModuleNotFoundError, AttributeError):
                    continue  # The recipe may define the name itself.

    def _import_ahead(self, module: Module) -> None:
        """Imports what only its functions import, so that this is hashed and kept with it."""
        for text in _INNER_IMPORT.findall(module.source):
            try:
                exec(text.strip(), dict(vars(module.module)))
            except Exception:
                continue  # It fails again if that function is ever called.

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if level:
            base = globals["__package__"].rsplit(".", level - 1)[0]
            name = f"{base}.{name}" if name else base
        top = name.partition(".")[0]
        if top not in ("spack", "spack_repo", "llnl"):
            return builtins.__import__(name, globals, locals, fromlist)
        module = self.resolve(name)
        return module if fromlist else _Folder(top, self)

    def member(self, folder: str, member: str) -> Any:
        """`folder.member`: a module, or else a name in the folder's `__init__.py`."""
        name = f"{folder}.{member}"
        if names.is_facade(folder) and name not in names.FACADES and name not in names.OLD_FOLDERS:
            if hasattr(api, member):
                return getattr(api, member)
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
        """The module that an import of `name` means."""
        if name == "spack.package":
            return api
        if name in self._resolved and loading:
            module, namespaces = self._resolved[name]
            loading[-1].imports.append(module)
            loading[-1].namespaces |= namespaces
            return module.module
        if name == "llnl.util.tty":
            return api.tty
        if names.is_facade(name) or name in names.OLD_FOLDERS or name == "spack_repo":
            return _Folder(name, self)
        return self._search(name)

    def _search(self, name: str) -> ModuleType:
        namespaces: Set[str] = set()
        repository, inner = self._place(names.modernise(name), namespaces)
        if loading:
            loading[-1].namespaces |= namespaces
        if repository is None:
            if any(f"spack_repo.{known}".startswith(name + ".") for known in self.repositories):
                return _Folder(name, self)
            raise ModuleNotFoundError(_missing(name, "no repository has that namespace"), name=name)
        if name.startswith("spack.pkg.") and inner:
            inner = [*repository.packages, *inner[:1], *(inner[1:] or ["package"])]
        inner, package = self._spell(repository, inner)
        path = os.path.join(repository.root, *inner)
        if inner and _exists(path + ".py"):
            module = self._load(repository, inner, package)
            if not package and module not in loading:
                self._resolved[name] = module, namespaces
            return module.module
        if os.path.isdir(path):
            return _Folder(name, self)
        cause = f"the repository `{repository.namespace}` has no {'/'.join(inner)}.py"
        raise ModuleNotFoundError(_missing(name, cause), name=name)

    def _place(self, name: str, tried: Set[str]) -> Tuple[Optional[Repository], List[str]]:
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

    def _spell(self, repository: Repository, inner: List[str]) -> Tuple[List[str], str]:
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
            known = self._modules.get(path) or self._twin(name, path)
            module = known or Module(name, path, repository, "")
        if loading:
            loading[-1].imports.append(module)
        if module.stamp is None:
            self.run(module)
            if not package:
                _shared.setdefault(module.module.__name__, []).append(module)
        return module

    def _twin(self, name: str, path: str) -> Optional[Module]:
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


def _build_class(body: Any, *arguments: Any, **keywords: Any) -> Any:
    """Runs a `class` statement, and notes on the class which file it is from."""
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


def _missing(name: str, cause: str) -> str:
    hint = "\nhint: `hstore repo add spack` adds Spack's own recipes and build systems"
    from_spack = names.modernise(name).startswith("spack_repo.builtin") and "`builtin`" not in cause
    if not names.modernise(name).startswith("spack_repo"):
        return f"cannot import {name}: it is private to Spack\nhint: use `spack.package`"
    return f"cannot import {name}: {cause}{hint if from_spack else ''}"


def _read(path: str) -> Tuple[bytes, Tuple[int, int]]:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size > SIZE_LIMIT:
            raise ValueError(f"{path} is over the limit of {SIZE_LIMIT >> 20} MiB")
        return file.read(), (status.st_size, status.st_mtime_ns)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
