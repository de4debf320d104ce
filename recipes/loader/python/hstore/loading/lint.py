"""What `recipe check` learns from a recipe's code. `inspect.rs` reads it.

Mistakes that Python alone can see are reported here. For the others it lists what the code refers
to, and hstore compares that with the recipes.
"""

import ast
import builtins
import difflib
import inspect
import re
import symtable
from typing import Any, Dict, Iterable, Iterator, List, Optional, Set, Tuple

from hstore.build import builders
from hstore.recipe import directives
from hstore.recipe.modules import Module
from hstore.recipe.package import directives_of
from hstore.spec import Spec

_CHECKSUM_LENGTHS = {"md5": 32, "sha1": 40, "sha224": 56, "sha256": 64, "sha384": 96, "sha512": 128}
_SOURCE_KEYS = {
    *_CHECKSUM_LENGTHS,
    *"checksum url extension expand preferred deprecated no_cache fetch_options git commit tag "
    "branch submodules submodules_delete get_full_repo git_sparse_paths hg svn cvs go revision "
    "date".split(),
}
_DIRECTIVES = ("conflicts", "depends_on", "extends", "provides", "resource", "variant")
_HOOKS = (
    "flag_handler",
    "setup_build_environment",
    "setup_dependent_build_environment",
    "setup_dependent_package",
    "setup_dependent_run_environment",
    "setup_run_environment",
    "url_for_version",
)
_RETIRED_HOOKS = {
    "setup_environment": "setup_build_environment",
    "setup_dependent_environment": "setup_dependent_build_environment",
}
#: The methods that return a build system's arguments.
_ARGUMENTS = {"cmake_args": "cmake", "configure_args": "autotools", "meson_args": "meson"}
#: What every build is given, on Windows too, and what one under version 1 of the API is given too.
_GLOBALS = (
    "configure dso_suffix gmake make make_jobs ninja prefix spack_cc spack_cxx spack_f77 spack_fc "
    "static_to_shared_library cscript msbuild nmake"
)
_V1_GLOBALS = "autoreconf cmake ctest meson std_cmake_args"


def lint(module: Module, cls: Any) -> Dict[str, Any]:
    """The mistakes in the file of `cls`, and the specs, variants, packages and globals it uses."""
    linter = _Linter(module, cls)
    linter.check_directives()
    linter.check_methods()
    linter.check_phases()
    linter.list_uses()
    return {"mistakes": linter.mistakes, **linter.uses, "line": linter.definition.lineno}


