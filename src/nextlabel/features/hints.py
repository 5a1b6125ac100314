"""Columns of fallible labels and their confidences, read from the rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, Where, count
from nextlabel.data.labels import label_codes
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.frames import are_records, as_frame, names_in, whole_column
from nextlabel.features.numbers import decimal_votes, parse_numbers, without_missing
from nextlabel.io.cells import as_text, from_json
from nextlabel.io.nested import starts_of

HintColumns = Mapping[str, str | None]
"""Each hint's column, and the column of its confidence if it has one."""
WRAPPING = " \t\r\n\"'`*.\u2018\u2019\u201c\u201d"
MOST_UNREADABLE, ROUNDING, TOP_RATING = 0.2, 1e-3, 10
MOST_GRADES = 12
SCALES = "A confidence is a probability from 0 to 1, a percentage, or a log probability."


@dataclass(frozen=True, eq=False)
class Hint:
    """What one source says of each row."""

    values: list[Any]
    """The distinct things that it says: cells as text, or once parsed, values and None."""
    codes: np.ndarray
    """Each row's place among them, or -1 for a blank."""
    confidence: np.ndarray
    """Probabilities, or NaN."""
    is_logarithmic: bool | None = None
    """Whether the confidences were written as logarithms, among which 0 means certain."""

    @classmethod
    def of(cls, values: Mapping[int, Any], rows: int) -> "Hint":
        """From the values of some of the rows."""
        codes = np.full(rows, -1, np.int32)
        codes[list(values)] = own = label_codes(values.values())
        distinct = dict(zip(own, values.values(), strict=True))
        return cls(list(distinct.values()), codes, np.full(rows, np.nan, np.float32))

    @classmethod
    def first_of(cls, hints: Iterable["Hint"]) -> "Hint":
        """For each row, the first of some parsed hints that is not blank."""
        first, *others = hints
        values, codes = [*first.values], first.codes
        for hint in others:
            is_blank = np.array([value is None for value in (*values, None)])[codes]
            codes = np.where(is_blank & (hint.codes >= 0), hint.codes + len(values), codes)
            values += hint.values
        return cls(values, codes, np.full(len(codes), np.nan, np.float32))

    def parsed(self, find: Callable[[Any], Any]) -> "Hint":
        """With the value that `find` gives each cell. Where there is none, it is a blank."""
        return replace(self, values=[value_of(cell, find) for cell in self.values])

    def at(self, rows: Where) -> list[Any]:
        """What it says of some rows, or None."""
        return list(map([*self.values, None].__getitem__, self.codes[rows].tolist()))

    def counts(self) -> np.ndarray:
        """How many rows have each of the values."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


def unread_cells(hint: Hint, parsed: Hint) -> Counter[str]:
    """How many rows have each cell that gives no answer."""
    is_blank = np.array([value is None for value in (*parsed.values, None)])
    lost = replace(hint, codes=hint.codes[is_blank[parsed.codes]]).counts()
    return +Counter(dict(zip(hint.values, lost.tolist(), strict=True)))


def as_grades(hint: Hint, parsed: Hint) -> Hint | None:
    """A hint that is mostly not in the answers' terms, such as a score where they are pass or fail.

    Each value is then a line of features: which of a few words it is, or which steps a number is past.

    >>> hint = Hint(["2", "10", "1"], np.array([0, 1, 2, 1]), np.full(4, np.nan))
    >>> [line.tolist() for line in as_grades(hint, hint.parsed(lambda _: None)).values]
    [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]]
    """
    counts = hint.counts()
    if 2 * unread_cells(hint, parsed).total() <= counts.sum():
        return None
    texts = pl.Series(hint.values, dtype=pl.String).str.strip_chars(WRAPPING.replace(".", ""))
    point, comma = decimal_votes(texts)
    numbers = parse_numbers(texts, "," if comma > point else ".").to_numpy()
    if counts[is_number := np.isfinite(numbers)].sum() > (1 - MOST_UNREADABLE) * counts.sum():
        if len(steps := np.unique(numbers[is_number])) > MOST_GRADES:
            every = np.repeat(numbers[is_number], counts[is_number])
            steps = np.unique(np.quantile(every, np.arange(MOST_GRADES) / MOST_GRADES))
        grades = np.where(is_number, steps.searchsorted(numbers, "right") - 1, -1)
        lines = np.tri(len(steps))[:, 1:]
    else:
        common = np.argsort(-counts, kind="stable")[:MOST_GRADES]
        if 2 * counts[common].sum() <= counts.sum():
            return None  # free text
        grades, lines = np.full(len(counts), -1), np.eye(len(common))
        grades[common] = np.arange(len(common))
    if len(lines) < 2:
        return None
    return replace(hint, values=list(lines), codes=np.append(grades, -1)[hint.codes])


def unwrapped(cell: str) -> str:
    """
    >>> unwrapped("**bug**"), unwrapped('["bug"]'), unwrapped("[]")
    ('bug', 'bug', '')
    """
    if isinstance(names := from_json(cell), list) and [*map(type, names)] in ([], [str]):
        cell = "".join(names)
    return cell.strip(WRAPPING)


def value_of(cell: str, find: Callable[[Any], Any]) -> Any:
    """A language model may quote a name, make it bold, or part its words in another way.

    >>> value_of('**"card lost"**', {"card_lost": 7}.get)
    7
    """
    bare = unwrapped(cell)
    for spelling in (cell, bare, *(re.sub(r"(?<=\w)[\s_-]+", gap, bare) for gap in " _-")):
        with suppress(NextlabelError):  # it could be either of two classes
            if (value := find(spelling)) is not None:
                return value
    return None


def is_missing(cell: str) -> bool:
    """Whether it is one of the usual ways to write that there is no value."""
    return not without_missing(pl.Series([cell])).count()


def read_hints(
    rows: Rows, columns: HintColumns, are_logarithms: Mapping[str, bool | None] | None = None
) -> dict[str, Hint]:
    """For new rows, `are_logarithms` says how the pool's were read. A column they lack is blank."""
    rows = as_frame(rows) if columns and are_records(rows) else rows
    names = names_in(rows) if columns else []

    def cells(name: str | None) -> pl.Series:
        if name is None or not starts_of(name, names):
            return pl.repeat(None, count(rows), dtype=pl.String, eager=True)
        return whole_column(rows, name)

    hints = {}
    for name, confidence in columns.items():
        texts = as_text(cells(name)).str.strip_chars().replace("", None)
        values = texts.drop_nulls().unique(maintain_order=True)
        codes = texts.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
        sure = _confidences(cells(confidence), (are_logarithms or {}).get(name))
        hints[name] = Hint(values.to_list(), codes.to_numpy(), *sure)
    return hints


