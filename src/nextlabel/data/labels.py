"""Labels as people give them: blanks, skips, the names of classes, and structured values."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from nextlabel.errors import NextlabelError, quoted

ClassName: TypeAlias = str | int | float | bool
SKIP = "(skip)"
MOST_CLASSES, MOST_NAME_CHARACTERS = 10_000, 1000
PADDED = re.compile(r"0\d[\d.]*|\d+\.\d*[1-9]0+")


def is_blank(answer: Any) -> bool:
    """None, NaN, pandas' NA or nothing but spaces."""
    if isinstance(answer, str):
        return not answer.strip()
    if isinstance(answer, bytes):
        return False
    return answer is None or str(answer) in ("nan", "<NA>", "NaT")


def is_skip(answer: Any) -> bool:
    return isinstance(answer, str) and "(" in answer and loose(answer) == SKIP


def class_name(answer: Any) -> ClassName:
    if is_blank(answer):
        raise NextlabelError("A class needs a name: got a blank.")
    if isinstance(answer, str):
        if loose(answer) == SKIP:
            raise NextlabelError(f"{SKIP} cannot be a class: in a sheet it skips the row.")
        if len(answer.strip()) > MOST_NAME_CHARACTERS:
            raise NextlabelError(
                f"A class's name has at most {MOST_NAME_CHARACTERS:,} characters: got {quoted(answer)}."
            )
        return answer.strip()
    if not isinstance(answer, int | float) or abs(answer) == math.inf:
        raise NextlabelError(f"A class is a text, a number or true/false: got {quoted(answer)}.")
    return answer


def loose(name: Any) -> str:
    """A spelling that survives a typist and a spreadsheet.

    >>> loose(" Needs  Review"), loose("01.0"), loose(1.0), loose("TRUE")
    ('needs review', '1', '1', '1')
    """
    text = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    if number := re.fullmatch(r"\+?(-?)(\d+)(?:\.(\d*))?", text):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".removesuffix(".")
    text = text.removesuffix(".") or text
    return {"true": "1", "false": "0"}.get(text, text)


def is_padded(answer: Any) -> bool:
    """A spreadsheet strips zeros but does not add these, so 01 and 1.10 are codes of their own."""
    return isinstance(answer, str) and bool(PADDED.fullmatch(answer.strip()))


def places_in(names: Iterable[Any], labels: Iterable[Any]) -> np.ndarray:
    """Where each label is among some names."""
    places = {name: at for at, name in enumerate(names)}
    return np.array([places[label] for label in labels], np.int64)


def name_array(names: Sequence[ClassName]) -> np.ndarray:
    """Classes as an array in which none changes type."""
    return np.array(names, None if len(set(map(type, names))) == 1 else object)


def declared(names: Iterable[Any]) -> list[ClassName]:
    """Check a list of classes. "a" and "A" may differ; 1 and "1" may not."""
    checked = [class_name(name) for name in names]
    if len(checked) > MOST_CLASSES:
        raise NextlabelError(f"{len(checked):,} classes is past the limit of {MOST_CLASSES:,}.")
    alike: dict[str, list[ClassName]] = {}
    for name in checked:
        for other in alike.setdefault(loose(name), []):
            if name == other or type(name) is not type(other):
                raise NextlabelError(f"{quoted(other)} and {quoted(name)} are the same class.")
        alike[loose(name)].append(name)
    return checked


def hashable(value: Any) -> Hashable:
    """A stand-in for any label in a set or a dict. A label may be a list, or a list of dicts.

    >>> hashable("spam"), hashable([{"start": 4, "end": 9}])
    ('spam', ((('end', 9), ('start', 4)),))
    """
    if isinstance(value, list):
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        return tuple(sorted((key, hashable(part)) for key, part in value.items()))
    return value


def label_codes(labels: Iterable[Any]) -> list[int]:
    """A whole number for each label, the same for equal ones."""
    codes: dict[Hashable, int] = {}
    return [codes.setdefault(hashable(label), len(codes)) for label in labels]


def map_distinct(function: Callable[[Any], Any], labels: Sequence[Any]) -> list[Any]:
    """`function` of each label, called once for each distinct one."""
    keys = list(map(hashable, labels))
    found = {key: function(label) for key, label in dict(zip(keys, labels, strict=True)).items()}
    return [found[key] for key in keys]


def objects(values: Iterable[Any]) -> np.ndarray:
    """An array with an element for each value, even if the values are lists."""
    return np.fromiter(values, object)


def packed(values: np.ndarray) -> np.ndarray:
    """An array that can be saved without a pickle: objects become the bytes of their JSON."""
    is_plain = values.dtype != object
    return values if is_plain else np.frombuffer(json.dumps(values.tolist()).encode(), "S1")


def unpacked(values: np.ndarray) -> np.ndarray:
    return objects(json.loads(values.tobytes())) if values.dtype == "S1" else values


def has_value(values: np.ndarray) -> np.ndarray:
    """Which of some objects are not None."""
    return values != objects([None])
