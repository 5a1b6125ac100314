"""The task of giving each row a number: a measurement, or a score on a rubric."""

import re
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from nextlabel.errors import NextlabelError, quoted

LARGEST = 1e150
"""Beyond it, squared errors overflow."""
DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
GROUPED = re.compile(r"[+-]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})")
APART = 0.3
"""Answers conflict if they span more than this share of the scale, or else of their own size."""


class Numbers:
    def __init__(self, scale: Sequence[float] | None = None) -> None:
        self.scale = scale

    def parse(self, answer: Any) -> float:
        """
        >>> [Numbers().parse(answer) for answer in (3, "3,5", " -1,234.5", "1e3")]
        [3.0, 3.5, -1234.5, 1000.0]
        """
        text = str(answer).strip().replace("\u2212", "-")
        if THOUSANDS.fullmatch(text):
            raise NextlabelError(
                f"{quoted(answer)} could be {text.replace(',', '')} or {text.replace(',', '.')}."
            )
        if GROUPED.fullmatch(text) or DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", "" if GROUPED.fullmatch(text) else ".")
        number = float("nan")
        with suppress(ValueError):
            number = float(text)
        if not abs(number) < LARGEST:
            raise NextlabelError(f"{quoted(answer)} is not a number.")
        if self.scale and not self.scale[0] <= number <= self.scale[1]:
            low, high = self.scale
            raise NextlabelError(f"{quoted(answer)} is off the scale of {low:g} to {high:g}.")
        return number

    def find(self, answer: Any) -> float | None:
        with suppress(NextlabelError):
            return self.parse(answer)
        return None

    def current(self, value: float) -> float:
        return value

    def name_of(self, value: float | None) -> float | None:
        return value

    def merge_answers(self, values: Sequence[float]) -> float:
        return fmean(values)

    def differ(self, values: Sequence[float], share: float = APART) -> bool:
        size = self.scale[1] - self.scale[0] if self.scale else max(map(abs, values))
        return max(values) - min(values) > share * size
