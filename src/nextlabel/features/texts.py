"""A row's text as the model reads it. A shipped folder runs this too, so it needs no library."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any

from nextlabel.features.passages import shortened
from nextlabel.io.cells import from_json
from nextlabel.io.chats import SYSTEM, turns_of

EDGE = 2
"""The characters at each end of a passage by which it is looked for. It has five or more."""


def row_text(cells: Sequence[str], columns: Sequence[Mapping[str, Any]]) -> str:
    """From its text columns' cells, with nested ones as JSON. `columns` are from `Column.as_read`.

    >>> column = {"is_read_whole": True, "boilerplate": [fingerprint("Be brief.", "")]}
    >>> chat = '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]'
    >>> row_text([chat], [column])
    'Hi'
    """
    if not columns[0].get("is_read_whole"):
        return evened(" ".join(cells)).replace("\n", " ")
    whole, kept, traces = list[str](), list[str](), list[str]()
    for cell, column in zip(cells, columns, strict=True):
        for text in filter(None, prompt_and_rest(cell)[::-1]):
            whole.append(text)
            for known in column["boilerplate"]:
                if passage := _passage_in(text, known):
                    text = evened(text.replace(passage, "\n"))
                    traces.append(passage[: known["trace"]])
            kept.append(text)
    return shortened("\n".join(filter(None, kept + traces)) or "\n".join(whole))


def fingerprint(passage: str, trace: str) -> dict[str, Any]:
    """Enough to find a passage in a text, but not to read it. `trace` is its first words, or none."""
    start, end = re.escape(passage[:EDGE]), re.escape(passage[-EDGE:])
    return {
        "pattern": f"(?s){start}.{{{len(passage) - 2 * EDGE}}}{end}",
        "digest": sha256(passage.encode()).hexdigest(),
        "trace": len(trace),
    }


def _passage_in(text: str, known: Mapping[str, Any]) -> str | None:
    pattern, after = re.compile(known["pattern"]), 0
    while found := pattern.search(text, after):
        if sha256(found[0].encode()).hexdigest() == known["digest"]:
            return found[0]
        after = found.start() + 1
    return None


def prompt_and_rest(cell: str) -> tuple[str, str]:
    """A chat's system prompt, if any, and the cell's other words, without JSON's punctuation."""
    if (value := from_json(cell)) is cell:
        return "", evened(cell)
    if turns := turns_of(value):
        prompt = (turn.text for turn in turns if turn.role == SYSTEM)
        rest = (turn.text for turn in turns if turn.role != SYSTEM)
        return evened("\n".join(prompt)), evened("\n".join(rest))
    return "", evened("\n".join(_values_in(value)))


def _values_in(value: Any) -> Iterator[str]:
    """A text speaks for itself. A number means nothing without its key."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from [f"{key} {part}"] if isinstance(part, int | float) else _values_in(part)
    elif isinstance(value, list):
        for part in value:
            yield from _values_in(part)
    elif value is not None:
        yield str(value)


def evened(text: str) -> str:
    """With one space between words, and no empty line."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
