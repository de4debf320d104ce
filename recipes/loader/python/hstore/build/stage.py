"""The directory in which a package is built."""

from typing import Any, Optional, Sequence, Union


class Stage:
    """`self.stage` in a recipe. `stage[0]` is the package's own; the rest are its resources'."""

    def __init__(
        self,
        path: str,
        source_path: str,
        archive_file: Optional[str] = None,
        resources: Sequence["Stage"] = (),
        name: str = "",
    ) -> None:
        self.path = path
        self.source_path = source_path
        self.archive_file = archive_file
        self.name = name
        self._resources = resources

    @property
    def resource(self) -> "Stage":
        """Recipes tell resources apart by `stage.resource.name`."""
        return self

    def __getitem__(self, index: Union[int, slice]) -> Any:
        return [self, *self._resources][index]
