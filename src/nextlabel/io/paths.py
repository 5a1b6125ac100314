"""Paths into a nested value, such as `data.text`, `choices.0.text` or `messages.user`.

A shipped folder runs this too, so it uses only the standard library.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nextlabel.io.cells import from_json
from nextlabel.io.chats import ROLES, USER, turns_of

ABSENT = object()
POSITION = re.compile(r"-?[0-9]{1,9}")


def dotted(path: str) -> str:
    """
    >>> dotted("$.choices[0].text"), dotted(".labels[].name"), dotted("labels.*.name")
    ('choices.0.text', 'labels.name', 'labels.name')
    """
    path = re.sub(r"\[\*?\]|\.\*(?=\.)|^\$?\.", "", path.strip())
    return re.sub(r"\[(-?[0-9]+)\]", r".\1", path)


def splits(path: str) -> Iterator[tuple[str, str | None]]:
    """Each way to read it as a key and the rest, longest key first, since a key may hold dots.

    >>> list(splits("a.b.c"))
    [('a.b.c', None), ('a.b', 'c'), ('a', 'b.c')]
    """
    yield path, None
    at = len(path)
    while (at := path.rfind(".", 0, at)) >= 0:
        yield path[:at], path[at + 1 :]


def is_under(path: str, others: Iterable[str]) -> bool:
    """Whether it is one of them, or leads into one."""
    return any(f"{path}.".startswith(f"{other}.") for other in others)


def overlap(path: str, other: str) -> bool:
    return is_under(path, [other]) or is_under(other, [path])


def value_at(value: Any, path: str | None) -> Any:
    """Or ABSENT. In a list, a name gives that field of every item; in a chat, what a role said.

    >>> value_at({"tags": [{"name": "a"}, {"name": "b"}]}, "tags.name")
    ['a', 'b']
    >>> value_at([{"role": "user", "content": "Hi"}], "user")
    'Hi'
    """
    if path is None:
        return value
    if isinstance(value := from_json(value), Mapping):
        for key, rest in splits(path):
            if key in value and (found := value_at(value[key], rest)) is not ABSENT:
                return found
    if not isinstance(value, list):
        return ABSENT
    step, _, rest = path.partition(".")
    if POSITION.fullmatch(step):
        is_there = -len(value) <= int(step) < len(value)
        return value_at(value[int(step)], rest or None) if is_there else ABSENT
    if path in ROLES and (turns := turns_of(value)):
        return "\n".join(turn.text for turn in turns if turn.role == ROLES[path]) or ABSENT
    each = [found for item in value if (found := value_at(item, path)) is not ABSENT]
    each = [one for found in each for one in (found if isinstance(found, list) else [found])]
    return each if each or not value else ABSENT


def without(value: Any, path: str) -> Any:
    """A copy that lacks the field, or the value itself if it has none there.

    >>> without({"a": {"b": 1, "c": 2}}, "a.b")
    {'a': {'c': 2}}
    """
    if value_at(value, path) is ABSENT:
        return value
    if isinstance(value := from_json(value), Mapping):
        rests = dict(splits(path))
        return {
            key: without(one, str(rests[key])) if key in rests else one
            for key, one in value.items()
            if key != path
        }
    (step, _, rest), turns = path.partition("."), turns_of(value)
    if turns and path in ROLES:
        return [one for one, turn in zip(value, turns, strict=True) if turn.role != ROLES[path]]
    if not POSITION.fullmatch(step):
        return [without(item, path) for item in value]
    at = int(step) % len(value)
    if turns and int(step) < 0 and turns[at].role == USER:
        return value  # a chat that is still to be answered ends with the question
    is_whole = not rest or (turns and value_at(value[at], rest) == turns[at].text)
    return value[:at] + ([] if is_whole else [without(value[at], rest)]) + value[at + 1 :]