def _confidences(cells: pl.Series, is_logarithmic: bool | None) -> tuple[np.ndarray, bool | None]:
    """As probabilities. `is_logarithmic` is None for a pool, whose cells say which scale it has.

    >>> _confidences(pl.Series(["85%", "0.5", "90", "n/a", "1%"]), None)[0].tolist()  # doctest: +ELLIPSIS
    [0.85..., 0.5, 0.89..., nan, 0.0099...]
    """

    def refuse(why: str) -> NextlabelError:
        return NextlabelError(f"The confidence column {quoted(cells.name)} {why}. {SCALES}")

    if cells.dtype.is_numeric() or not cells.count():
        numbers = cells.cast(pl.Float64).to_numpy()
    else:
        texts = without_missing(as_text(cells))
        bare = texts.str.strip_suffix("%").str.strip_chars()
        point, comma = decimal_votes(bare.drop_nulls())
        read = parse_numbers(bare, "," if comma > point else ".")
        if (
            len(unread := texts.filter(read.is_null()).drop_nulls())
            > MOST_UNREADABLE * texts.count()
        ):
            raise refuse(f"holds {quoted(unread[0])}, which is not a number")
        is_percent = texts.str.ends_with("%").fill_null(False).to_numpy()
        numbers = read.to_numpy() / np.where(is_percent, 100, 1)
    known = numbers[~np.isnan(numbers)]
    lowest, highest = known.min(initial=0), known.max(initial=0)
    if highest > 100:
        raise refuse(f"holds {highest:g}")
    if is_logarithmic is None and 1 + ROUNDING < highest <= TOP_RATING and lowest >= 0:
        raise refuse(f"goes up to {highest:g}, as a rating does: divide it by the highest rating")
    if (lowest < 0 or is_logarithmic) and highest > ROUNDING:
        raise refuse(f"holds both negative numbers and {highest:g}")
    if lowest < 0 and is_logarithmic is False:
        raise refuse(f"holds {lowest:g}, where the project's rows have no negative number")
    if lowest < 0 or is_logarithmic:
        return np.exp(numbers).clip(max=1).astype(np.float32), True
    shares = np.where(numbers > 1 + ROUNDING, numbers / 100, numbers)
    return shares.astype(np.float32), False if len(known) else None
