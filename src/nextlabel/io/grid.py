"""Find the table in a grid of cells: its header, and the rows that are not data."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, TypeAlias

import polars as pl

from nextlabel.errors import NextlabelError, listed
from nextlabel.io.cells import cells_of, column_of, name_key, plain_name
from nextlabel.io.limits import check_shape
from nextlabel.io.table import ReadOptions, Table
from nextlabel.notes import counted

Row: TypeAlias = Sequence[Any]
HEAD_ROWS = 50
NUMBER = re.compile(r"\W{0,2}\d[\d\s.,:/-]*\W?")
FENCE = re.compile(r"```\w*")
TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
SUBTITLES = {"Open-Ended Response", "Response"}
"""What Qualtrics and SurveyMonkey write under their columns' names."""
UNIT = re.compile(r"[(\[].{1,12}[)\]]|[$€£¥%]|°[CF]|[kmc]?[gml]|m?s|min|h|USD|EUR|GBP")


def filled(row: Row) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]


def holds_column(row: Row, name: str | None) -> bool:
    return name is not None and any(name_key(cell) == name for cell in filled(row))


def table_from_grid(rows: list[Row], lines: list[int], options: ReadOptions) -> Table:
    """The table in `rows`, none of which is blank. `lines` says where each is in the file."""
    remarks: list[str] = []
    header = take_header(rows, lines, options, remarks)
    take_footer(rows, lines, remarks)
    frame = frame_of(header, rows, lines)
    return Table(frame.drop(unnamed_and_empty(header, frame)), lines, remarks)


def take_header(rows: list[Row], lines: list[int], options: ReadOptions, remarks: list[str]) -> Row:
    """Remove all that comes before the data, and say so in `remarks`."""
    if rows and options.header_row is None and FENCE.fullmatch("".join(filled(rows[0]))):
        remarks.append(f"ignored the Markdown fence on line {lines[0]}")
        del rows[0], lines[0]
    if not rows:
        raise NextlabelError("it is empty.")
    if options.header_row == 0:
        header: Row = [None] * max(map(len, rows))
    else:
        at = _header_position(rows[:HEAD_ROWS], lines, options)
        if at:
            above = counted(at, "row")
            remarks.append(f"took line {lines[at]} as the header, ignoring {above} above it")
        header = rows[at]
        del rows[: at + 1], lines[: at + 1]
    if options.header_row != 0 and (more := _further_headers(header, rows[:HEAD_ROWS])):
        where = " and ".join(map(str, lines[:more]))
        remarks.append(f"ignored more of the header on line{'s' * (more > 1)} {where}")
        del rows[:more], lines[:more]
    if len(rows) > 1 and _is_units(rows[0], rows[1]):
        remarks.append(f"ignored the units on line {lines[0]}")
        del rows[0], lines[0]
    return header


def take_footer(rows: list[Row], lines: list[int], remarks: list[str]) -> None:
    if rows and filled(rows[-1]) == ["```"]:
        del rows[-1], lines[-1]
    if len(rows) > 1 and _is_total(rows[-1], rows[:-1]):
        remarks.append(f"ignored the totals on line {lines[-1]}")
        del rows[-1], lines[-1]


def _header_position(head: list[Row], lines: list[int], options: ReadOptions) -> int:
    if options.header_row is not None:
        if options.header_row not in lines:
            raise NextlabelError(f"line {options.header_row} is blank or not there: --header-row.")
        return lines.index(options.header_row)
    for at, row in enumerate(head):
        if holds_column(row, options.key_column):
            return at
    # A row with a stray separator must not outdo the header, so only the usual width counts.
    lengths = Counter(map(len, head))
    width = max(lengths, key=lambda length: (lengths[length], length))
    sizes = [0 if _is_caption(row) else len(filled(row[:width])) for row in head]
    fullest = sizes.index(max(sizes))
    first = next((at for at, size in enumerate(sizes) if 2 * size > sizes[fullest]), 0)
    # pandas and R leave the first column, their index, without a name.
    indexed = [at for at, size in enumerate(sizes) if size == sizes[fullest] - 1 > 0]
    indexed = [at for at in indexed if at <= first and not filled(head[at][:1])]
    first = indexed[0] if indexed else first
    if first == fullest or indexed or not _could_be_names(head[fullest]):
        if not _could_be_names(head[first], numbered=True):
            raise NextlabelError(
                f"line {lines[first]} looks like data, not column names: {listed(filled(head[first]), 4)}. "
                "Give --header-row 0 if there is no header, or else the header's line number."
            )
        return first
    raise NextlabelError(
        f"the header could be line {lines[first]} or line {lines[fullest]}. Say which with --header-row."
    )


