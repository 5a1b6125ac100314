"""Read JSON: a row on each line, or one document that holds the rows."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import column_of, plain_name
from nextlabel.io.chats import ASSISTANT, USER, turns_of
from nextlabel.io.limits import MOST_DEPTH, check_shape, parse_json
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import blank_lines, decode, numbered_lines, suffix_of
from nextlabel.notes import note

KEY = "key"
"""The column for the rows' names, where a document is an object of rows."""


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    text, encoding = decode(path, options.encoding)
    lines = dict(numbered_lines(text))
    if _is_one_document(lines, path):
        rows, where = _rows_in(_parse(text, 1))
        values = dict(enumerate(rows, 1))
        if where:
            note(f"Taking the rows of {path.name} from its list {quoted(where)}.")
    else:
        values = {at: _parse(line, at) for at, line in lines.items()}
    records = [_record(value, at) for at, value in values.items()]
    names = dict.fromkeys(name for record in records for name in record)
    check_shape(len(records), len(names), sum(map(len, records)))
    try:
        frame = pl.DataFrame(
            {plain_name(name): column_of("", [one.get(name) for one in records]) for name in names}
        )
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise NextlabelError(f"it holds half a character, {half}. Fix or remove it.") from None
    blanks = max(values, default=0) - len(values)
    nulls = {plain_name(name) for one in records for name, cell in one.items() if cell is None}
    return Table(frame, list(values), [encoding, *blank_lines(blanks)], null_keys=sorted(nulls))


def _is_one_document(lines: dict[int, str], path: Path) -> bool:
    first = next(iter(lines.values()), "").strip()
    if len(lines) == 1:
        return first.startswith("[") or suffix_of(path) == ".json"
    with suppress(ValueError, RecursionError):
        parse_json(first)
        return False
    second = [*lines.values()][1] if lines else ""
    # After a broken line of JSON Lines comes an object that is not indented.
    return first.startswith("[") or (first.startswith("{") and not second.startswith("{"))


def _rows_in(document: Any) -> tuple[list[Any], str]:
    """The rows, and the path of their list if they were taken from among other things."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else [document], ""
    if rows := _from_columns(document) or _from_named_rows(document):
        return rows, ""
    lists = sorted(_lists_of_objects(document, ""), key=lambda found: -len(found[0]))
    if len(lists) > 1 and lists[0][0][0].keys() == lists[1][0][0].keys():
        raise NextlabelError(
            f"its rows could be those in {quoted(lists[0][1])} or in {quoted(lists[1][1])}. "
            "Save the list that you want as a file of its own."
        )
    return lists[0] if lists else ([document], "")


def _from_columns(document: dict[str, Any]) -> list[Any]:
    """From a list for each column, or as pandas writes them, an object by row number."""
    columns = list(document.values())
    numbers = list(columns[0]) if isinstance(columns[0], dict) else []
    are_alike = all(isinstance(column, dict) and list(column) == numbers for column in columns)
    if are_alike and all(map(str.isdigit, numbers)):
        columns = [list(column.values()) for column in columns]
    if not all(isinstance(column, list) for column in columns) or len({*map(len, columns)}) > 1:
        return []
    if all(isinstance(cell, dict) for column in columns for cell in column):
        return []
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _from_named_rows(document: dict[str, Any]) -> list[Any]:
    rows = list(document.values())
    if len(rows) < 2 or not all(isinstance(row, dict) and KEY not in row for row in rows):
        return []
    are_alike = set.intersection(*map(set, rows))
    return [{KEY: key, **row} for key, row in document.items()] if are_alike else []


def _lists_of_objects(value: Any, path: str) -> Iterator[tuple[list[Any], str]]:
    """But for a chat, whose messages are one row's."""
    for key, part in value.items() if isinstance(value, dict) else ():
        yield from _lists_of_objects(part, f"{path}.{key}" if path else key)
    is_one = isinstance(value, list) and value and all(isinstance(one, dict) for one in value)
    if is_one and not {USER, ASSISTANT} <= {turn.role for turn in turns_of(value) or ()}:
        yield value, path


def _parse(text: str, first_line: int) -> Any:
    try:
        return parse_json(text)
    except RecursionError:
        raise NextlabelError(f"line {first_line} nests more than {MOST_DEPTH} deep.") from None
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise NextlabelError(
            f"line {line} is not JSON ({getattr(error, 'msg', error)}). Put one object on each line."
        ) from None


def _record(value: Any, line: int) -> dict[str, Any]:
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, list) and turns_of(value):
        return {"messages": value}
    if not isinstance(value, dict):
        raise NextlabelError(f'line {line} is not an object such as {{"text": "..."}}.')
    return value
