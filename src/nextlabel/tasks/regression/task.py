"""The task of giving each row a number: a measurement, or a score on a rubric."""

from collections.abc import Sequence
from decimal import Decimal
from math import isclose, isfinite
from numbers import Real
from statistics import fmean
from typing import Any

from nextlabel.errors import NextlabelError, quoted
from nextlabel.project import Capability
from nextlabel.tasks.base import Task, lazy
from nextlabel.tasks.regression.answers import LARGEST, parse_number

APART = 0.3
"""Answers conflict if they span more than this share of the scale, or else of their own size."""


class Regression(Task):
    capabilities = frozenset(
        {
            Capability.SCALE,
            Capability.DEVIATIONS,
            Capability.OWN_MODEL,
            Capability.TEST_ROWS,
            Capability.PREDICT_FILE,
            Capability.SEARCH,
            Capability.SHARES,
            Capability.SHIPPING,
        }
    )
    dtype = float
    no_answer = "holds no number on the scale"
    examples = 1.0, 4.5
    trainer_class = lazy(".trainer", "NumberTrainer")
    evaluator_class = lazy(".evaluator", "NumberEvaluator")
    lesson_class = lazy(".lesson", "NumberLesson")
    form_class = lazy(".form", "NumberForm")
    target_class = lazy(".target", "NumberTarget")
    columns_class = lazy(".columns", "NumberColumns")
    experiment_class = lazy(".experiment", "NumberExperiment")

    def parse(self, answer: Any) -> float:
        number, scale = parse_number(answer), self.settings.scale
        if scale and not scale[0] <= number <= scale[1]:
            raise NextlabelError(
                f"{quoted(answer)} is off the scale of {scale[0]:g} to {scale[1]:g}."
            )
        return number

    def check(self, value: Any) -> float:
        if type(value) not in (int, float):
            raise NextlabelError(f"{quoted(value)} is not a number.")
        return self.parse(value)

    def merge(self, values: Sequence[float]) -> float:
        return fmean(values)

    def same(self, value: Any, other: Any) -> bool:
        """A workbook keeps only 15 digits of a number for sure."""
        are_numbers = isinstance(value, float) and isinstance(other, float)
        return isclose(value, other, rel_tol=1e-14) if are_numbers else value == other

    def differ(self, values: Sequence[float], share: float = APART) -> bool:
        scale = self.settings.scale
        size = scale[1] - scale[0] if scale else max(map(abs, values))
        return max(values) - min(values) > share * size

    def checked_scale(self, scale: Any) -> list[float]:
        try:
            low, high = map(float, scale.split(",") if isinstance(scale, str) else scale)
        except (TypeError, ValueError):
            low = high = 0.0
        if not -LARGEST < low < high < LARGEST:
            raise NextlabelError(
                f"A scale is the lowest and the highest answer, such as 1,5: got {quoted(scale)}."
            )
        return [low, high]

    def checked_labels(self, labels: list[Any]) -> list[float]:
        for value in labels:
            if not (isinstance(value, Real | Decimal) and isfinite(value)):
                raise NextlabelError(f"y_labelled must be finite numbers: got {quoted(value)}.")
        return list(map(float, labels))
