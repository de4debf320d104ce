"""Stand-alone tests: the `test_*` methods of a recipe, run against an installed package."""

import contextlib
import os
import sys
import time
from typing import Any, Dict, Iterator, List, Optional

from hstore.channel import describe_exception
from hstore.recipe.conditions import MultiMethod
from hstore.tools import Prefix, install_tree, mkdirp, tty, working_dir
from hstore.tools.errors import SkipTest
from hstore.tools.executable import naming_missing_programs


class Suite:
    """`self.test_suite` in a recipe."""

    def __init__(self, package: Any, is_recording: bool) -> None:
        self._package = package
        self.stage = Prefix(os.path.join(package.stage.path, "tests"))
        #: What became of each part. It is None in a build, which ends at the first failure.
        self.results: Optional[List[Dict[str, Any]]] = [] if is_recording else None
        #: The method that is running.
        self.method = ""

    def test_dir_for_spec(self, spec: object) -> Prefix:
        mkdirp(self.stage.work)
        return self.stage.work

    @property
    def current_test_cache_dir(self) -> Prefix:
        """A writable copy of what `cache_extra_test_sources` installed."""
        return self._copy(os.path.join(self._package.metadata_dir, "test"), "cache")

    @property
    def current_test_data_dir(self) -> Prefix:
        """A writable copy of the folder `test` beside the recipe."""
        return self._copy(os.path.join(self._package.package_dir, "test"), "data")

    def _copy(self, source: str, name: str) -> Prefix:
        copy = self.stage.join(name)
        if not os.path.exists(copy):
            mkdirp(copy)
            if os.path.isdir(source):
                install_tree(source, copy)
        return copy

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Records the outcome of a step. One that only holds other steps has none of its own."""
        assert self.results is not None
        started, offset, earlier = time.monotonic(), _logged(), len(self.results)
        status, message = "passed", ""
        try:
            with naming_missing_programs():
                yield
        except SkipTest as reason:
            status, message = "skipped", str(reason)
        except (Exception, SystemExit) as error:
            import traceback

            traceback.print_exc()
            raised = describe_exception(error)
            status, message = "failed", ": ".join(filter(None, [raised["kind"], raised["message"]]))
        if status == "passed" and len(self.results) > earlier:
            return
        tty.msg(f"{name}: {status}")
        self.results.append(
            {
                "name": name if name.startswith(self.method) else f"{self.method}::{name}",
                "status": status,
                "message": message,
                "seconds": time.monotonic() - started,
                "log": {"start": offset, "end": _logged()},
            }
        )


def run(package: Any) -> List[Dict[str, Any]]:
    """Calls each test method, whatever became of the others."""
    suite = package.test_suite = Suite(package, is_recording=True)
    # Recipes look for what they have just compiled with `which`.
    os.environ["PATH"] = os.pathsep.join([".", os.environ["PATH"]])
    for name in _test_methods(package):
        suite.method = name
        variables = dict(os.environ)
        with suite.part(name), working_dir(suite.test_dir_for_spec(package.spec)):
            tty.msg(name)
            getattr(package, name)()
        os.environ.clear()
        os.environ.update(variables)
    return suite.results or []


def _test_methods(package: Any) -> List[str]:
    import inspect

    def is_test(name: str) -> bool:
        member = inspect.getattr_static(type(package), name)
        if isinstance(member, MultiMethod):
            member = member.select(package)
        return inspect.isfunction(member) and not _is_empty(member)

    return [name for name in dir(type(package)) if name.startswith("test_") and is_test(name)]


def _is_empty(function: Any) -> bool:
    """Recipes switch an inherited test off by overriding it with `pass`."""
    code = function.__code__
    return not code.co_names and not code.co_freevars and len(code.co_code) <= 6


def _logged() -> int:
    """How long the log is."""
    sys.stdout.flush()
    sys.stderr.flush()
    return os.fstat(2).st_size
