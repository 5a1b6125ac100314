"""The one error that nextlabel raises on purpose, and help in wording it."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from math import inf
from numbers import Real
from operator import index
from typing import Any


class NextlabelError(ValueError):
    """Input that cannot be used. The message names the cause, and nothing was changed."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_passwords(message))


class MoreAnswersNeeded(NextlabelError):
    """`save_model` needs about `needed` more answers. Their rows now come first in every ask."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


def without_passwords(text: str) -> str:
    """Those in a database's URL, also once it has been taken for a path and has lost a slash.

    >>> without_passwords("postgresql:/ann:p@ss@db/shop?sslpassword=x&port=1")
    'postgresql:/ann:***@db/shop?sslpassword=***&port=1'
    """
    if ":/" not in text and ":\\" not in text:
        return text
    text = re.sub(r"(?i)([?&;](?:\w*password|pwd)=)[^&;\s]+", r"\1***", text)
    return re.sub(
        r"(?i)((?:sql|postgres|db|oracle)[+\w]{0,20}:[/\\]+[^:/\s]*:).*@", r"\1***@", text
    )


def quoted(value: Any) -> str:
    """A user's value for a message: short, with control characters spelt out."""
    text = repr(value.item() if hasattr(value, "item") and not getattr(value, "ndim", 0) else value)
    text = without_passwords(text)
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Iterable[Any], most: int = 8) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(quoted(value) for value in values[:most]) + more


def choices(given: Any, known: Iterable[Any], most: int = 12) -> str:
    """The nearest of `known` to a misspelt value, or else the list."""
    known = list(known)
    near = get_close_matches(str(given)[:200], [str(value) for value in known], n=1)
    return f"Did you mean {quoted(near[0])}?" if near else f"Choose from {listed(known, most)}."


def whole_number(name: str, value: Any, least: int = 0, most: int = 10**100) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise NextlabelError(
            f"{name} must be a whole number, {least} or more: got {quoted(value)}."
        )
    if value > most:
        raise NextlabelError(f"{name} is past the limit of {most:,g}: got {quoted(value)}.")
    return index(value)


def number_within(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        span = f" from {least:g} to {most:,g}" * (most < inf)
        raise NextlabelError(f"{name} must be a number{span}: got {quoted(value)}.")
    return float(value)


def number_between(name: str, value: Any, low: float, high: float = inf) -> float:
    """Like `number_within`, but finite limits are themselves refused."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low < value and (value < high or high == inf)):
        span = f"between {low:g} and {high:g}" if high < inf else f"above {low:g}"
        raise NextlabelError(f"{name} must be a number {span}: got {quoted(value)}.")
    return float(value)


def one_of(name: str, value: Any, known: Iterable[Any]) -> None:
    if value not in (known := list(known)):
        raise NextlabelError(
            f"{name} cannot be {quoted(value)}. {choices(value, filter(None, known))}"
        )
