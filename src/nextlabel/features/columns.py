"""The kinds of column, and how each becomes numbers."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.features import dates
from nextlabel.features.numbers import decimal_votes, parse_numbers, without_missing
from nextlabel.features.texts import fingerprint
from nextlabel.io.cells import as_text, evenly_spaced, holds_vectors
from nextlabel.notes import counted, note

KINDS = ("text", "image", "number", "category", "date", "vector")
TEXT, IMAGE, NUMBER, CATEGORY, DATE, VECTOR = KINDS
UNUSED = "unused"
MARK_SAMPLE = 200


@dataclass(frozen=True)
class Column:
    """What was learnt about a column from the pool. It is stored in a project as JSON."""

    name: str
    kind: str
    remark: str = ""
    """Why the column is left out, or how it was read."""
    spelling: str | None = None
    """The decimal mark of numbers, or the order of dates."""
    centre: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    has_gaps: bool = False
    categories: list[str | None] = field(default_factory=list)
    width: int = 0
    """A vector's length, or the side at which images are encoded."""
    without: list[str] = field(default_factory=list)
    """The paths within its cells that are not read, such as the label's."""
    is_optional: bool = False
    """Whether it is a field or a dict's key that some rows lack, so that new rows may all lack it."""
    is_read_whole: bool = False
    """Of a text. Projects of format 2 read just its start, with its boilerplate."""
    boilerplate: dict[str, str] = field(default_factory=dict)
    """The passages that many rows share, each with the few words that are read in its place."""
    unit: str | None = None
    """Of numbers, such as kg or "". A cell in another cannot be read. Format 2 did not keep it."""

    def as_read(self) -> dict[str, Any]:
        """As a shipped folder has it, which must not give away a system prompt."""
        return asdict(self) | {"boilerplate": list(starmap(fingerprint, self.boilerplate.items()))}

    def encode(self, cells: pl.Series) -> np.ndarray:
        """Numbers and dates standardised, categories as 0/1 flags, and vectors as they are."""
        if self.kind in (CATEGORY, VECTOR):
            return self._one_hot(cells) if self.kind == CATEGORY else self._vector_matrix(cells)
        values = (to_numeric(cells, self.kind, self.spelling, self.unit) - self.centre) / self.scale
        gaps = np.isnan(values[:, :1])
        if 2 * gaps.sum() > len(gaps):
            unread = without_missing(as_text(cells.filter(gaps[:, 0]))).drop_nulls()
            if 2 * len(unread) > len(cells):
                note(
                    f"Column {quoted(self.name)} should hold {self.kind}s. Taking "
                    f"{counted(len(unread), 'cell')} such as {quoted(unread[0])} as missing."
                )
        values = np.where(gaps, 0, values)
        return np.hstack([values, gaps]) if self.has_gaps else values

    def _one_hot(self, cells: pl.Series) -> np.ndarray:
        """Most cells are spelt just as a category is, and need no tidying."""
        spellings, places = self._as_spelt
        known = as_text(cells).cast(spellings, strict=False).to_physical().cast(pl.Int32)
        found = places[(known.fill_null(-1) if known.has_nulls() else known).to_numpy()]
        if known.null_count() > cells.null_count():
            others = known.is_null()
            found[others.to_numpy()] = self._places(cells.filter(others))
        flags = np.zeros((len(cells), len(self.categories) + 1), bool)
        flags[np.arange(len(cells)), found] = True
        return flags[:, :-1]

    def _places(self, cells: pl.Series) -> np.ndarray:
        """Among the categories, or -1."""
        texts, codes = category_texts(cells).fill_null(""), category_codes(self.categories)
        return texts.replace_strict(codes, default=-1, return_dtype=pl.Int32).to_numpy()

    @cached_property
    def _as_spelt(self) -> tuple[pl.Enum, np.ndarray]:
        """The categories' spellings, and the place of each and then of a missing cell."""
        spellings = [*dict.fromkeys(filter(None, self.categories))]
        return pl.Enum(spellings), self._places(pl.Series([*spellings, None], dtype=pl.String))

    def _vector_matrix(self, cells: pl.Series) -> np.ndarray:
        """A missing vector is all zeros."""
        lists: Any = vectors(cells)
        if lists is None or (lists.list.len().drop_nulls() != self.width).any():
            raise NextlabelError(
                f"Every vector in column {quoted(self.name)} must hold {self.width} numbers."
            )
        matrix = np.zeros((len(cells), self.width), np.float32)
        present = lists.drop_nulls().list.to_array(self.width).to_numpy()
        matrix[lists.is_not_null().to_numpy()] = np.where(np.isnan(present), 0, present)
        return matrix


def respelt(columns: list[Column], frame: pl.DataFrame) -> list[Column]:
    """For rows from a file with the other decimal mark, which only some of its columns may show."""
    spelt = {
        column.name: (evenly_spaced(cells, MARK_SAMPLE), column.spelling == ",")
        for column in columns
        if column.kind == NUMBER and (cells := frame[column.name]).dtype == pl.String
    }
    if not any(some.str.contains("[.]" if comma else ",").any() for some, comma in spelt.values()):
        return columns
    leads = (np.subtract(*decimal_votes(some)) * (-1) ** comma for some, comma in spelt.values())
    if sum(leads) >= 0:
        return columns
    return [replace(c, spelling=",."[spelt[c.name][1]]) if c.name in spelt else c for c in columns]


def category_codes(categories: list[str | None]) -> dict[str, int]:
    codes = {value or "": at for at, value in enumerate(categories)}
    # A later file may have a word in another case. In a short code, the case may be the point.
    cases = str.lower, str.upper, str.title, str.capitalize
    return {case(one): at for one, at in codes.items() for case in cases if len(one) > 2} | codes


def category_texts(cells: pl.Series) -> pl.Series:
    texts = as_text(cells).str.strip_chars()
    return texts.replace("", None).str.normalize("NFKC")


def to_numeric(
    cells: pl.Series, kind: str, spelling: str | None, unit: str | None = None
) -> np.ndarray:
    """A column of numbers or dates as floats in two dimensions, with NaN for what is missing."""
    if kind == DATE and spelling == dates.SERIAL:
        days = np.full(len(cells), np.nan)
        if not cells.dtype.is_temporal():
            days = to_numeric(cells, NUMBER, ".", "")[:, 0] - dates.SERIAL_OF_1970
        if (spelt := np.isnan(days)).any():
            with suppress(NextlabelError):  # if the day could be the month, they stay missing
                days[spelt] = dates.days_since_1970(cells.filter(spelt), None)
        return dates.date_numbers(days)
    if kind == DATE:
        return dates.date_numbers(dates.days_since_1970(cells, spelling))
    if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration, pl.Time)):
        cells = parse_numbers(as_text(cells), spelling or ".", unit)
    physical = cells if cells.dtype.is_numeric() else cells.to_physical()
    return physical.cast(pl.Float64).to_numpy()[:, None]


def vectors(cells: pl.Series) -> pl.Series | None:
    """A column of lists of numbers, typed or spelt as in JSON; None for any other."""
    if holds_vectors(cells):
        return cells.cast(pl.List(pl.Float32))
    if cells.dtype != pl.String:
        return None
    texts = cells.str.strip_chars()
    pattern = r"^\[\s*[-+.\deE]+([,\s]+[-+.\deE]+)+\s*\]$"
    if not all(some.str.contains(pattern).all() for some in (texts.drop_nulls().head(5), texts)):
        return None
    return texts.str.extract_all(r"[-+.\deE]+").cast(pl.List(pl.Float32), strict=False)
