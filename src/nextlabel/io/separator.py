"""Choose a file's separator, by reading its start with each. `csv.Sniffer` gives up on a title."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.io.grid import HEAD_ROWS, NUMBER, filled, holds_column
from nextlabel.io.table import ReadOptions

NO_SEPARATOR = "\x1f"
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
HEAD_CHARACTERS = 2**22
NEARLY_ALL = 0.9
QUOTED = re.compile(r'(?<![^,;\t| ])(?:"[^"]*")+')
UNSPACED = re.compile(r"[,;|](?! )|\t")
"""A separator that is not punctuation, which a space would follow."""


class Record(NamedTuple):
    cells: list[str]
    bare: str
    """Its text, less what is in quotes."""
    follows_blank: bool


@dataclass(frozen=True)
class Reading:
    """The first records of a file, of which `sep` splits at least one."""

    sep: str
    records: list[Record]

    @property
    def split(self) -> list[Record]:
        return [record for record in self.records if len(record.cells) > 1]

    @property
    def above(self) -> list[Record]:
        """The lines of a title, or the name and first rows of a single column."""
        return list(takewhile(lambda record: len(record.cells) == 1, self.records))

    @cached_property
    def width(self) -> int:
        widths = Counter(len(record.cells) for record in self.split)
        return max(widths, key=lambda width: (widths[width], width))

    @cached_property
    def fit(self) -> tuple[float, float]:
        """The share of records of the usual width, with a header's bonus; then that under a title."""
        is_usual = [len(record.cells) == self.width for record in self.records]
        return fmean(is_usual) + 0.5 * self.has_header, fmean(is_usual[len(self.above) :])

    def holds(self, column: str | None) -> bool:
        return any(holds_column(record.cells, column) for record in self.split)

    @property
    def is_punctuation(self) -> bool:
        """Whether a space follows it in most rows, as in prose."""
        return fmean(self.sep in UNSPACED.findall(record.bare) for record in self.split) < 0.5

    @property
    def has_header(self) -> bool:
        """Whether a row before the usual ones, or the first of them, could name the columns."""
        split = self.split
        first_usual = [len(record.cells) for record in split].index(self.width)
        return any(self._names_columns(split[at], split[at + 1 :]) for at in range(first_usual + 1))

    def _names_columns(self, record: Record, below: list[Record]) -> bool:
        marks = set(UNSPACED.findall(record.bare))
        if self.sep != "\t" and marks - {self.sep}:
            return False
        if self.sep not in marks and not self.is_punctuation:
            return False
        names = filled(record.cells)
        recurs = any(
            name.strip() and name == cell
            for other in below
            if other.cells != record.cells
            for name, cell in zip(record.cells, other.cells, strict=False)
        )
        return not recurs and not all(map(NUMBER.fullmatch, names))

    def is_table(self) -> bool | None:
        """As opposed to a single column whose cells hold the separator. None if it could be either."""
        split, start = self.split, len(self.above)
        is_mostly_split = 2 * len(split) >= len(self.records)
        if not start and not self.is_punctuation:
            return is_mostly_split or self.sep == ","  # a CSV file's rows may all be short
        # Notes may follow a table, but every row within it splits.
        end = max(at for at, record in enumerate(self.records, 1) if len(record.cells) > 1)
        if len(split) < max(NEARLY_ALL * (end - start), 2):
            return False
        if not start:
            return is_mostly_split
        if split[0].follows_blank and not any(record.follows_blank for record in split[1:]):
            return is_mostly_split or end == len(self.records)
        return is_mostly_split and self._is_table_right_under_a_title()

    def _is_table_right_under_a_title(self) -> bool | None:
        first, *below = self.split
        numbers = [bool(NUMBER.fullmatch(name)) for name in filled(first.cells)]
        if self._has_column_of_numbers:
            return True
        if self.is_punctuation or all(numbers):
            return False
        is_even = fmean(len(record.cells) == self.width for record in below) >= NEARLY_ALL
        if is_even and self.has_header and not any(numbers):
            return True
        return None if is_even else False

    @property
    def _has_column_of_numbers(self) -> bool:
        columns = zip(*(record.cells for record in self.split), strict=False)
        return any(
            not NUMBER.fullmatch(name) and all(map(NUMBER.fullmatch, cells))
            for name, *cells in columns
        )


def choose_separator(text: str, options: ReadOptions) -> str:
    """The separator that gives a header and rows of one width, or `NO_SEPARATOR`.

    >>> choose_separator("price;weight\\n1,5;2,5\\n", ReadOptions())
    ';'
    """
    lines = io.StringIO(text[:HEAD_CHARACTERS], newline="").readlines()
    lines = lines[max((options.header_row or 0) - 1, 0) :]
    readings = [Reading(sep, _records(lines, sep)) for sep in SEPARATORS]
    readings = [reading for reading in readings if reading.split]
    if options.header_row:
        readings = [reading for reading in readings if not reading.above]
    keyed = [reading for reading in readings if reading.holds(options.key_column)]
    tables = keyed or [reading for reading in readings if reading.is_table()]
    if not tables and any(reading.is_table() is None for reading in readings):
        raise NextlabelError(
            "it could be one column, or a table under a title. Give --sep none for one column, "
            "or else the header's line number with --header-row."
        )
    best = [reading.sep for reading in tables if reading.fit == max(one.fit for one in tables)]
    if len(best) > 1:
        either = " or ".join(SEPARATORS[sep] for sep in best)
        raise NextlabelError(f"its columns could be split at {either}. Say which with --sep.")
    return best[0] if best else NO_SEPARATOR


def _records(lines: list[str], sep: str) -> list[Record]:
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    records, start, follows_blank = list[Record](), 0, False
    for cells in reader:
        text, start = "".join(lines[start : reader.line_num]), reader.line_num
        if filled(cells):
            bare = QUOTED.sub("", text)
            records.append(Record(cells if sep in bare else [text], bare, follows_blank))
        if len(records) == HEAD_ROWS:
            break
        follows_blank = not filled(cells)
    return records
