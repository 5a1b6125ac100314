"""The ways in which people and programs write several classes."""

import re
from ast import literal_eval
from collections.abc import Iterable, Mapping
from typing import Any

from nextlabel.data.labels import is_blank, loose
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.project import Classes

SEPARATOR = "; "
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
BRACKETED = re.compile(r"""\[(.*)\]|\{(.*)\}|\((\s*["'].*|\s*)\)""", re.DOTALL)
YES, NO = {"1", "yes", "y", "x", "t"}, {"0", "no", "n", "f"}


def names_in_text(text: str, classes: Classes) -> list[Any]:
    """A comma parts names only where each part is a class, since names may have commas.

    >>> known = Classes(["a", "b", "c; d"])
    >>> [names_in_text(cell, known) for cell in ("a; b", "a,b", "a, z", "c; d", "['a' 'b']")]
    [['a', 'b'], ['a', 'b'], ['a, z'], ['c; d'], ['a', 'b']]
    """
    if classes.find(text) is not None:
        return [text]
    if bracketed := BRACKETED.fullmatch(text.strip()):
        return _items(bracketed[bracketed.lastindex or 0], text)
    names = []
    for part in _parts(text, "[;\n]"):
        if classes.find(part) is not None:
            names.append(part)
        else:
            pieces = _parts(part, "[,|]")
            are_known = all(classes.find(piece) is not None for piece in pieces)
            names += pieces if are_known else _parts(part, r"\|")
    if not names:
        raise NextlabelError(f"{quoted(text)} names no class.")
    return names


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, text) if part.strip()]


def _items(inside: str, text: str) -> list[Any]:
    """Of a list as Python, NumPy or a database prints it."""
    if re.fullmatch(r"[\d\s]*", inside):
        return list(map(int, inside.split()))
    items = re.findall(rf"""{QUOTED}|[^\s,;][^,;]*""", inside)
    try:
        return [literal_eval(item) if item[0] in "\"'" else _bare(item) for item in items]
    except (SyntaxError, ValueError):
        raise NextlabelError(f"{quoted(text)} cannot be read as a list of classes.") from None


def _bare(item: str) -> str:
    if re.search(r"""^:|[][{}]|\(["']""", item):  # the rest of a dict, or a list within the list
        raise ValueError
    return item.strip()


def is_ticked(cell: Any, name: Any) -> bool:
    """What a class's own 0/1 cell says."""
    if (spelling := loose(cell)) not in YES | NO:
        got = "nothing" if is_blank(cell) else quoted(cell)
        raise NextlabelError(f"The class {quoted(name)} needs a 1 or a 0, and has {got}.")
    return spelling in YES


def as_ticks(items: list[Any], classes: Classes) -> Mapping[Any, Any] | None:
    """Each class's 0 or 1, if the items are those and not names. Classes may be numbers too.

    >>> as_ticks([0, 1, 0], Classes("abc")), as_ticks([0, 1], Classes([0, 1, 2]))
    ({'a': 0, 'b': 1, 'c': 0}, None)
    """
    if not items or not all(isinstance(item, int | float) and item in (0, 1) for item in items):
        return None
    are_names = len(set(items)) == len(items) and not isinstance(items[0], bool)
    if are_names and (
        len(items) != len(classes.names) or all(classes.find(item) is not None for item in items)
    ):
        return None
    names = classes.listed or range(len(items))
    if len(items) != len(names):
        raise NextlabelError(
            f"{quoted(items)} needs a 0 or a 1 for each of the {len(names):,} classes, or else names."
        )
    return dict(zip(names, items, strict=True))


def are_ticks(answers: list[Any], classes: Classes) -> bool:
    """Whether they are a 0/1 matrix. Among the classes 0 and 1, only a row with a repeat shows it.

    >>> are_ticks([[0, 1], [0, 0]], Classes([0, 1])), are_ticks([[0, 1], [0]], Classes([0, 1]))
    (True, False)
    """
    rows = [row for row in answers if row is not None]
    return all(
        isinstance(row, list) and len(row) == len(classes.names) and all(n in (0, 1) for n in row)
        for row in rows
    ) and any(len(set(row)) < len(row) for row in rows)


def refuse_lacking(columns: Iterable[Any], classes: Classes) -> None:
    """Without its column, a class would seem to apply nowhere."""
    found = set(map(classes.find, columns))
    if lacking := [name for key, name in classes.names.items() if key not in found]:
        raise NextlabelError(
            f"No column is named for {listed(lacking)}, so nothing says where it applies."
        )
