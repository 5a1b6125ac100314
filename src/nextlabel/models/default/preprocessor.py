"""What the unlabelled rows teach: how to scale and smooth features before any label is known."""

from typing import Any

import numpy as np

from nextlabel.data.containers import Matrix
from nextlabel.data.linalg import folded, squared_norms, unit_length
from nextlabel.data.pool import Pool
from nextlabel.features.features import FEWEST_EMBEDDING_COLUMNS, Features
from nextlabel.models.default.kernels import SMALL, Blocks
from nextlabel.models.default.neighbourhood import Neighbourhood

WIDE_TABLE = 100
"""With more numeric columns, a table is also read as an embedding."""
MOST_EMBEDDING_COLUMNS = 1024
QUANTILES = 65
RAMPS = 8
PLAIN_DEVIATIONS = 3.0
"""Within about this many, `plain` keeps a number as it is."""
NEIGHBOURS = 15
ANCHORS = 4000


class TablePreprocessor:
    """A table in several forms, each with its numbers first and then its 0/1 flags.

    `even` has a mean of each number's rank and arcsinh, so that neither a long tail nor a crowd
    decides, and `near` moves that towards the row's neighbours. `ramps` cuts each number's range into
    pieces. `plain` tames only the far tails, so sums stay sums and outliers stand out.
    """

    def __init__(self, pool: np.ndarray, sources: np.ndarray) -> None:
        self.is_number = ((pool != 0) & (pool != 1)).any(axis=0)
        self.is_wide = self.is_number.sum() > WIDE_TABLE
        self.knots = []
        for column in np.sort(pool[:, self.is_number].T):
            values = np.unique(column[np.linspace(0, len(pool) - 1, QUANTILES).astype(int)])
            below, up_to = column.searchsorted(values), column.searchsorted(values, "right")
            self.knots.append((values, (below + up_to) / (2 * len(pool))))
        ranks, squashed = self._both(pool)
        self.lowest, self.span = squashed.min(axis=0), np.ptp(squashed, axis=0) + 1e-6
        self.spreads = ranks.std(axis=0) + 1e-6, squashed.std(axis=0) + 1e-6
        numbers, flags = sources[self.is_number], sources[~self.is_number]
        self.sources = dict.fromkeys(["even", "near", "plain"], np.concatenate([numbers, flags]))
        self.sources["ramps"] = np.r_[numbers.repeat(RAMPS), flags]
        self.plain_spread = self._plain(pool).std(axis=0) + 1e-6
        even = self._even(ranks, squashed, pool[:, ~self.is_number])
        self.neighbourhood = None if self.is_wide else Neighbourhood(even)

    def _both(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.asfortranarray(table[:, self.is_number])
        ranks = np.empty_like(numbers)
        for at, knots in enumerate(self.knots):
            ranks[:, at] = np.interp(numbers[:, at], *knots)
        return ranks, np.arcsinh(numbers)

    def _even(self, ranks: np.ndarray, squashed: np.ndarray, flags: np.ndarray) -> np.ndarray:
        return np.hstack([(ranks / self.spreads[0] + squashed / self.spreads[1]) / 2, flags])

    def _plain(self, table: np.ndarray) -> np.ndarray:
        return np.arcsinh(table[:, self.is_number] / PLAIN_DEVIATIONS)

    def __call__(self, table: np.ndarray) -> dict[str, np.ndarray]:
        (ranks, squashed), flags = self._both(table), table[:, ~self.is_number]
        blocks = {"table": np.ascontiguousarray(table), "even": self._even(ranks, squashed, flags)}
        if self.neighbourhood is None:
            return blocks
        blocks |= {"near": self.neighbourhood(blocks["even"]), "ramps": blocks["even"]}
        if self.knots:
            # Over consecutive ramps, distances add up along the axes and can bend at a threshold.
            place = RAMPS * (ranks + (squashed - self.lowest) / self.span) / 2
            ramps = (place[..., None] - np.arange(RAMPS, dtype=np.float32)).clip(0, 1)
            blocks["ramps"] = np.hstack([ramps.reshape(len(table), RAMPS * len(self.knots)), flags])
            blocks["plain"] = np.hstack([self._plain(table) / self.plain_spread, flags])
        return blocks


def _neighbour_mean(rows: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The mean of each row's nearest anchors."""
    size = min(NEIGHBOURS, len(anchors))

    def mean(some: np.ndarray) -> np.ndarray:
        return anchors[np.argpartition(some @ anchors.T, -size, axis=1)[:, -size:]].mean(axis=1)

    return Pool(rows).map(mean, width=4 * max(len(anchors), size * rows.shape[1]))


def _axis_scaling(rows: np.ndarray, floor: float, power: float) -> np.ndarray:
    """A map that scales each principal axis by a power of its variance."""
    variances, axes = np.linalg.eigh(rows.T @ rows)
    return axes * (variances.clip(0) + floor * variances.mean() + 1e-6) ** power


class VectorPreprocessor:
    """Embeddings three ways: `broad` stresses what varies over the pool, `fine` mutes what varies
    between neighbours, and `smooth` moves each row towards its neighbours."""

    def __init__(self, pool: np.ndarray) -> None:
        self.centre = pool.mean(axis=0)
        self.sample = self.centred(pool[:: -(-len(pool) // ANCHORS)])
        self.to_broad = _axis_scaling(self.sample, floor=0.2, power=0.25)
        local = self.sample - _neighbour_mean(self.sample, self.sample)
        self.to_fine = _axis_scaling(local, floor=2, power=-0.5)
        self.anchors = unit_length(self.sample @ self.to_fine)
        self.smooth_sample = self._smooth(self.anchors)

    def centred(self, rows: np.ndarray) -> np.ndarray:
        return unit_length(rows - self.centre)

    def _smooth(self, fine: np.ndarray) -> np.ndarray:
        return unit_length(fine + 2 * _neighbour_mean(fine, self.anchors))

    def __call__(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        rows = self.centred(vectors)
        broad, fine = unit_length(rows @ self.to_broad), unit_length(rows @ self.to_fine)
        return {"broad": broad, "fine": fine, "smooth": self._smooth(fine)}


def _openings(rows: Features) -> list[np.ndarray]:
    """Each encoder's state at the first word."""
    return [some for some in (rows.opening, np.hsplit(rows.strong, 2)[1]) if some.shape[1]]


class Preprocessor:
    """Turns features into the blocks that the members read. It never changes once made.

    Where there is a strong encoder, `vectors` reads its embeddings, and `small` the other one's.
    """

    def __init__(self, pool: Features) -> None:
        self.table = self.vectors = self.small = None
        self.narrow = pool.vectors.shape[1] < FEWEST_EMBEDDING_COLUMNS
        narrow = pool.vectors[:, : self.narrow * FEWEST_EMBEDDING_COLUMNS]
        self.narrow_scale = narrow.mean(axis=0), narrow.std(axis=0) + 1e-12
        if (table := self._table(pool)).shape[1]:
            extra = np.arange(narrow.shape[1]) + max(pool.sources, default=0) + 1
            self.table = TablePreprocessor(table, np.r_[pool.sources, extra].astype(int))
        if (vectors := self._vectors(pool)) is not None:
            self.vectors = VectorPreprocessor(vectors)
        if pool.strong.shape[1]:
            self.small = VectorPreprocessor(pool.vectors[:, : pool.opening.shape[1]])
        self.opening_centres = [opening.mean(axis=0) for opening in _openings(pool)]
        rows_with = np.bincount(pool.sparse.indices, minlength=pool.sparse.shape[1])
        rarity = 1 + np.log((1 + len(pool)) / (1 + rows_with))
        self.word_weights = (rarity * np.where(rows_with > 1, 1, 0.1)).astype(np.float32)

    def __deepcopy__(self, memo: Any) -> "Preprocessor":
        return self

    def _table(self, rows: Features) -> np.ndarray:
        if not self.narrow:
            return rows.table
        return np.hstack([rows.table, (rows.vectors - self.narrow_scale[0]) / self.narrow_scale[1]])

    def _vectors(self, rows: Features) -> np.ndarray | None:
        wide, most = rows.vectors, MOST_EMBEDDING_COLUMNS
        if rows.strong.shape[1]:
            wide = np.hstack([np.hsplit(rows.strong, 2)[0], wide[:, rows.opening.shape[1] :]])
            most += wide.shape[1] - rows.vectors.shape[1]
        elif self.narrow:
            if self.table is None or not self.table.is_wide:
                return None
            wide = np.arcsinh(rows.table)
        return wide if wide.shape[1] <= most else folded(wide, most)

    def __call__(self, rows: Features) -> Blocks:
        blocks: dict[str, Matrix] = {}
        if self.table is not None:
            blocks |= self.table(self._table(rows))
        if self.vectors is not None and (vectors := self._vectors(rows)) is not None:
            blocks |= self.vectors(vectors)
        if self.small is not None:
            small = self.small(rows.vectors[:, : len(self.small.centre)])
            blocks |= {SMALL + view: small[view] for view in ("broad", "smooth")}
        if openings := _openings(rows):
            pairs = zip(openings, self.opening_centres, strict=True)
            blocks["opening"] = unit_length(np.hstack([unit_length(a - b) for a, b in pairs]))
        if rows.sparse.shape[1]:
            words = rows.sparse.copy()
            words.data *= self.word_weights[words.indices]
            lengths = np.sqrt(squared_norms(words)).astype(np.float32)
            words.data /= np.maximum(lengths, 1e-12).repeat(np.diff(words.indptr))
            blocks["words"] = words
        return Blocks(**blocks)
