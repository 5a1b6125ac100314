"""Numbers in files, which a spreadsheet may have rounded on the way."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.io.layout import Shape
from nextlabel.project.frames import DEVIATION, LABEL
from nextlabel.tasks.columns import Columns, labels_in
from nextlabel.tasks.regression.answers import with_decimal_points

FEWEST_TO_SHOW_ROUNDING, ALIKE = 10, 0.7


class NumberColumns(Columns):
    shape = Shape.NUMBER
    certainty, certainty_is_a_share = DEVIATION, False

    def imported(
        self, file: Path, frame: Any, name: str, classes: Collection[Any]
    ) -> tuple[list[Any], list[Any]]:
        return self.answers(frame, name), []

    def answers(self, frame: pl.DataFrame, name: str) -> list[Any]:
        return with_decimal_points(labels_in(frame, name, ()))

    def cells(self, values: np.ndarray, has_label: np.ndarray) -> pl.Series:
        return pl.Series(LABEL, np.where(has_label, values, np.nan)).fill_nan(None)

    def rounded(
        self, values: np.ndarray, certainty: np.ndarray, is_guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.where(is_guess, _short(values, certainty), values), _short(certainty, certainty)

    def compare(self, told: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return same_numbers(told.astype(float), written.astype(float))


def _short(numbers: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Without the digits that lie far below the deviation."""
    digits = 2 - np.floor(np.log10(np.where(deviations > 0, deviations, 1e-9)))
    rounded = numbers.copy()
    for kept in np.unique(digits):
        rounded[digits == kept] = numbers[digits == kept].round(int(kept))
    return rounded


def same_numbers(told: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which numbers are as written, and which may be that or a correction.

    A number that is the written one rounded is the same if the whole column was rounded alike.

    >>> same_numbers(np.array([2.0, 3.0, 9.0]), np.array([2.0, 3.14, 1.0]))
    (array([ True, False, False]), array([False,  True, False]))
    """
    exact = np.isclose(told, written, rtol=2e-7, atol=0)  # a trip through 32 bits keeps no more
    size = np.floor(np.log10(np.where(abs(written) > 0, abs(written), 1)))
    units = [np.full(len(told), unit) for unit in (0.25, 0.5, 5, *10.0 ** np.arange(-12, 7))]
    units += [10 ** (size + 1 - digits) for digits in range(1, 8)]
    best, unsure, lines = exact, np.zeros(len(told), bool), np.count_nonzero(~np.isnan(written))
    for unit in units:
        steps, found = written / unit, told / unit
        is_whole = abs(found - np.rint(found)) < 1e-6
        survived = (exact & ~is_whole).sum()
        nearest = is_whole & (abs(found - steps) <= 0.500001)
        for is_so in (
            nearest,
            *(abs(found - way(steps)) < 1e-6 for way in (np.trunc, np.floor, np.ceil)),
        ):
            rounded = is_so & ~exact
            if rounded.sum() >= FEWEST_TO_SHOW_ROUNDING and (is_so | exact).sum() >= ALIKE * lines:
                best = max(best, is_so | exact, key=np.count_nonzero)
            elif rounded.sum() > survived and (is_so is nearest or (is_so | exact).all()):
                unsure |= rounded & ((told != 0) | (unit <= 1))
    return best, unsure & (best is exact)
