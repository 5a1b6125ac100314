"""Greedy trees, for the sharp thresholds that kernels blur."""

from functools import partial
from typing import Any

import numpy as np

from nextlabel.data.parallel import in_threads
from nextlabel.models.default.kernels import Blocks

FOLDS = 4
COLUMN_SHARE, MOST_COLUMNS_TRIED = 0.5, 48
CELLS_PER_TREE = 100_000


class Forest:
    """Each tree skips a quarter of the rows, and scores those. Without `classes`, `y` is numbers,
    in one column or several."""

    def __init__(
        self, rows: Blocks, y: np.ndarray, classes: int | None, random: np.random.Generator
    ) -> None:
        from sklearn import config_context  # texts need no trees, and are spared the import
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        table = rows.named["table"]
        self.columns = np.unique(y) if classes else np.arange(y[0].size)
        self.width = classes or len(self.columns)
        repeats, share = int(np.clip(16_000 // len(y), 4, 8)), round(COLUMN_SHARE * table.shape[1])
        tried = max(min(share, MOST_COLUMNS_TRIED, CELLS_PER_TREE // len(y)), 1)
        folds = [random.permutation(len(y)) % FOLDS for _ in range(repeats)]
        left_out = [fold == number for fold in folds for number in np.unique(fold)]
        seeds = random.integers(2**31, size=len(left_out)).tolist()
        make = (
            partial(DecisionTreeClassifier, criterion="entropy")
            if classes
            else DecisionTreeRegressor
        )

        def grow(at: int) -> Any:
            tree = make(max_features=tried, random_state=seeds[at])
            with config_context(skip_parameter_validation=True):
                return tree.fit(table, y, sample_weight=1.0 - left_out[at], check_input=False)

        self.trees = in_threads(grow, range(len(seeds)))
        self.held_out = np.zeros((len(y), self.width))
        for tree, out in zip(self.trees, left_out, strict=True):
            self.held_out[np.ix_(out, self.columns)] += self._vote(tree, table[out]) / repeats

    def _vote(self, tree: Any, table: np.ndarray) -> np.ndarray:
        return tree.tree_.predict(table).reshape(len(table), len(self.columns))

    def scores(self, rows: Blocks) -> np.ndarray:
        scores = np.zeros((len(rows), self.width))
        scores[:, self.columns] = sum(self._vote(tree, rows.named["table"]) for tree in self.trees)
        return scores / len(self.trees)
