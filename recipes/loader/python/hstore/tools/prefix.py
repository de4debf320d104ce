"""Paths that are spelt as attributes."""

import os


class Prefix(str):
    """A path on which any unknown attribute appends a part: `prefix.share.man`."""

    def __getattr__(self, name: str) -> "Prefix":
        # copy, pickle and os.fspath probe for special methods, and must not be handed a path.
        if name.startswith("__"):
            raise AttributeError(name)
        return self.join(name)

    def join(self, part: object) -> "Prefix":
        """Appends a part that is no Python name, such as `libz.a`."""
        return Prefix(os.path.join(self, str(part)))
