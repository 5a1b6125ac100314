"""A table as read from a file, and the choices that reading it can take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nextlabel.io.layout import Layout


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of a file. Whatever is None is worked out from it."""

    header_row: int | None = None
    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    query: str | None = None
    url: str | None = field(default=None, repr=False)
    """Of a database server. It may hold a password, so it is never stored or shown."""
    key_column: str | None = None
    """A column known to be there, which marks the header and the worksheet."""


@dataclass
class Table:
    frame: Any
    """A Polars frame; from `read_large`, perhaps rows that are still on disk."""
    lines: Sequence[int]
    """Where each row starts in the file, from 1, for messages."""
    remarks: list[str] = field(default_factory=list)
    """What was chosen and passed over."""
    layout: Layout = field(default_factory=Layout)
    null_keys: Sequence[str] | None = None
    """Of JSON records, the keys that have a null. Any other blank is a key that its record lacks."""

    def place(self, row: int) -> str:
        return f"Line {self.lines[row]}"
