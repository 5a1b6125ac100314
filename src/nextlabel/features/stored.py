"""Features in a project's cache: whole, or a part at a time for rows that are not in memory."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

from nextlabel.data.containers import Rows, Where, compact, count, take
from nextlabel.data.lazy import LazyRows, in_order
from nextlabel.data.parallel import run_jobs, waves
from nextlabel.data.sampling import sample_rows
from nextlabel.features.archive import load_object, save_object
from nextlabel.features.columns import IMAGE
from nextlabel.features.features import Features
from nextlabel.features.lots import Lots
from nextlabel.features.recipes import TableRecipe
from nextlabel.notes import counted, hushed, progress

PART_ROWS, FEW_IMAGES = 8192, 16


def load_or_make(path: Path, make: Callable[[], Features]) -> Features:
    if (found := load_object(path)) is None:
        save_object(path, found := make())
    return found


def apply_quietly(
    recipe: TableRecipe, root: str | None, cache: Path | None, rows: Rows
) -> Features:
    """One block's features. The pass as a whole reports the progress."""
    with hushed():
        return recipe.apply(rows, cache, root)


def features_in_lots(
    rows: Rows, recipe: TableRecipe, root: str | None, at_once: int, folder: Path | None
) -> Lots:
    """Each row is encoded when it is first read."""
    make = partial(_apply_at, rows, recipe, root, folder and folder.parent)
    return Lots(count(rows), make, make(np.arange(0)), at_once, folder and folder / "lots")


def _apply_at(
    rows: Rows, recipe: TableRecipe, root: str | None, cache: Path | None, positions: np.ndarray
) -> Features:
    """A few images that are missing say nothing of the file, so they are read among others."""
    is_few = recipe.of_kind(IMAGE) and 0 < len(positions) < FEW_IMAGES
    others = sample_rows(count(rows), FEW_IMAGES, "images") if is_few else ()
    found = recipe.apply(take(rows, np.append(positions, others).astype(np.int64)), cache, root)
    return found[: len(positions)] if is_few else found


class StoredFeatures(LazyRows):
    """Each part is made once, by whichever process first needs it, so an interruption loses little.

    Rows that are wanted here and there are made by themselves, and kept in `scattered`.
    """

    def __init__(
        self, rows: LazyRows, recipe: TableRecipe, folder: Path, root: str | None, scattered: Lots
    ) -> None:
        self.scattered = scattered
        self.rows, self.folder, self.apply = rows, folder, partial(apply_quietly, recipe, root)
        sizes = np.diff([*range(0, len(rows), PART_ROWS), len(rows)]).tolist()
        super().__init__(sizes, scattered.empty)
        self.cells *= 3  # the sparse words, and the encoder's second vector

    def read(self, part: int, where: np.ndarray) -> Features:
        def make() -> Features:
            # Embeddings are kept apart, since they outlast a change of the other columns.
            cache = self.folder.parent / "embedded" / str(part)
            return self.apply(cache, take(self.rows, slice(*self.starts[part : part + 2])))

        return load_or_make(self.folder / str(part), make)[compact(where)]

    def _gather(self, positions: np.ndarray) -> Features:
        self.prepare(positions)
        if (is_stored := self._are_stored(positions)).all():
            return super()._gather(positions)
        stored, others = positions[is_stored], positions[~is_stored]
        pieces = [(stored, super()._gather(stored))] if len(stored) else []
        return in_order([*pieces, (others, self.scattered[others])], positions)

    def _unmade(self, parts: Iterable[int]) -> list[int]:
        return [part for part in parts if not (self.folder / str(part)).exists()]

    def _are_stored(self, positions: np.ndarray) -> np.ndarray:
        parts = positions // PART_ROWS
        return ~np.isin(parts, self._unmade(np.flatnonzero(np.bincount(parts)).tolist()))

    def lacking(self, positions: np.ndarray) -> np.ndarray:
        return self.scattered.lacking(positions[~self._are_stored(positions)])

    def next_rows(self) -> np.ndarray:
        left = self._unmade(range(len(self.starts) - 1))
        return np.arange(*self.starts[left[0] : left[0] + 2]) if left else np.arange(0)

    def prepare(self, where: Where) -> None:
        positions, sizes = self.positions(where), np.diff(self.starts)
        wanted = np.bincount(positions // PART_ROWS, minlength=len(sizes))
        left = self._unmade(np.flatnonzero(2 * wanted > sizes).tolist())
        title = f"Making the features of {counted(int(sizes[left].sum()), 'row')}"
        with progress(title, len(left), shown=bool(left)) as advance:
            for some in waves(left):
                run_jobs(lambda part: len(self.read(part, np.arange(0))), some, threaded=False)
                advance(len(some))
        self.scattered.prepare(positions[~self._are_stored(positions)])
