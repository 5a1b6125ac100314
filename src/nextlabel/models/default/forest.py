"""Greedy trees, for the sharp thresholds that kernels blur."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from nextlabel.data.parallel import in_threads
from nextlabel.models.default.blocks import Blocks

FOLDS = 4
MOST_COLUMNS_TRIED = 48
CELLS_PER_TREE = 100_000


def _grown(
    make: Callable[..., Any], table: np.ndarray, y: np.ndarray, random: np.random.Generator
) -> tuple[list[Any], list[np.ndarray], int]:
    """Trees, the rows that each one skips, and how many skip each row."""
    repeats = int(np.clip(16_000 // len(y), 4, 12))
    tried = min(
        max(int(0.7 * table.shape[1]), 1), MOST_COLUMNS_TRIED, max(CELLS_PER_TREE // len(y), 1)
    )
    folds = [random.permutation(len(y)) % FOLDS for _ in range(repeats)]
    left_out = [fold == number for fold in folds for number in np.unique(fold)]

    def grow(job: tuple[np.ndarray, int]) -> Any:
        tree = make(max_features=tried, random_state=job[1])
        with config_context(skip_parameter_validation=True):
            return tree.fit(table, y, sample_weight=1.0 - job[0], check_input=False)

    seeds = random.integers(2**31, size=len(left_out)).tolist()
    return in_threads(grow, list(zip(left_out, seeds, strict=True))), left_out, repeats


class Forest:
    """Each tree skips a quarter of the rows, and scores those."""

    def __init__(
        self, rows: Blocks, y: np.ndarray, classes: int, random: np.random.Generator
    ) -> None:
        table, self.seen, self.classes = rows.named["table"], np.unique(y), classes
        make = partial(DecisionTreeClassifier, criterion="entropy")
        self.trees, left_out, repeats = _grown(make, table, y, random)
        self.held_out = np.zeros((len(y), classes))
        for tree, out in zip(self.trees, left_out, strict=True):
            self.held_out[np.ix_(out, self.seen)] += (
                tree.predict_proba(table[out], check_input=False) / repeats
            )

    def scores(self, rows: Blocks) -> np.ndarray:
        table, scores = rows.named["table"], np.zeros((len(rows), self.classes))
        scores[:, self.seen] = sum(
            tree.predict_proba(table, check_input=False) for tree in self.trees
        )
        return scores / len(self.trees)


class NumberForest:
    """The same for numbers, whose scores are one column."""

    def __init__(self, rows: Blocks, y: np.ndarray, random: np.random.Generator) -> None:
        table, self.held_out = rows.named["table"], np.zeros((len(y), 1))
        self.trees, left_out, repeats = _grown(DecisionTreeRegressor, table, y, random)
        for tree, out in zip(self.trees, left_out, strict=True):
            self.held_out[out, 0] += tree.predict(table[out], check_input=False) / repeats

    def votes(self, rows: Blocks) -> np.ndarray:
        table = rows.named["table"]
        return np.column_stack([tree.predict(table, check_input=False) for tree in self.trees])

    def scores(self, rows: Blocks) -> np.ndarray:
        return self.votes(rows).mean(axis=1, keepdims=True)
