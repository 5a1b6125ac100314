"""Features in a project's cache: whole, or a part at a time for rows that are not in memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from nextlabel.data.containers import Rows, compact, take
from nextlabel.data.lazy import LazyRows
from nextlabel.data.parallel import run_jobs, waves
from nextlabel.features.cache import load_arrays, save_arrays
from nextlabel.features.features import Features
from nextlabel.features.recipes import TableRecipe
from nextlabel.notes import counted, hushed, progress

NAMES = ("table", "vectors", "opening", "data", "indices", "indptr", "shape", "sources")
PART_ROWS = 8192


def load_or_make(folder: Path, make: Callable[[], Features]) -> Features:
    if found := load_arrays(folder, NAMES):
        parts = found["data"], found["indices"], found["indptr"]
        words = sparse.csr_array(parts, shape=tuple(found["shape"]))
        sources = tuple(found["sources"].tolist())
        return Features(found["table"], found["vectors"], words, found["opening"], sources)
    made = make()
    words = made.sparse
    arrays = (made.table, made.vectors, made.opening, words.data, words.indices, words.indptr)
    shapes = np.array(words.shape), np.array(made.sources, np.int64)
    save_arrays(folder, dict(zip(NAMES, (*arrays, *shapes), strict=True)))
    return made


def apply_quietly(
    recipe: TableRecipe, root: str | None, cache: Path | None, rows: Rows
) -> Features:
    """One block's features. The pass as a whole reports the progress."""
    with hushed():
        return recipe.apply(rows, cache, root)


class StoredFeatures(LazyRows):
    """Each part is made once, by whichever process first needs it, so an interruption loses little."""

    def __init__(self, rows: LazyRows, recipe: TableRecipe, folder: Path, root: str | None) -> None:
        self.rows, self.folder, self.apply = rows, folder, partial(apply_quietly, recipe, root)
        sizes = np.diff([*range(0, len(rows), PART_ROWS), len(rows)]).tolist()
        super().__init__(sizes, self.apply(None, rows.empty))
        self.cells *= 3  # the sparse words, and the encoder's second vector

    def read(self, part: int, where: np.ndarray) -> Features:
        def make() -> Features:
            # Embeddings are kept apart, since they outlast a change of the other columns.
            cache = self.folder.parent / "embedded" / str(part)
            return self.apply(cache, take(self.rows, slice(*self.starts[part : part + 2])))

        return load_or_make(self.folder / str(part), make)[compact(where)]

    def prepare(self) -> None:
        left = [at for at in range(len(self.starts) - 1) if not (self.folder / str(at)).exists()]
        title = f"Making the features of {counted(int(np.diff(self.starts)[left].sum()), 'row')}"
        with progress(title, len(left), shown=bool(left)) as advance:
            for some in waves(left):
                run_jobs(lambda part: len(self.read(part, np.arange(0))), some, threaded=False)
                advance(len(some))
