"""Ids kept as one Polars column, which takes a tenth of the memory of Python's own strings."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.ids import WHOLE, Ids, id_text

FEWEST_JOINED = 20_000
"""Fewer ids are looked up one by one, which takes far less memory."""


class ColumnIds(Ids):
    def __init__(self, column: pl.Series) -> None:
        self.size, self.column, self.are_given = len(column), column, True

    @cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        return self.at(range(self.size))

    def at(self, positions: Iterable[int]) -> np.ndarray:
        return self.column.gather(np.fromiter(positions, np.int64)).to_numpy()

    def find_spelt(self, values: Iterable[Any]) -> list[int | None]:
        texts = pl.Series([id_text(value) for value in values], dtype=pl.String)
        if len(texts) < FEWEST_JOINED:
            return super().find_spelt(texts)
        places = pl.int_range(self.size, eager=True)
        return texts.replace_strict(self._texts.column, places, default=None).to_list()

    def _spelt(self, text: str) -> list[int]:
        return self._texts.positions(text)

    def _numbered(self, number: int) -> list[int]:
        return self._numbers.positions(number)

    @cached_property
    def _texts(self) -> "_Index":
        return _Index(self.column.cast(pl.String).str.strip_chars())

    @cached_property
    def _numbers(self) -> "_Index":
        return _Index(self._texts.column.str.extract(f"^{WHOLE.pattern}$").cast(pl.Int64))


class _Index:
    def __init__(self, column: pl.Series) -> None:
        hashes = column.hash()
        self.column, self.order = column, hashes.arg_sort().to_numpy()
        self.hashes = hashes.to_numpy()[self.order]

    def positions(self, value: str | int) -> list[int]:
        wanted = pl.Series([value], dtype=self.column.dtype).hash().to_numpy()[0]
        first, last = self.hashes.searchsorted(wanted), self.hashes.searchsorted(wanted, "right")
        return [row for row in self.order[first:last].tolist() if self.column[row] == value]
