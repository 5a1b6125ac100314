"""Numbers as people write them."""

import re
from contextlib import suppress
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


def parse_number(answer: Any) -> float:
    """
    >>> [parse_number(answer) for answer in (3, "3,5", " -1,234.5", "1e3")]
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
    return number
