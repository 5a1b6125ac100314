"""The task of giving each row a number: a measurement, or a score on a rubric."""

from collections.abc import Sequence
from contextlib import suppress
from math import nan
from statistics import fmean
from typing import Any

from nextlabel.errors import NextlabelError, quoted

LARGEST = 1e150
"""Beyond it, squared errors overflow."""
APART = 0.3
"""Answers conflict if they span more than this share of the scale, or else of their own size."""


def _readings(texts: Sequence[str]) -> list[tuple[float | None, float | None]]:
    """Each with a decimal point, and with a decimal comma. An answer has no unit: 5k is not 5."""
    import polars as pl  # which `status` does without

    from nextlabel.features.numbers import readings

    found = readings(pl.Series(texts, dtype=pl.String)).rows()
    return [(None, None) if unit else (point, comma) for point, comma, unit in found]


def with_decimal_points(answers: list[Any]) -> list[Any]:
    """A column of answers, respelt plainly. If it shows decimal commas and no decimal point, a
    point in it parts thousands.

    >>> with_decimal_points(["2,5", "1.250", "1,250", None]), with_decimal_points(["1,250", "$1.5"])
    (['2.5', '1250', '1.25', None], ['1,250', '1.5'])
    """
    texts = list({answer for answer in answers if isinstance(answer, str)})
    found = _readings(texts)
    marks = {(point is not None, comma is not None) for point, comma in found}
    has_commas = (False, True) in marks and (True, False) not in marks
    respelt = {
        text: repr(number).removesuffix(".0")
        for text, (point, comma) in zip(texts, found, strict=True)
        if (number := comma if has_commas or point is None else point) is not None
        if has_commas or "," not in text or None in (point, comma)
    }
    return [respelt.get(one, one) if isinstance(one, str) else one for one in answers]


class Numbers:
    def __init__(self, scale: Sequence[float] | None = None) -> None:
        self.scale = scale

    def parse(self, answer: Any) -> float:
        """
        >>> [Numbers().parse(answer) for answer in (3, "3,5", " -1,234.5", "1e3")]
        [3.0, 3.5, -1234.5, 1000.0]
        """
        try:
            number = float(str(answer))
        except ValueError:
            found = [one for one in _readings([str(answer)])[0] if one is not None]
            if len(found) > 1 and "," in str(answer):
                either = " or ".join(f"{one:g}" for one in found)
                raise NextlabelError(f"{quoted(answer)} could be {either}.") from None
            number = found[0] if found else nan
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