class _Linter:
    def __init__(self, module: Module, cls: Any) -> None:
        self.module, self.cls = module, cls
        self.tree = ast.parse(module.source)
        classes = [node for node in self.tree.body if isinstance(node, ast.ClassDef)]
        own = [node for node in classes if node.name == cls.__name__]
        self.definition = own[-1] if own else ast.ClassDef(lineno=1, body=[])  # type: ignore
        scope = vars(module.module)
        self.own_builders = [
            (node, scope[node.name])
            for node in classes
            if inspect.isclass(scope.get(node.name))
            and issubclass(scope[node.name], builders.BaseBuilder)
        ]
        self.systems = _build_systems(cls)
        self.defaults = [each for name in self.systems for each in builders.registered(name)]
        self.mistakes: List[Tuple[int, str, Optional[str]]] = []
        self.uses: Dict[str, List[Tuple[int, str]]] = {
            kind: [] for kind in ("specs", "variants", "packages", "globals")
        }

    def report(self, line: int, message: str, hint: Optional[str] = None) -> None:
        self.mistakes.append((line, message, hint))

    def check_directives(self) -> None:
        own = [item for item in directives_of(self.cls) if item.file == self.module.path]
        sources: Dict[str, directives.Directive] = {}
        for item in own:
            if item.kind == "version":
                version, source = item.content
                self._check_source(item, source)
                first = sources.setdefault(version.string, item)
                if first.line != item.line and first.content[1] != source:
                    message = f"version {version} is declared again, and line {first.line} is lost"
                    self.report(item.line, message)
            elif item.kind == "resource":
                self._check_source(item, item.content.source)
            for condition in item.when:
                name = re.match(r"\w[\w-]*(?![\w-]*(:?=|\.))", condition)
                if name and name.group() != self.cls.name:
                    word = name.group()
                    sigil = "+" if self.cls.has_variant(word) else "^"
                    hint = f"did you mean `{sigil}{condition}`?"
                    self.report(item.line, f"the condition `{condition}` starts with a name", hint)
        # A loop may cover cases that cannot arise, so a line is wrong only if it never applies.
        applying = {item.line for item in own if _can_hold(item.when)}
        for item in own:
            if item.line not in applying:
                self.report(item.line, f"`{'` and `'.join(item.when)}` never hold together")

    def _check_source(self, item: directives.Directive, source: Dict[str, Any]) -> None:
        for key, value in source.items():
            length = _CHECKSUM_LENGTHS.get(key)
            if key not in _SOURCE_KEYS:
                hint = _did_you_mean(key, _SOURCE_KEYS, 0.6)
                self.report(item.line, f"`{item.kind}` has no argument `{key}`", hint)
            elif length and len(str(value)) in set(_CHECKSUM_LENGTHS.values()) - {length}:
                self.report(item.line, f"`{key}` needs {length} digits, and has {len(str(value))}")
            elif key == "commit" and value and not re.fullmatch("[0-9a-fA-F]{4,64}", str(value)):
                hint = "a name goes in `tag` or `branch`"
                self.report(item.line, f"`{value}` is not the hash of a commit", hint)

    def check_methods(self) -> None:
        shared = {name for each in self.defaults for name in builders.shared_names(each)}
        code = b"\n".join(each.source for each in self.module.closure()).decode(errors="replace")
        seen: Dict[str, ast.FunctionDef] = {}
        for method in _methods(self.definition):
            name, line = method.name, method.lineno
            if method.decorator_list:
                continue
            if name in seen:
                message = f"`{name}` is defined again, and line {seen[name].lineno} is lost"
                self.report(line, message, "`@when(...)` chooses between definitions")
            seen[name] = method
            is_known = name in shared or name in _HOOKS or name.startswith(("test_", "_"))
            is_inherited = any(name in vars(base) for base in self.cls.__mro__[1:])
            if is_known or is_inherited or re.search(rf"""[."']{name}\b""", code):
                continue
            if name in _ARGUMENTS:
                system = " or ".join(self.systems)
                self.report(line, f"`{name}` is never called: the build system is {system}")
            elif name in _RETIRED_HOOKS:
                self.report(line, f"`{name}` is never called", f"write `{_RETIRED_HOOKS[name]}`")
            else:
                hint = _did_you_mean(name, {*shared, *_HOOKS} - set(vars(self.cls)), 0.9)
                if hint:
                    self.report(line, f"`{name}` is never called", hint)
        for method in self._all_methods():
            self._check_body(method)

    def _check_body(self, method: ast.FunctionDef) -> None:
        nodes, scope = list(ast.walk(method)), vars(self.module.module)
        if _ARGUMENTS.get(method.name) in self.systems:
            ends = [node for node in nodes if isinstance(node, (ast.Return, ast.Raise))]
            if not any(isinstance(node, ast.Raise) or node.value for node in ends):
                self.report(method.lineno, f"`{method.name}` returns nothing", "return a list")
            for node in method.body:
                if isinstance(node, ast.Return) and _text(node.value):
                    self.report(node.lineno, f"`{method.name}` returns a string", "return a list")
        for statement in nodes:
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                name = getattr(statement.value.func, "id", "")
                is_directive = name in _DIRECTIVES and scope.get(name) is getattr(directives, name)
                if is_directive and not _bindings(method, name):
                    hint = "move it to the class's body, with `when=` for its condition"
                    self.report(statement.lineno, f"`{name}` has no effect in a method", hint)

    def check_phases(self) -> None:
        owners = [self.cls, *self.defaults, *(builder for _, builder in self.own_builders)]
        phases = {phase for owner in owners for phase in _phases(owner)}
        for method in self._all_methods():
            for call in (each for each in method.decorator_list if isinstance(each, ast.Call)):
                phase = _text(call.args[0]) if call.args else None
                is_callback = getattr(call.func, "id", "") in ("run_before", "run_after")
                if is_callback and phase and phases and phase not in phases:
                    hint = f"the phases are {', '.join(sorted(phases))}"
                    self.report(call.lineno, f"there is no phase `{phase}`", hint)
        if self.own_builders:
            return
        for method in _methods(self.definition):
            arguments = method.args
            fewest = len(arguments.args) - len(arguments.defaults)
            fits = fewest <= 3 and (len(arguments.args) >= 3 or arguments.vararg)
            in_force = _phases(self.cls) or phases
            if method.name in in_force and not fits and not method.decorator_list:
                self.report(method.lineno, f"`{method.name}` must take `(self, spec, prefix)`")
        holders = (self.module.module, self.cls)
        has_builder = any(hasattr(getattr(it, "GenericBuilder", None), "install") for it in holders)
        installs = _phases(self.cls) or any("install" in vars(base) for base in self._recipes())
        if self.systems == ["generic"] and self.cls.versions and not installs and not has_builder:
            hint = "write `def install(self, spec, prefix):`, or derive from a build system's class"
            self.report(self.definition.lineno, "it has no `install` method", hint)

    def list_uses(self) -> None:
        for method in self._all_methods():
            for node in ast.walk(method):
                for kind, argument in _uses(node, method):
                    text = _text(argument)
                    if text:
                        self.uses[kind].append((argument.lineno, text))
        given = {*vars(builtins), *vars(self.module.module), *_GLOBALS.split(), "exit", "quit"}
        given.update(_V1_GLOBALS.split() if self.module.api == 1 else ())
        table = symtable.symtable(self.module.source.decode(errors="replace"), "recipe", "exec")
        symbols = [each for scope in _scopes(table) for each in scope.get_symbols()]
        given.update(s.get_name() for s in symbols if s.is_declared_global() and s.is_assigned())
        unbound = {s.get_name() for s in symbols if s.is_global()} - given
        for function in self._all_methods() if unbound else ():
            for node in ast.walk(function):
                if isinstance(node, ast.Name) and node.id in unbound:
                    if not _bindings(function, node.id):
                        self.uses["globals"].append((node.lineno, node.id))

    def _all_methods(self) -> List[ast.FunctionDef]:
        classes = [self.definition, *(node for node, _ in self.own_builders)]
        return [method for each in classes for method in _methods(each)]

    def _recipes(self) -> List[type]:
        return [base for base in self.cls.__mro__ if not base.__module__.startswith("hstore.")]


