"""CSV and its relatives. Every cell stays text."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.files.grid import HEAD_ROWS, Row, table_from_grid
from nextlabel.files.table import ReadOptions, Table
from nextlabel.files.text import blank_lines, decode

NO_SEPARATOR = "\x1f"
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
SPELT_OUT = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}


def read_delimited(path: Path, options: ReadOptions) -> Table:
    text, encoding = decode(path, options.encoding)
    csv.field_size_limit(2**31 - 1)  # the default refuses a cell over 128 kB
    announced = re.match(r"sep=(.)\r?\n", text)
    given = options.sep or (announced and announced[1])
    sep = SPELT_OUT.get(given, given) if given else _separator(text)
    if len(sep) != 1 or sep in '"\r\n':
        raise NextlabelError(f"--sep takes one character, `tab` or `none`: got {sep!r}.")
    if announced:
        text = text[announced.end(1) :]
    rows, lines, blanks = _parse_tabs(text) if sep == "\t" else _parse(text, sep, quoted=True)
    table = table_from_grid(rows, lines, options)
    layout = "one column" if sep == NO_SEPARATOR else SEPARATORS.get(sep, f"split at {sep!r}")
    table.account[:0] = [encoding, layout, *blank_lines(blanks)]
    return table


def _head(text: str, sep: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text[: 2**22], newline=""), delimiter=sep, skipinitialspace=True)
    return list(islice((row for row in rows if "".join(row).strip()), HEAD_ROWS))


def _separator(text: str) -> str:
    """The separator that splits most rows alike. `csv.Sniffer` gives up on a title or one column."""

    def agreement(sep: str) -> tuple[int, int]:
        widths = Counter(map(len, _head(text, sep)))
        split = max(
            ((times, width) for width, times in widths.items() if width > 1), default=(0, 0)
        )
        return split if split[0] >= widths[1] else (0, 0)

    best = max(SEPARATORS, key=agreement)
    if agreement(best)[0]:
        return best
    # A header with separators over rows without them is still a table.
    head = _head(text, ",")
    return "," if head and len(head[0]) > 1 else NO_SEPARATOR


def _parse_tabs(text: str) -> tuple[list[Row], list[int], int]:
    """TSV proper has no quoting, but spreadsheets write it as they do CSV."""
    try:
        quoted = _parse(text, "\t", quoted=True)
    except NextlabelError:
        return _parse(text, "\t", quoted=False)
    if '"' not in text:
        return quoted
    # Two stray quotes would swallow the whole rows between them.
    plain = _parse(text, "\t", quoted=False)
    swallows = len(plain[0]) > len(quoted[0]) and len(set(map(len, plain[0]))) == 1
    return plain if swallows else quoted


def _parse(text: str, sep: str, *, quoted: bool) -> tuple[list[Row], list[int], int]:
    start = text[:4096]
    padded = 0 < start.count(sep) - 1 <= start.count(sep + " ")
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=sep,
        strict=True,
        skipinitialspace=padded,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    rows: list[Row] = []
    lines, line, blanks = [], 1, 0
    try:
        for row in reader:
            if "".join(row).strip():
                rows.append(row)
                lines.append(line)
            else:
                blanks += 1
            line = reader.line_num + 1
    except csv.Error as error:
        raise NextlabelError(
            f"line {line} has a quote that is not closed, or text after one ({error}). "
            'Put quotes round the whole cell, and write a quote within it as "".'
        ) from None
    return rows, lines, blanks
