"""What is worked out from a project's rows at some cost, kept in its cache for the next command."""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from nextlabel.features.archive import NotArchivable, load_object, save_object
from nextlabel.features.cache import digest, drop_outdated

Kept = TypeVar("Kept")
LIBRARIES = ("numpy", "scipy", "sklearn")


@cache
def code_version() -> str:
    """It differs once nextlabel's source, or a library that models are made of, has changed."""
    own = Path(__file__).parent.parent
    paths = [
        Path(folder, name)
        for folder, _, names in os.walk(own)
        for name in names
        if name.endswith(".py")
    ]
    paths += [Path(str(spec.origin)) for spec in map(find_spec, LIBRARIES) if spec]
    return digest(sorted((found.st_size, found.st_mtime_ns) for found in map(os.stat, paths)))


class Shelf(dict[str, Any]):
    """One thing of each name, under that name and the digest of its `basis`.

    A thing may hold others that are on the shelf, which its file then only names. Without a
    `folder`, things last as long as the shelf.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def __missing__(self, key: str) -> Any:
        if (found := self._read(key, {})) is None:
            raise KeyError(key)
        return self.setdefault(key, found)

    def kept(self, name: str, basis: object, make: Callable[[], Kept]) -> Kept:
        """`basis` is whatever it depends on besides the rows, and must have a full `repr`."""
        with suppress(KeyError):
            return self[key := f"{name}-{digest(basis)}"]
        for outdated in [other for other in self if other.partition("-")[0] == name]:
            del self[outdated]
        self.put(name, basis, made := make())
        return self.setdefault(key, made)

    def find(self, name: str, basis: object, shared: Mapping[str, Any]) -> Any:
        """What was `put`, or None."""
        return self._read(f"{name}-{digest(basis)}", shared)

    def put(self, name: str, basis: object, value: Any, shared: Mapping[str, Any] = {}) -> None:
        """Only in the folder, and only if it is made of nextlabel's own parts."""
        if self.folder is not None and value is not None:
            drop_outdated(self.folder)
            drop_outdated(path := self.folder / f"{name}-{digest(basis)}")
            with suppress(NotArchivable):
                save_object(path, value, {**self, **shared})

    def _read(self, key: str, shared: Mapping[str, Any]) -> Any:
        return self.folder and load_object(self.folder / key, ChainMap({**shared}, self))