def _build_systems(cls: Any) -> List[str]:
    declared = directives_of(cls, "build_system")
    names = [str(value) for value in declared[-1].content.values] if declared else ["generic"]
    return list(dict.fromkeys(names))


def _phases(owner: Any) -> List[str]:
    phases = inspect.getattr_static(owner, "phases", ())
    return list(phases) if isinstance(phases, (list, tuple)) else []


def _can_hold(conditions: Tuple[str, ...]) -> bool:
    pairs = [(one, other) for at, one in enumerate(conditions) for other in conditions[:at]]
    return all(Spec(one).intersects(other) for one, other in pairs)


def _did_you_mean(word: str, known: Iterable[str], likeness: float) -> Optional[str]:
    close = difflib.get_close_matches(word, sorted(known), 1, likeness)
    return f"did you mean `{close[0]}`?" if close else None


def _methods(definition: ast.ClassDef) -> List[ast.FunctionDef]:
    return [node for node in definition.body if isinstance(node, ast.FunctionDef)]


def _scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    for child in table.get_children():
        yield child
        yield from _scopes(child)


def _text(node: Any) -> Optional[str]:
    """The value of a string literal."""
    value = ast.literal_eval(node) if type(node).__name__ in ("Str", "Constant") else None
    return value if isinstance(value, str) else None


def _bindings(method: ast.FunctionDef, name: str) -> Set[ast.AST]:
    """The places in `method` that give `name` a value."""
    return {
        node
        for node in ast.walk(method)
        if isinstance(node, ast.Name)
        and node.id == name
        and isinstance(node.ctx, ast.Store)
        or isinstance(node, ast.arg)
        and node.arg == name
        or isinstance(node, ast.alias)
        and (node.asname or node.name) == name
    }


def _is_own_spec(node: ast.AST, method: ast.FunctionDef) -> bool:
    """Whether `node` is `self.spec`, or a `spec` that can be nothing else."""
    if isinstance(node, ast.Attribute):
        return node.attr == "spec" and getattr(node.value, "id", "") == "self"
    if getattr(node, "id", "") != "spec":
        return False
    names = [argument.arg for argument in method.args.args]
    own: Set[ast.AST] = {method.args.args[-2]} if names[-2:] == ["spec", "prefix"] else set()
    for each in ast.walk(method):
        if isinstance(each, ast.Assign):
            sides = [getattr(side, "elts", [side]) for side in (each.targets[0], each.value)]
            for target, value in zip(*sides):
                if isinstance(value, ast.Attribute) and _is_own_spec(value, method):
                    own.add(target)
    bindings = _bindings(method, "spec")
    return bool(bindings) and bindings <= own


def _uses(node: ast.AST, method: ast.FunctionDef) -> Iterator[Tuple[str, Any]]:
    """The arguments of `node` that should be a spec, a variant or a package, each with its kind."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
        if _text(node.left) and _is_own_spec(node.comparators[0], method):
            yield "specs", node.left
    elif isinstance(node, ast.Subscript):
        key: Any = node.slice
        key, owner = key.value if type(key).__name__ == "Index" else key, node.value
        if isinstance(owner, ast.Attribute) and owner.attr == "variants":
            if _is_own_spec(owner.value, method):
                yield "variants", key
        elif _is_own_spec(owner, method):
            yield "packages", key
    elif isinstance(node, ast.Call) and node.args:
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        subject = getattr(node.func, "value", node.func)
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        if name == "satisfies" and _is_own_spec(subject, method):
            yield "specs", node.args[0]
        elif name == "when" and node in method.decorator_list:
            yield "specs", node.args[0]
        elif name in ("run_before", "run_after") and "when" in keywords:
            yield "specs", keywords["when"]
        elif getattr(subject, "id", "") != "self":
            return
        elif name in ("enable_or_disable", "with_or_without") and len(node.args) < 3:
            yield "variants", keywords.get("variant", node.args[0])
        elif name == "define_from_variant":
            named = node.args[1] if len(node.args) > 1 else keywords.get("variant")
            variable = _text(node.args[0])
            if named is None and variable:
                named = ast.parse(repr(variable.lower()), mode="eval").body
                named.lineno = node.lineno
            yield "variants", named
