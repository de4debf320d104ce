"""Lists of headers and libraries that know the compiler flags for themselves."""

import os
import re
from typing import Any, Iterable, List, Optional, Sequence, Union

from hstore.tools.language import Paths, as_strings, dedupe

library_extensions = ["so", "a", "dylib", "tbd", "dll", "lib"]


class FileList(Sequence[str]):
    """Paths in order, each once."""

    def __init__(self, files: Paths) -> None:
        self.files: List[str] = list(dedupe(as_strings(files)))

    @property
    def directories(self) -> List[str]:
        return list(dedupe(filter(None, map(os.path.dirname, self.files))))

    @property
    def basenames(self) -> List[str]:
        return list(dedupe(map(os.path.basename, self.files)))

    def joined(self, separator: str = " ") -> str:
        return separator.join(self.files)

    def __getitem__(self, index: Union[int, slice]) -> Any:
        return type(self)(self.files[index]) if isinstance(index, slice) else self.files[index]

    def __len__(self) -> int:
        return len(self.files)

    def __add__(self, other: Iterable[str]) -> Any:
        return type(self)([*self.files, *as_strings(other)])

    def __radd__(self, other: Iterable[str]) -> Any:
        return self + other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileList) and self.files == other.files

    def __str__(self) -> str:
        return self.joined()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.files!r})"


class HeaderList(FileList):
    """Header files, and the macros to define when using them."""

    def __init__(self, files: Paths) -> None:
        super().__init__(files)
        self._macros: List[str] = []
        self._directories: Optional[List[str]] = None

    @property
    def directories(self) -> List[str]:
        """What to give `-I`: for `include/sys/x.h` that is `include`. Recipes may assign it."""
        if self._directories is not None:
            return self._directories
        return list(dedupe(re.sub(r"(.*\binclude\b).*", r"\1", d) for d in super().directories))

    @directories.setter
    def directories(self, value: Paths) -> None:
        self._directories = [os.path.normpath(path) for path in as_strings(value)]

    @property
    def headers(self) -> List[str]:
        return self.files

    @property
    def names(self) -> List[str]:
        return list(dedupe(re.sub(r"\.(cuh|hpp|hh|h)\b.*", "", name) for name in self.basenames))

    @property
    def include_flags(self) -> str:
        return " ".join(f"-I{directory}" for directory in self.directories)

    @property
    def macro_definitions(self) -> str:
        return " ".join(self._macros)

    @property
    def cpp_flags(self) -> str:
        return f"{self.include_flags} {self.macro_definitions}".strip()

    def add_macro(self, macro: str) -> None:
        self._macros.append(macro)


class LibraryList(FileList):
    """Shared or static libraries."""

    @property
    def libraries(self) -> List[str]:
        return self.files

    @property
    def names(self) -> List[str]:
        """What to give `-l`: for `libz.so.1` that is `z`."""
        affixes = r"^lib|\.({})(\.\d+)*$".format("|".join(library_extensions))
        return list(dedupe(re.sub(affixes, "", name) for name in self.basenames))

    @property
    def search_flags(self) -> str:
        return " ".join(f"-L{directory}" for directory in self.directories)

    @property
    def link_flags(self) -> str:
        return " ".join(f"-l{name}" for name in self.names)

    @property
    def ld_flags(self) -> str:
        return f"{self.search_flags} {self.link_flags}"