def _is_caption(row: Row) -> bool:
    cells = filled(row)
    return len(cells) <= 2 and not cells[-1].endswith(":") and cells[0].endswith(":")


def _could_be_names(row: Row, *, numbered: bool = False) -> bool:
    """Whether a row has no numbers. With `numbered`, names such as 2024 or 0, 1, 2 pass too."""
    numbers = [cell for cell in filled(row) if NUMBER.fullmatch(cell)]
    if not numbered or not numbers:
        return not numbers
    if len(set(numbers)) < len(numbers):
        return False
    are_rising = numbers == sorted(numbers, key=lambda number: (len(number), number))
    return are_rising or 2 * len(numbers) < len(filled(row))


def _is_total(row: Row, above: list[Row]) -> bool:
    """A row named Total that holds only numbers, and leaves gaps or truly adds up."""
    first, *rest = filled(row)
    if not (TOTAL.fullmatch(first) and rest and all(NUMBER.fullmatch(cell) for cell in rest)):
        return False
    if len(rest) + 1 < len(filled(above[-1])):
        return True
    for total, *cells in islice(zip_longest(row, *above), len(row)):
        with suppress(ValueError):
            numbers = [float(cell.replace(",", "")) for cell in filled([total, *cells])]
            if numbers and math.isclose(numbers[0], sum(numbers[1:]), abs_tol=0.01):
                return True
    return False


def _further_headers(header: Row, rows: list[Row]) -> int:
    """How many rows describe the columns again, as in the exports of surveys."""
    for at, row in enumerate(rows[:2], 1):
        if all(map(IMPORT_ID.match, filled(row))):
            return at
    if len(rows) < 2 or any(map(NUMBER.fullmatch, filled(first := rows[0]))):
        return 0
    if SUBTITLES.intersection(filled(first)) and filled(rows[1][:1]) and not filled(first[:1]):
        return 1
    # Words over numbers may be a row with gaps, unless they repeat a column's name.
    return any(
        _letters(filled([name])) == _letters(filled([cell])) != ""
        and (values := filled(below))
        and all(map(NUMBER.fullmatch, values))
        for name, cell, *below in zip_longest(header, *rows)
    )


def _letters(cells: list[str]) -> str:
    return re.sub(r"[\W_]", "", "".join(cells)).casefold()


def _is_units(row: Row, below: Row) -> bool:
    pairs = [(filled([cell]), filled([under])) for cell, under in zip_longest(row, below)]
    pairs = [(cell, under) for cell, under in pairs if cell not in ([], ["-"])]  # "-" is no unit
    return bool(pairs) and all(
        UNIT.fullmatch(cell[0]) and under and NUMBER.fullmatch(under[0]) for cell, under in pairs
    )


def _refuse_long_rows(rows: list[Row], lines: list[int], width: int) -> None:
    for row, line in zip(rows, lines, strict=True):
        if filled(row[width:]):
            raise NextlabelError(
                f"line {line} has {len(row)} cells, but the header has {width}. Put quotes round a "
                "cell that holds the separator, or give --sep (`none` for a single column)."
            )


def frame_of(header: Row, rows: list[Row], lines: list[int]) -> pl.DataFrame:
    check_shape(len(rows), len(header), sum(map(len, rows)))
    if max(map(len, rows), default=0) > len(header):
        _refuse_long_rows(rows, lines, len(header))
    columns: dict[str, pl.Series] = {}
    repeats: dict[str, int] = {}
    for number, (title, *cells) in enumerate(islice(zip_longest(header, *rows), len(header)), 1):
        name = base = plain_name(next(iter(filled([title])), f"column {number}"))
        while name in columns:
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base} ({repeats[base]})"
        column = column_of(name, cells)
        columns[name] = column.replace("", None) if column.dtype == pl.String else column
    return pl.DataFrame(columns)


def unnamed_and_empty(header: Row, frame: pl.DataFrame) -> list[str]:
    pairs = zip(header, frame.iter_columns(), strict=True)
    return [
        cells.name for title, cells in pairs if not filled([title]) and not filled(cells_of(cells))
    ]
