"""CSV and its relatives. Every cell stays text."""

import csv
import io
import math
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io import grid
from nextlabel.io.grid import Row
from nextlabel.io.limits import MOST_LINE_CHARACTERS
from nextlabel.io.parquet import write_blocks
from nextlabel.io.separator import HEAD_CHARACTERS, NO_SEPARATOR, SEPARATORS, choose_separator
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import blank_lines, bounded_lines, decode, open_text

SPELT_OUT = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}
BLOCK_CHARACTERS = 2**24
Block = tuple[list[Row], list[int], int]
"""Rows, the line on which each starts, and how many blank lines there have been."""


@dataclass
class SpilledTable:
    """A table too large for memory, in Parquet files of a block each."""

    paths: list[Path]
    remarks: list[str]
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    empty: set[str] = field(default_factory=set)
    """Columns with neither a name nor a cell."""


def read_delimited(path: Path, options: ReadOptions) -> Table:
    text, encoding = decode(path, options.encoding)
    sep, start = _layout(text, options)
    quoted = sep != "\t" or _tabs_are_quoted(text[start:])
    rows, lines, blanks = _parse(text[start:], sep, quoted=quoted)
    table = grid.table_from_grid(rows, lines, options)
    table.remarks[:0] = [encoding, _described(sep), *blank_lines(blanks)]
    return table


def spill_delimited(path: Path, options: ReadOptions, folder: Path) -> SpilledTable:
    """The same table, as Parquet files in `folder`. Its layout is told from its start."""
    with open_text(path, options.encoding) as file:
        rest = bounded_lines(file)
        text = (file.read(HEAD_CHARACTERS) + next(rest, "")).removeprefix("\ufeff")
        sep, start = _layout(text, options)
        quoted = sep != "\t" or _tabs_are_quoted(text[start:], is_whole=False)
        stream = chain(io.StringIO(text[start:], newline=""), rest)
        blocks = _blocks(stream, text[start:], sep, quoted, BLOCK_CHARACTERS)
        spilled = SpilledTable([], [file.encoding, _described(sep)])

        def frames() -> Iterator[pl.DataFrame]:
            rows, lines, _ = next(blocks)
            header = grid.take_header(rows, lines, options, spilled.remarks)
            for following in chain(blocks, [None]):
                if following is None:
                    grid.take_footer(rows, lines, spilled.remarks)
                frame = grid.frame_of(header, rows, lines)
                empty = set(grid.unnamed_and_empty(header, frame))
                spilled.empty = spilled.empty & empty if spilled.lines else empty
                spilled.lines.extend(lines)
                yield frame
                rows, lines, _ = following or (rows, lines, 0)

        spilled.paths = write_blocks(frames(), folder)
    return spilled


def _layout(text: str, options: ReadOptions) -> tuple[str, int]:
    """The separator, and where the table starts."""
    csv.field_size_limit(MOST_LINE_CHARACTERS)  # the default refuses a cell over 128 kB
    announced = re.match(r"sep=(.)\r?\n", text)
    given = options.sep or (announced and announced[1])
    sep = SPELT_OUT.get(given, given) if given else choose_separator(text, options)
    if len(sep) != 1 or sep in '"\r\n':
        raise NextlabelError(f"--sep takes one character, `tab` or `none`: got {sep!r}.")
    return sep, announced.end(1) if announced else 0


def _described(sep: str) -> str:
    return "one column" if sep == NO_SEPARATOR else SEPARATORS.get(sep, f"split at {sep!r}")


def _tabs_are_quoted(text: str, *, is_whole: bool = True) -> bool:
    """TSV proper has no quoting, but spreadsheets write it as they do CSV."""
    if '"' not in text:
        return True
    try:  # the start of a file may end within a quoted cell
        quoted = _parse(text + '"' * (not is_whole and text.count('"') % 2), "\t", quoted=True)[0]
    except NextlabelError:
        return False
    # Two stray quotes would swallow the whole rows between them.
    plain = _parse(text, "\t", quoted=False)[0]
    return not (len(plain) > len(quoted) and len(set(map(len, plain))) == 1)


def _parse(text: str, sep: str, *, quoted: bool) -> Block:
    return next(_blocks(io.StringIO(text, newline=""), text, sep, quoted, math.inf))


def _blocks(
    stream: Iterable[str], start: str, sep: str, quoted: bool, most: float
) -> Iterator[Block]:
    """Blocks of about `most` characters."""
    padded = 0 < start[:4096].count(sep) - 1 <= start[:4096].count(sep + " ")
    reader = csv.reader(
        stream,
        delimiter=sep,
        strict=True,
        skipinitialspace=padded,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    rows: list[Row] = []
    lines: list[int] = []
    line, blanks, size = 1, 0, 0
    try:
        for row in reader:
            if text := "".join(row).strip():
                if size > most:
                    yield rows, lines, blanks
                    rows, lines, size = [], [], 0
                rows.append(row)
                lines.append(line)
                size += len(text) + 8 * len(row)
            else:
                blanks += 1
            line = reader.line_num + 1
    except csv.Error as error:
        raise NextlabelError(
            f"line {line} has a quote that is not closed, or text after one ({error}). "
            'Put quotes round the whole cell, and write a quote within it as "".'
        ) from None
    yield rows, lines, blanks
