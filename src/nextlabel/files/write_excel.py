"""Write workbooks in which text is never a formula."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from nextlabel.errors import NextlabelError, quoted
from nextlabel.files.cells import MIXED, as_text, cells_of, to_json

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767
PICTURE_SIDE = 128
FIRST_SAFE_YEAR = 1901  # Excel has no dates before 1900, and a leap day too many in it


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


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise NextlabelError(
            f"Excel holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. Use CSV or Parquet."
        )


def write_excel(frame: pl.DataFrame, path: Path, dropdown: Dropdown | None) -> None:
    check_size(*frame.shape)
    with xlsxwriter.Workbook(packed := _Packed(), {"constant_memory": True}) as book:
        sheet = book.add_worksheet("rows")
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
            _write_text(sheet, 0, at, column.name, bold)
        for line, picture in enumerate(dropdown.pictures if dropdown else (), 1):
            sheet.set_row_pixels(line, PICTURE_SIDE + 4)
            if picture:
                sheet.insert_image(line, frame.width, "row.png", {"image_data": BytesIO(picture)})
        sheet.freeze_panes(1, 0)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        for line, row in enumerate(zip(*map(_cells, frame.iter_columns()), strict=True), 1):
            for at, cell in enumerate(row):
                if isinstance(cell, str) and len(cell) > MOST_CHARACTERS:
                    raise NextlabelError(
                        f"Row {line}, column {quoted(frame.columns[at])} is longer than the "
                        f"{MOST_CHARACTERS:,} characters of an Excel cell. Use CSV or Parquet."
                    )
                if isinstance(cell, str):
                    _write_text(sheet, line, at, cell)
                elif cell is not None:
                    sheet.write(line, at, cell, styles.get(type(cell)))
        if dropdown and dropdown.choices and frame.height:
            _add_dropdown(book, sheet, frame, dropdown)
    path.write_bytes(packed.getbuffer())


def _cells(column: pl.Series) -> list[Any]:
    """Cells in Excel's own types where it can hold them exactly, else as text."""
    kind = column.dtype
    naive = isinstance(kind, pl.Datetime) and kind.time_zone is None
    if not (
        naive or kind.is_integer() or kind in (pl.Float64, pl.Boolean, pl.Date, pl.Time, MIXED)
    ):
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


def _write_text(sheet: Any, line: int, at: int, text: str, *style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a text into the file as markup.
        sheet.write_rich_string(line, at, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(line, at, text, *style)


def _add_dropdown(book: Any, sheet: Any, frame: pl.DataFrame, dropdown: Dropdown) -> None:
    # On a sheet of their own, since a list given in place ends at 255 characters.
    options = book.add_worksheet("classes")
    for line, choice in enumerate(dropdown.choices):
        _write_text(options, line, 0, choice)
    options.hide()
    at = frame.columns.index(dropdown.column)
    rule = {
        "validate": "list",
        "source": f"=classes!$A$1:$A${len(dropdown.choices)}",
        "show_error": dropdown.closed,
    }
    sheet.data_validation(1, at, frame.height, at, rule)
