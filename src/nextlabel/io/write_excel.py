"""Write workbooks in which text is never a formula."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.worksheet import Worksheet

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import MIXED, as_text, cells_of, is_finer_than, to_json
from nextlabel.notes import counted, note

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767
"""Excel counts characters in UTF-16 units, of which an emoji takes two."""
PICTURE_SIDE = 128
FIRST_SAFE_YEAR = 1901  # Excel has no dates before 1900, and a leap day too many in it
UNWRITTEN = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]"
ESCAPED = re.compile(rf"{UNWRITTEN}|_(?=x[0-9a-fA-F]{{4}}(_|{UNWRITTEN}))")
"""What a workbook spells as _xHHHH_: what XML cannot hold, and a _ that would start such a code."""


@dataclass(frozen=True)
class Dropdown:
    """A column to be filled in from a list."""

    column: str
    choices: Sequence[str]
    closed: bool
    pictures: Sequence[bytes | None] = ()
    """A small PNG for each row, to be shown after the last column."""


class _Packed(BytesIO):
    def close(self) -> None:
        """After a failure XlsxWriter leaves its zip file open, and that writes here when dropped."""


class _Sheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(data: Any) -> Any:
        """XlsxWriter's own misses codes that overlap, and would turn _x0041_x0042_ into _x0041B."""
        if not isinstance(data, str):
            return data
        return ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", data)


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise NextlabelError(
            f"Excel holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. Use CSV or Parquet."
        )


def shortened_for_excel(column: pl.Series) -> pl.Series:
    """For a column that is only there to be read. Texts that no cell can hold end in "…"."""
    texts = as_text(column)
    units = texts.str.len_chars() + texts.str.count_matches("[\U00010000-\U0010ffff]")
    if not len(too_long := (units > MOST_CHARACTERS).arg_true()):
        return column
    note(
        f"The sheet shows only the start of {counted(len(too_long), 'text')} in "
        f"{quoted(column.name)}, as an Excel cell holds {MOST_CHARACTERS:,} characters. "
        "A CSV sheet has them whole."
    )
    starts = (text.encode("utf-16-le")[: 2 * (MOST_CHARACTERS - 1)] for text in texts[too_long])
    return texts.scatter(too_long, [start.decode("utf-16-le", "ignore") + "…" for start in starts])


def write_excel(frame: pl.DataFrame, path: Path, dropdown: Dropdown | None) -> None:
    check_size(*frame.shape)
    with xlsxwriter.Workbook(packed := _Packed(), {"constant_memory": True}) as book:
        sheet = book.add_worksheet("rows", _Sheet)
        text = book.add_format({"num_format": "@", "valign": "top"})
        prose = book.add_format({"text_wrap": dropdown is not None, "valign": "top"})
        styles = {
            dt.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            dt.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            dt.time: book.add_format({"num_format": "hh:mm:ss"}),
        }
        bold = book.add_format({"bold": True})
        for at, column in enumerate(frame.iter_columns()):
            shown = [column.name, *as_text(column.head(200)).drop_nulls()]
            if dropdown and column.name == dropdown.column:
                shown += dropdown.choices
            width = max(map(len, shown)) + 3
            is_prose = width > 40 and column.name != (dropdown and dropdown.column)
            style = prose if is_prose else text if column.dtype == pl.String else None
            sheet.set_column(at, at, min(width, 80), style)
            if sheet.write_string(0, at, column.name, bold):
                raise _too_long(f"The name of column {at + 1}")
        for line, picture in enumerate(dropdown.pictures if dropdown else (), 1):
            sheet.set_row_pixels(line, PICTURE_SIDE + 4)
            if picture:
                sheet.insert_image(line, frame.width, "row.png", {"image_data": BytesIO(picture)})
        sheet.freeze_panes(1, 0)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        for line, row in enumerate(zip(*map(_cells, frame.iter_columns()), strict=True), 1):
            for at, cell in enumerate(row):
                if not isinstance(cell, str):
                    if cell is not None:
                        sheet.write(line, at, cell, styles.get(type(cell)))
                elif sheet.write_string(line, at, cell):  # XlsxWriter has cut it
                    raise _too_long(f"Row {line}, column {quoted(frame.columns[at])}")
        if dropdown and dropdown.choices and frame.height:
            _add_dropdown(book, sheet, frame, dropdown)
    path.write_bytes(packed.getbuffer())


def _too_long(place: str) -> NextlabelError:
    return NextlabelError(
        f"{place} is longer than the {MOST_CHARACTERS:,} characters of an Excel cell, where an "
        "emoji counts as two. Use CSV or Parquet."
    )


def _cells(column: pl.Series) -> list[Any]:
    """Cells in Excel's own types where it can hold them exactly, else as text."""
    kind = column.dtype
    naive = isinstance(kind, pl.Datetime) and kind.time_zone is None
    is_native = kind.is_integer() or kind in (pl.Float64, pl.Boolean, pl.Date, pl.Time, MIXED)
    if not (naive or is_native) or is_finer_than(column, nanoseconds=10**6):
        return as_text(column).to_list()
    return [_cell(cell) for cell in cells_of(column)]


def _cell(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return to_json(cell)
    inexact = (
        (isinstance(cell, int) and abs(cell) >= 10**15)
        or (isinstance(cell, float) and not math.isfinite(cell))
        or (isinstance(cell, dt.date) and cell.year < FIRST_SAFE_YEAR)
    )
    return str(cell) if inexact else cell


def _add_dropdown(book: Any, sheet: Any, frame: pl.DataFrame, dropdown: Dropdown) -> None:
    # On a sheet of their own, since a list given in place ends at 255 characters.
    options = book.add_worksheet("classes", _Sheet)
    for line, choice in enumerate(dropdown.choices):
        options.write_string(line, 0, choice)
    options.hide()
    at = frame.columns.index(dropdown.column)
    rule = {
        "validate": "list",
        "source": f"=classes!$A$1:$A${len(dropdown.choices)}",
        "show_error": dropdown.closed,
    }
    sheet.data_validation(1, at, frame.height, at, rule)
