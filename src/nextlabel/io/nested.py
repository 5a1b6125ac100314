"""The fields of a frame's nested columns, as columns of their own."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import Any

import polars as pl

from nextlabel.io.cells import (
    MIXED,
    as_text,
    cells_of,
    column_of,
    from_json,
    holds_vectors,
    match_column,
    to_json,
)
from nextlabel.io.chats import transcript, turns_of
from nextlabel.io.paths import ABSENT, splits, value_at, without

MOST_KEYS, MOST_UNSHARED = 50, 4
"""An object with more keys than the first, and the second times as many as it has in one row, is
a mapping such as of words to counts. Its keys are no fields."""


def may_nest(column: pl.Series) -> bool:
    """Whether any cell is an object or a list, or is the JSON for one."""
    if column.dtype == pl.String:
        return bool(column.str.contains(r'^\s*(\{\s*["\x27]|\[\s*[\[{"])').any())
    return column.dtype.is_nested()


def starts_of(path: str, names: Sequence[str]) -> list[tuple[str, str | None]]:
    """The columns in which a path may start, each with the rest. One of that very name wins."""
    found = [(match_column(key, names), rest) for key, rest in splits(path)]
    return [(name, rest) for name, rest in found[: 1 if found[0][0] else None] if name is not None]


def fields_of(frame: pl.DataFrame, paths: Iterable[str]) -> dict[str, pl.Series]:
    """Those that start in one of its columns. Where a row lacks the field, it has a blank."""

    @cache
    def values(name: str) -> list[Any]:
        return list(map(from_json, cells_of(frame[name])))

    def field(name: str, rest: str | None) -> pl.Series:
        column, left = _within_structs(frame[name], rest)
        if left is None:
            return column
        found = (value_at(value, rest) for value in values(name))
        return _with_blanks(column_of("", [None if cell is ABSENT else cell for cell in found]))

    columns, found = frame.columns, {}
    known = set(columns)
    for path in paths:
        if path in known:
            found[path] = _with_blanks(frame.get_column(path))
        elif starts := starts_of(path, columns):
            each = (field(*start) for start in starts)
            found[path] = max(each, key=pl.Series.count).alias(path)
    return found


def _with_blanks(column: pl.Series) -> pl.Series:
    """A mixed column keeps a blank as a struct that holds a null, which Polars does not count."""
    if column.dtype != MIXED:
        return column
    return column.zip_with(column.struct.field("nl_json").is_not_null(), column.clear(len(column)))


def _within_structs(column: pl.Series, path: str | None) -> tuple[pl.Series, str | None]:
    """As far as Polars can go by itself, which is quick and keeps each field's type."""
    while path is not None and _is_struct(column):
        own = {field.name: field for field in column.struct.unnest()}
        if not (found := next((pair for pair in splits(path) if pair[0] in own), None)):
            break
        column, path = own[found[0]], found[1]
    return column, path


def _is_struct(column: pl.Series) -> bool:
    return column.dtype == pl.Struct and column.dtype != MIXED


def has_field(frame: pl.DataFrame, path: str) -> bool:
    """Whether any row has it, if only as a null."""
    for name, rest in starts_of(path, frame.columns):
        column, left = _within_structs(frame[name], rest)
        if left is None:
            return True
        values = cells_of(column) if may_nest(column) else ()
        if any(value_at(value, left) not in (ABSENT, []) for value in values):
            return True
    return False


def with_fields(frame: Any, paths: Iterable[str]) -> Any:
    """A frame in which `get_column` finds these too. Rows on disk do that by themselves."""
    if not isinstance(frame, pl.DataFrame):
        return frame
    new = [path for path in paths if path not in frame.columns]
    return frame.hstack(list(fields_of(frame, new).values()))


def leaves(column: pl.Series, whole: Collection[str] = ()) -> Iterator[str]:
    """The paths of its fields, or its own name if it holds anything but objects, or is `whole`."""
    if column.name in whole or not may_nest(column):
        yield column.name
    elif _is_struct(column):
        for field in column.struct.unnest():
            yield from leaves(field.alias(f"{column.name}.{field.name}"), whole)
    elif column.dtype == pl.String or column.dtype == MIXED:
        is_object = as_text(column).str.contains(r"^\s*(\{|$)").all()
        values = list(map(from_json, cells_of(column))) if is_object else []
        yield from _leaves(column.name, values, whole)
    else:
        yield column.name


def _leaves(path: str, values: list[Any], whole: Collection[str]) -> Iterator[str]:
    values = [value for value in values if value is not None and value != ""]
    are_objects = path not in whole and all(isinstance(value, dict) for value in values)
    keys = dict.fromkeys(key for value in values for key in value) if are_objects else {}
    if not keys or len(keys) > max(MOST_KEYS, MOST_UNSHARED * max(map(len, values))):
        yield path
        return
    for key in keys:
        yield from _leaves(f"{path}.{key}", [value.get(key) for value in values], whole)


def paths_within(name: str, paths: Iterable[str]) -> list[str]:
    """
    >>> paths_within("meta", ["meta", "meta.tags.0", "metal.kind"])
    ['tags.0']
    """
    return [path.removeprefix(f"{name}.") for path in paths if path.startswith(f"{name}.")]


def pruned(column: pl.Series, paths: Sequence[str]) -> pl.Series:
    """Without the fields at some paths within it."""
    if not paths or not may_nest(column) or holds_vectors(column):
        return column
    cells = [reduce(without, paths, cell) for cell in cells_of(column)]
    return _with_blanks(column_of(column.name, cells))


def as_read(column: pl.Series) -> pl.Series:
    """For a person: with any chats as transcripts."""
    if not may_nest(column) or holds_vectors(column):
        return column
    chats = list(map(turns_of, cells_of(column)))
    if not any(chats):
        return column
    texts = (transcript(c) if c else text for c, text in zip(chats, as_text(column), strict=True))
    return pl.Series(column.name, list(texts), pl.String)


def as_native(column: pl.Series) -> pl.Series:
    """A mixed column as Polars' own lists and structs, if they hold it exactly, and else as text."""
    if column.dtype != MIXED:
        return column
    cells = cells_of(column)
    with suppress(pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
        spelt = to_json(cells)
        if "{}" not in spelt and all(isinstance(cell, list | dict | None) for cell in cells):
            native = pl.Series(column.name, cells)
            if "Object" not in str(native.dtype) and to_json(native.to_list()) == spelt:
                return native
    return as_text(column)
