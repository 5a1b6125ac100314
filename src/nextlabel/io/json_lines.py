"""Read JSON Lines: an object, or a text, on each line."""

from pathlib import Path
from typing import Any

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io.cells import column_of, plain_name
from nextlabel.io.limits import MOST_DEPTH, check_shape, parse_json
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import blank_lines, decode, numbered_lines


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    text, encoding = decode(path, options.encoding)
    if text.lstrip().startswith("[") and isinstance(array := _parse(text, 1), list):
        values = dict(enumerate(array, 1))
    else:
        values = {at: _parse(line, at) for at, line in numbered_lines(text)}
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
    return Table(frame, list(values), [encoding, *blank_lines(blanks)])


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
    if not isinstance(value, dict):
        raise NextlabelError(f'line {line} is not an object such as {{"text": "..."}}.')
    return value
