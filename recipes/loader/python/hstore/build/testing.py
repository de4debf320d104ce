"""Helpers for the tests that recipes carry."""

import contextlib
import os
import re
from typing import Iterable, Iterator, List

from hstore.build.package import ConcretePackage
from hstore.tools import tty
from hstore.tools.errors import SkipTest
from hstore.tools.executable import Executable
from hstore.tools.filesystem import install, install_tree, mkdirp, working_dir
from hstore.tools.language import Paths, StrPath, as_strings
from hstore.tools.prefix import Prefix


def install_test_root(pkg: ConcretePackage) -> Prefix:
    """Where a package keeps the sources of its stand-alone tests."""
    return Prefix(pkg.metadata_dir).test


def cache_extra_test_sources(pkg: ConcretePackage, srcs: Paths) -> None:
    """Installs files and directories, given relative to the source, for the stand-alone tests."""
    for relative in as_strings(srcs):
        if os.path.isabs(relative):
            raise ValueError(f"the test source {relative} must be relative to the source tree")
        source = os.path.join(pkg.stage.source_path, relative)
        target = os.path.join(install_test_root(pkg), relative)
        mkdirp(os.path.dirname(target))
        (install_tree if os.path.isdir(source) else install)(source, target)


@contextlib.contextmanager
def test_part(
    pkg: ConcretePackage, test_name: str, purpose: str, work_dir: str = ".", verbose: bool = False
) -> Iterator[None]:
    """One named step of a test, which may skip itself. Its failure ends only a build."""
    if pkg.test_suite and pkg.test_suite.results is not None:
        with pkg.test_suite.part(test_name), working_dir(work_dir, create=True):
            tty.msg(f"{test_name}: {purpose}")
            yield
        return
    tty.msg(f"{test_name}: {purpose}")
    pkg._has_tested = True
    try:
        with working_dir(work_dir, create=True):
            yield
    except SkipTest as reason:
        tty.msg(f"{test_name}: skipped: {reason}")


def check_outputs(expected: Paths, actual: str) -> None:
    """Fails unless each expected pattern occurs in the output."""
    missing = [pattern for pattern in as_strings(expected) if not re.search(pattern, actual)]
    if missing:
        raise RuntimeError(f"expected {missing} in the output {actual[:80]!r}\n{actual}")


def get_escaped_text_output(filename: StrPath) -> List[str]:
    """A file's lines, as patterns for `check_outputs`."""
    with open(filename, encoding="utf-8") as file:
        return [re.escape(line) for line in file.read().split("\n")]


def compare_output(current_output: str, blessed_output: str) -> None:
    if current_output != blessed_output:
        raise RuntimeError(f"expected the output:\n{blessed_output}\nbut got:\n{current_output}")


def compare_output_file(current_output: str, blessed_output_file: StrPath) -> None:
    with open(blessed_output_file, encoding="utf-8") as file:
        compare_output(current_output, file.read())


def compile_c_and_execute(
    source_file: StrPath, include_flags: Iterable[str], link_flags: Iterable[str]
) -> str:
    """Builds a C program in the working directory, runs it, and returns what it prints."""
    Executable("cc")(*include_flags, source_file, "-o", "check", *link_flags)
    return Executable("./check")(output=str)


def make_package_test_rpath(pkg: ConcretePackage, test_dir: StrPath) -> None:
    """Only Windows needs help to find a test's libraries."""
