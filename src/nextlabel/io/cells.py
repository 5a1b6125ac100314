"""Columns that keep each cell as its user wrote it, and their plain-text view."""

import ast
import datetime as dt
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from nextlabel.errors import NextlabelError, choices, quoted
from nextlabel.io.limits import parse_json

MIXED = pl.Struct({"nl_json": pl.String})
"""The type of a column whose cells differ in type: each is kept as JSON."""
PYTHONS_OBJECTS = re.compile(r"\[?\{'")
"""How pandas writes a dict, or a list of them, to a CSV file."""

_PLAIN: dict[type, Any] = {
    str: pl.String,
    bool: pl.Boolean,
    int: pl.Int64,
    float: pl.Float64,
    bytes: pl.Binary,
    dt.date: pl.Date,
    dt.time: pl.Time,
    dt.datetime: None,  # Polars works out the time zone
}


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_for_json)


def _for_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def from_json(cell: Any) -> Any:
    """The object or list that a text spells, as in a CSV file. Any other cell is as it is."""
    if isinstance(cell, str) and cell[:20].lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return parse_json(cell)
        if PYTHONS_OBJECTS.match(cell):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                # NumPy parts the items of an array with a line break, and no comma.
                return parse_json(json.dumps(ast.literal_eval(cell.replace("}\n {", "}, {"))))
    return cell


def column_of(name: str, cells: Sequence[Any]) -> pl.Series:
    """A typed column where the cells agree on a type, else a mixed one."""
    kinds = set(map(type, cells)) - {type(None)}
    largest = max(abs(cell) for cell in cells if type(cell) is int) if int in kinds else 0
    if kinds == {int, float} and largest < 2**53:
        return pl.Series(name, cells, pl.Float64, strict=False)
    if kinds == {dt.date, dt.datetime}:  # a spreadsheet's midnight arrives as a date
        timed = [dt.datetime.combine(c, dt.time()) if type(c) is dt.date else c for c in cells]
        return pl.Series(name, timed)
    if len(kinds) <= 1 and kinds <= _PLAIN.keys() and largest < 2**63:
        return pl.Series(name, cells, _PLAIN[kinds.pop()] if kinds else pl.String)
    if kinds == {list}:
        inner = {type(item) for cell in cells if cell for item in cell}
        if inner == {float} or (inner == {int, float} and _are_embeddings(cells)):
            return pl.Series(name, cells, pl.List(pl.Float64), strict=False)
    texts = pl.Series("nl_json", [None if cell is None else to_json(cell) for cell in cells])
    return texts.cast(pl.String).to_frame().to_struct(name)


def _are_embeddings(lists: Sequence[Any]) -> bool:
    """Many writers of JSON spell 0.0 as 0. In other lists, a whole number must stay one."""
    items = (item for cell in lists if cell for item in cell)
    are_small = all(abs(item) <= 1 for item in items if type(item) is int)
    return are_small and len({len(cell) for cell in lists if cell is not None}) == 1


def cells_of(column: pl.Series) -> list[Any]:
    if column.dtype != MIXED:
        return column.to_list()
    return [None if text is None else json.loads(text) for text in column.struct.field("nl_json")]


def as_text(column: pl.Series) -> pl.Series:
    """Each cell as a CSV file would spell it."""
    kind = column.dtype
    if kind.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if kind == pl.Datetime:
        return column.cast(pl.String).str.replace(r"\.0+($|\+|-)", "$1")
    if kind == pl.Binary:
        return column.bin.encode("base64")
    if kind == pl.Duration:
        return column.dt.to_string("iso")
    if kind.is_nested() or kind == pl.Object:
        texts = [c if c is None or isinstance(c, str) else to_json(c) for c in cells_of(column)]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)


def evenly_spaced(column: pl.Series, most: int) -> pl.Series:
    return column.gather_every(len(column) // most + 1)


def is_finer_than(column: pl.Series, *, nanoseconds: int) -> bool:
    """Whether it holds times that a clock with such a tick would round."""
    is_time = column.dtype in (pl.Datetime, pl.Time)
    return is_time and bool((column.dt.nanosecond() % nanoseconds).sum())


def holds_vectors(column: pl.Series) -> bool:
    kind = column.dtype
    return isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric()


def join_frames(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end, with no cell changed to suit another frame's type."""
    if len(frames) == 1:
        return frames[0]
    columns = []
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        parts = [one.get_column(name, default=pl.Series(name, [None] * len(one))) for one in frames]
        kind, *others = {part.dtype for part in parts if part.count()} or {parts[0].dtype}
        if others:
            columns.append(column_of(name, [cell for part in parts for cell in cells_of(part)]))
        else:
            empty = pl.Series(name, dtype=kind)
            columns.append(pl.concat(p if p.dtype == kind else empty.clear(len(p)) for p in parts))
    return pl.DataFrame(columns)


def plain_name(name: str) -> str:
    """Polars takes ^...$ for a pattern, and makes up a name for a column without one."""
    return f"{name} " if not name or (name[0], name[-1]) == ("^", "$") else name


def name_key(name: Any) -> str:
    """A column's name without regard to case, spaces, hyphens or underscores."""
    return "_".join(str(name).casefold().replace("-", " ").replace("_", " ").split())


def match_column(wanted: str, names: Iterable[str]) -> str | None:
    names = list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if name_key(name) == name_key(wanted)]
    return alike[0] if len(alike) == 1 else None


def find_column(wanted: str, names: Iterable[str]) -> str:
    names = list(names)
    if (found := match_column(wanted, names)) is None:
        raise NextlabelError(f"There is no column {quoted(wanted)}. {choices(wanted, names)}")
    return found
