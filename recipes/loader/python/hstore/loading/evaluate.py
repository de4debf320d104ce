"""The calls with which hstore fills its index. `evaluate/mod.rs` makes them."""

import contextlib
import gc
import resource
import signal
import warnings
from typing import Any, Dict, Iterator, List, Optional

from hstore import channel
from hstore.loading import importer, library, probes
from hstore.loading.library import Library
from hstore.recipe import sources
from hstore.recipe.describe import describe
from hstore.recipe.modules import Module, Repository
from hstore.recipe.package import directives_of
from hstore.version import Version

_library: Library
_seconds: float


class LimitError(BaseException):
    """A recipe has run for too long. Its own `except Exception` does not catch this."""


def start(repositories: List[Dict[str, Any]], seconds: float, memory: int) -> None:
    """Prepares this process to evaluate recipes, each within so much processor time."""
    global _library, _seconds
    _library, _seconds = Library(repositories), seconds
    limits = [
        memory if old < 0 else min(memory, old) for old in resource.getrlimit(resource.RLIMIT_DATA)
    ]
    resource.setrlimit(resource.RLIMIT_DATA, (limits[0], limits[1]))
    # An interruption must not be recorded as the recipe's own failure.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, _raise_time_limit)
    warnings.simplefilter("ignore")
    gc.set_threshold(50000, 2, 1000)
    probes.install()


def recipe(
    repository: Dict[str, Any], path: str, name: str, attributes: Optional[Dict[str, Any]] = None
) -> Dict[str, Any]:
    """What a recipe declares or why it fails, and the files and facts that this depends on."""
    module = _library.recipe_module(Repository(**repository), path, name)
    is_imported = module.stamp is not None
    outcome: Dict[str, Any]
    try:
        with _evaluating(module):
            outcome = {"Ok": describe(importer.class_in(module, attributes))}
    except BaseException as error:
        outcome = {"Err": channel.describe_exception(error)}
    modules = module.closure()
    if not is_imported:
        _library.forget(module)
    return {
        "outcome": outcome,
        "modules": [_describe_module(each) for each in modules],
        "namespaces": sorted({namespace for each in modules for namespace in each.namespaces}),
        "probes": [
            [{kind: subject}, answer]
            for each in modules
            for (kind, subject), answer in each.probes.items()
        ],
    }


def accepts(repository: Dict[str, Any], path: str, name: str, variant: str, value: str) -> bool:
    """Whether any of the functions that judge a variant's values accepts this one."""
    module = _library.recipe_module(Repository(**repository), path, name)
    with _evaluating(module):
        variants = [item.content for item in directives_of(importer.class_in(module), "variant")]
        open_ones = [each for each in variants if each.name == variant and each.values is None]
        return any(each.accepts(value) for each in open_ones)


def inspect(repository: Dict[str, Any], path: str, name: str) -> Dict[str, Any]:
    """What `recipe check` needs to know of a recipe's code."""
    # Indexing has no use for what this imports.
    from hstore.loading.lint import lint

    module = _library.recipe_module(Repository(**repository), path, name)
    is_imported = module.stamp is not None
    with _evaluating(module):
        cls = importer.class_in(module)
    if not is_imported:
        _library.forget(module)
    return lint(module, cls)


def addresses(
    repository: Dict[str, Any], path: str, name: str, versions: List[str]
) -> Dict[str, Any]:
    """The URL of each of `versions`, and the page that lists them."""
    module = _library.recipe_module(Repository(**repository), path, name)
    with _evaluating(module):
        cls = importer.class_in(module)
        sample = sources.instantiate(cls, next(iter(cls.versions), Version("0")))
        return {
            "urls": [sources.url_of(cls, Version(version)) for version in versions],
            "list_url": sample.list_url and str(sample.list_url),
            "list_depth": sample.list_depth,
        }


@contextlib.contextmanager
def _evaluating(module: Module) -> Iterator[None]:
    signal.setitimer(signal.ITIMER_PROF, _seconds)
    try:
        _library.run(module)
        # Its methods may probe the host too.
        library.loading.append(module)
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        library.loading.clear()


def _raise_time_limit(*_: object) -> None:
    raise LimitError(f"it has used its {_seconds:g} s of processor time")


def _describe_module(module: Module) -> Dict[str, Any]:
    return {
        "namespace": module.repository.namespace,
        "path": module.path,
        "is_recipe": bool(module.package),
        "stamp": module.stamp,
    }
