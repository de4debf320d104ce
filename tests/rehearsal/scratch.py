"""The one folder that a rehearsal writes to, and the records that it keeps there."""

import gzip
import json
import os
from typing import Any, Dict, List, Optional

Record = Dict[str, Any]


class Scratch:
    """Records are of three kinds: `cases` (solved graphs), `hstore` and `spack` (what each did)."""

    def __init__(self, root: str) -> None:
        self.root = root
        #: Memory that a rehearsal has to itself.
        self.work = f"{root}/work"
        #: Stands for `/build`.
        self.build = f"{self.work}/build"
        self.stage = f"{self.build}/stage"
        self.source = f"{self.stage}/spack-src"
        #: The prefix of the package that is being built.
        self.prefix = f"{self.work}/prefix"
        #: The prefixes of its dependencies.
        self.store = f"{root}/store"

    def load(self, kind: str, name: str) -> Optional[Record]:
        try:
            with open(self._path(kind, name), "rb") as file:
                return json.loads(gzip.decompress(file.read()))
        except FileNotFoundError:
            return None

    def save(self, kind: str, name: str, record: Record) -> None:
        path = self._path(kind, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path + ".new", "wb") as file:
            file.write(gzip.compress(json.dumps(record).encode(), 1))
        os.replace(path + ".new", path)

    def has(self, kind: str, name: str) -> bool:
        return os.path.exists(self._path(kind, name))

    def drop(self, kind: str, name: str) -> None:
        if self.has(kind, name):
            os.remove(self._path(kind, name))

    def names(self, kind: str) -> List[str]:
        folder, suffix = f"{self.root}/{kind}", ".json.gz"
        files = os.listdir(folder) if os.path.isdir(folder) else []
        return sorted(file[: -len(suffix)] for file in files if file.endswith(suffix))

    def shorten(self, text: str) -> str:
        """Makes a record the same in any scratch folder."""
        for path, short in ((self.work, ""), (self.root, "")):
            text = text.replace(path, short)
        return text

    def _path(self, kind: str, name: str) -> str:
        return f"{self.root}/{kind}/{name}.json.gz"
