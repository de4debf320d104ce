"""Wraps the file helpers and searches of `spack.package`, whichever one is loaded.

The real helper still runs, on invented files, so that it can refuse its arguments.
"""

import contextlib
import functools
import glob
import os
from typing import Any, Callable, Dict, List

from missing import example, provide
from recorder import Recorder

#: Each helper, with what its leading arguments must be. A last `...` repeats the one before.
_NEEDS = {
    "change_sed_delimiter": ["", "", "file", "..."],
    "copy": ["file", "parent"],
    "copy_tree": ["folder"],
    "filter_file": ["", "", "file", "..."],
    "filter_shebang": ["file"],
    "force_remove": [],
    "force_symlink": ["", "parent"],
    "has_shebang": ["file"],
    "install": ["file", "parent"],
    "install_tree": ["folder"],
    "mkdirp": ["parent", "..."],
    "move": ["file", "parent"],
    "remove_directory_contents": [],
    "remove_linked_tree": [],
    "rename": ["file", "parent"],
    "rmtree": ["folder"],
    "set_executable": ["file"],
    "set_install_permissions": ["file"],
    "symlink": ["", "parent"],
    "touch": ["parent"],
}


def install(api: Any, recorder: Recorder) -> None:
    """Must come before any recipe is imported."""
    wrappers = {name: _editing(recorder, name, getattr(api, name)) for name in _NEEDS}
    wrappers.update(_searches(api, recorder))

    class FileFilter(api.FileFilter):  # type: ignore
        def filter(self, regex: Any, repl: Any, **options: Any) -> None:
            wrappers["filter_file"](regex, repl, *self.filenames, **options)

    enter = api.working_dir

    def working_dir(dirname: Any, **options: Any) -> Any:
        provide("folder", dirname)
        return enter(dirname, **options)

    keep_sources = api.cache_extra_test_sources

    def cache_extra_test_sources(pkg: Any, srcs: Any) -> None:
        recorder.note("edit", words=["cache_extra_test_sources", *_list(srcs)], cwd=os.getcwd())
        for source in _list(srcs):
            provide("file", os.path.join(pkg.stage.source_path, source))
        keep_sources(pkg, srcs)

    def from_sourcing_file(script: Any, *arguments: Any, **_options: Any) -> Any:
        recorder.note("edit", words=["source", *map(str, [script, *arguments])], cwd=os.getcwd())
        return api.EnvironmentModifications()

    api.EnvironmentModifications.from_sourcing_file = staticmethod(from_sourcing_file)
    # No compiler runs, so none has told where it finds its libraries.
    api.CompilerPropertyDetector.compiler_verbose_output = lambda _detector: ""
    others = (FileFilter, working_dir, cache_extra_test_sources)
    vars(api).update(wrappers, **{other.__name__: other for other in others})


def _editing(recorder: Recorder, name: str, helper: Any) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        if not recorder.active:
            return helper(*arguments, **options)
        words = [*map(_text, arguments), *(f"{k}={_text(v)}" for k, v in sorted(options.items()))]
        recorder.note("edit", words=[name, *words], cwd=os.getcwd())
        needs = _NEEDS[name]
        if needs[-1:] == ["..."]:
            needs = needs[:-1] + needs[-2:-1] * len(arguments)
        for need, path in zip(needs, arguments):
            if need == "parent" or (need and not glob.glob(str(path))):
                provide(need, example(path))
        if name in ("copy", "install") and len(arguments) > 1:
            _prepare_destination(*map(str, arguments[:2]))
        with contextlib.suppress(OSError):
            return helper(*arguments, **options)
        return None

    return call


def _prepare_destination(source: str, destination: str) -> None:
    """`make install` would have made the folder that the recipe goes on to copy into."""
    usual = os.path.basename(destination) in ("", "bin", "lib", "lib64", "include", "share")
    if usual or glob.has_magic(source):
        provide("folder", destination)


def _text(value: Any) -> str:
    return "<function>" if callable(value) else str(value)


def _searches(api: Any, recorder: Recorder) -> Dict[str, Callable[..., Any]]:
    """Searches that find something. They create nothing, so their order does not matter."""

    def find(root: Any, files: Any, *_rest: Any, **_options: Any) -> List[str]:
        return [os.path.abspath(f"{_list(root)[0]}/{example(file)}") for file in _list(files)]

    def find_first(root: Any, files: Any, *_rest: Any, **_options: Any) -> str:
        return find(root, files)[0]

    def find_libraries(libraries: Any, root: Any, shared: bool = True, *_r: Any, **_o: Any) -> Any:
        names = [f"{name}.{'so' if shared else 'a'}" for name in _list(libraries)]
        return api.LibraryList(find(_below(root, "lib"), names))

    def find_system_libraries(libraries: Any, shared: bool = True) -> Any:
        return find_libraries(libraries, "/usr", shared)

    def find_headers(headers: Any, root: Any, *_rest: Any, **_options: Any) -> Any:
        return api.HeaderList(find(_below(root, "include"), [f"{h}.h" for h in _list(headers)]))

    def find_all_headers(root: Any) -> Any:
        return find_headers("*", root)

    def fall_back(invent: Any) -> Callable[..., Any]:
        search = getattr(api, invent.__name__)

        @functools.wraps(search)
        def call(*arguments: Any, **options: Any) -> Any:
            if not recorder.active:
                return search(*arguments, **options)
            # What the host has would only make the record differ from one machine to the next.
            found = invent is not find_system_libraries and search(*arguments, **options)
            return found or invent(*arguments, **options)

        return call

    real_which = api.which_string

    def which_string(*names: Any, path: Any = None, required: bool = False) -> Any:
        if not recorder.active:
            return real_which(*names, path=path, required=required)
        found = real_which(*names, path=path)
        if found and found.startswith(recorder.scratch.root):
            return found
        name = str(names[0])
        if "/" in name or path:
            return os.path.abspath(os.path.join(_list(path or ".")[0].split(":")[0], name))
        recorder.note("search", words=list(map(str, names)), required=required)
        return f"/on-path/{name}"

    def which(*names: Any, **options: Any) -> Any:
        found = which_string(*names, **options)
        return found and api.Executable(found)

    inventions = (find, find_first, find_libraries, find_system_libraries, find_headers)
    searches = {one.__name__: fall_back(one) for one in (*inventions, find_all_headers)}
    return {**searches, "which": which, "which_string": which_string}


def _list(value: Any) -> List[str]:
    return [str(value)] if isinstance(value, (str, os.PathLike)) else list(map(str, value))


def _below(root: Any, folder: str) -> str:
    top = _list(root)[0]
    return f"{top}/{folder}" if os.path.isdir(f"{top}/{folder}") else top
