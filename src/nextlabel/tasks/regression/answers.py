"""Numbers as people write them."""

from collections.abc import Sequence
from math import isfinite, nan
from typing import Any

from nextlabel.errors import NextlabelError, quoted

LARGEST = 1e150
"""Beyond it, squared errors overflow."""


def _readings(texts: Sequence[str]) -> list[dict[str, float]]:
    """Each text's value under each decimal mark that fits. An answer has no unit: 5k is not 5."""
    from nextlabel.features.numbers import read_number  # `status` does without Polars

    return [
        {mark: value for mark, value in zip(".,", one[:2], strict=True) if isfinite(value)}
        if not one.unit
        else {}
        for one in map(read_number, texts)
    ]


def _meanings(text: str, values: dict[str, float]) -> list[float]:
    """By itself, 1.234 has a decimal point, but 1,234 could have either mark."""
    return [*values.values()][: 2 if "," in text else 1]


def with_decimal_points(answers: list[Any]) -> list[Any]:
    """A column of answers, respelt plainly. It may show that its decimal mark is the comma.

    >>> with_decimal_points(["2,5", "1.250", "1,250", None]), with_decimal_points(["1,250", "$1.5"])
    (['2.5', '1250', '1.25', None], ['1,250', '1.5'])
    """
    texts = list({answer for answer in answers if isinstance(answer, str)})
    found, respelt = _readings(texts), {}
    has_commas = {mark for values in found if len(values) == 1 for mark in values} == {","}
    for text, values in zip(texts, found, strict=True):
        meant = [values[","]] if has_commas and values else _meanings(text, values)
        respelt[text] = repr(meant[0]).removesuffix(".0") if len(meant) == 1 else text
    return [respelt[answer] if isinstance(answer, str) else answer for answer in answers]


def parse_number(answer: Any) -> float:
    """
    >>> [parse_number(answer) for answer in (3, "3,5", " -1,234.5", "1e3")]
    [3.0, 3.5, -1234.5, 1000.0]
    """
    text, other = str(answer), list[float]()
    try:
        number = float(text)
    except ValueError:
        number, *other = _meanings(text, *_readings([text])) or [nan]
    if other:
        raise NextlabelError(f"{quoted(answer)} could be {number:g} or {other[0]:g}.")
    if not abs(number) < LARGEST:
        raise NextlabelError(f"{quoted(answer)} is not a number.")
    return number
