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
RESPELT = str.maketrans("\u2212\uff0d\uff0e\u00a0\u202f\u2019", "--.  '")
SPACED = re.compile(r"[+-]?\d{1,3}([ ']\d{3})+([.,]\d+)?")
ACCOUNTANTS_MINUS = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")
WITH_COMMA = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?")
WITH_POINT = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")
APART = 0.3
"""Answers conflict if they span more than this share of the scale, or else of their own size."""


def _plain(answer: Any) -> str:
    """With a leading minus, and with no currency or spaces among the digits."""
    text = str(answer).translate(RESPELT).strip().strip("$€£¥ ")
    if negative := ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    return re.sub("[ ']", "", text) if SPACED.fullmatch(text) else text


def with_decimal_points(answers: list[Any]) -> list[Any]:
    """A column of answers, respelt if it shows decimal commas and no decimal point.

    >>> with_decimal_points(["2,5", "1.250", "1,250", None]), with_decimal_points(["2,5", "1.5"])
    (['2.5', '1250', '1.250', None], ['2,5', '1.5'])
    """
    texts = {answer: _plain(answer) for answer in answers if isinstance(answer, str)}
    commas, points = (
        set(filter(form.fullmatch, texts.values())) for form in (WITH_COMMA, WITH_POINT)
    )
    if not commas > points:
        return answers
    respelt = {
        answer: text.replace(".", "").replace(",", ".")
        for answer, text in texts.items()
        if text and text in commas
    }
    return [respelt.get(answer, answer) for answer in answers]


class Numbers:
    def __init__(self, scale: Sequence[float] | None = None) -> None:
        self.scale = scale

    def parse(self, answer: Any) -> float:
        """
        >>> [Numbers().parse(answer) for answer in (3, "3,5", " -1,234.5", "1e3")]
        [3.0, 3.5, -1234.5, 1000.0]
        """
        text = _plain(answer)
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
