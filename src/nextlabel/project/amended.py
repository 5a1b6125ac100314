"""Rows on disk, together with those that were added or changed since."""

import numpy as np
import polars as pl

from nextlabel.data.lazy import LazyRows
from nextlabel.io.cells import join_frames


class AmendedRows(LazyRows):
    """`later` holds the rows at `places`, which are in order."""

    def __init__(self, first: LazyRows, later: pl.DataFrame, places: np.ndarray) -> None:
        self.first, self.later, self.places = first, later, places
        # One row of each gives every block the same column types, whichever rows it has.
        self._forms = first[:1], later[:1]
        added = int(places.max()) + 1 - len(first)
        super().__init__(
            [len(first), max(added, 0)], join_frames([*self._forms]).clear(), first.cells
        )

    def read(self, part: int, where: np.ndarray) -> pl.DataFrame:
        positions = where + self.starts[part]
        is_later = np.isin(positions, self.places)
        later = self.later[self.places.searchsorted(positions[is_later])]
        rows = join_frames([*self._forms, self.first[positions[~is_later]], later])[2:]
        return rows[is_later.argsort(kind="stable").argsort()]
