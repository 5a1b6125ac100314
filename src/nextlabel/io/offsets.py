"""Spans from tools that run in a browser, which may count an emoji as two characters."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from nextlabel.io.layout import Vote
from nextlabel.notes import counted, note

Span = dict[str, Any]
Counting = Callable[[str], dict[int, int] | range]
"""From a text, each offset as a tool counts it to the same place in code points."""


def code_points(text: str) -> range:
    return range(len(text) + 1)


def utf16_units(text: str) -> dict[int, int] | range:
    if max(text, default="") <= "\uffff":
        return code_points(text)
    return _places([1 + (one > "\uffff") for one in text])


def _without_returns(text: str) -> dict[int, int] | range:
    """A browser makes one character of a Windows line end."""
    if "\r\n" not in text:
        return code_points(text)
    return _places([int(pair != ("\r", "\n")) for pair in pairwise("." + text)])


def _places(widths: list[int]) -> dict[int, int]:
    return {offset: at for at, offset in enumerate(accumulate(widths, initial=0))}


def placed(spans: Sequence[Span], text: str, countings: Sequence[Counting]) -> list[Span] | None:
    """In code points, by the first counting that fits. None if none does, or if spans overlap.

    >>> span = {"start": 3, "end": 7, "label": "city", "text": "Oslo"}
    >>> placed([span], "\U0001f600 Oslo", [code_points, utf16_units])
    [{'start': 2, 'end': 6, 'label': 'city'}]
    """
    ways, found = [counting(text) for counting in countings] if spans else [], set()
    for span in spans:
        start, end, said = span.get("start"), span.get("end"), span.get("text")
        if (
            type(start) is not int
            or type(end) is not int
            or not isinstance(span.get("label"), str | int)
        ):
            return None
        places = ((way[start], way[end]) for way in ways if start in way and end in way)
        fitting = (one for one in places if _reads_as(text[one[0] : one[1]], said))
        if (place := next(fitting, None)) is None:
            return None
        found.add((*place, span["label"]))
    ordered = sorted(found, key=lambda span: span[:2])
    if any(later[0] < earlier[1] for earlier, later in pairwise(ordered)):
        return None
    return [{"start": start, "end": end, "label": label} for start, end, label in ordered]


def _reads_as(words: str, said: Any) -> bool:
    """Label Studio trims a span's text, and spells its line breaks out."""
    if not isinstance(said, str):
        return bool(words.strip())
    return bool(words.strip()) and words.split() in (said.split(), said.replace("\\n", " ").split())


def placed_votes(
    votes: Sequence[Vote], texts: Sequence[Any], countings: Sequence[Counting]
) -> list[Vote]:
    """Spans that give their text show how they count. The others are taken to count in the way
    that most often puts their ends at the ends of words, and else in the first way."""
    texts = [text if isinstance(text, str) else "" for text in texts]

    def misfits(counting: Counting) -> int:
        each = ((texts[vote.row], vote.answer) for vote in votes if vote.answer)
        return sum(_misfits(placed(spans, text, [counting]), text) for text, spans in each)

    usual = min(countings, key=misfits) if len(countings) > 1 else countings[0]
    kept, lost = [], []
    for vote in votes:
        spans = vote.answer or []
        has_texts = all("text" in span for span in spans)
        ways = [usual, *countings, _without_returns] if has_texts else [usual]
        if (found := placed(spans, texts[vote.row], ways)) is None:
            lost.append(vote.row)
        else:
            kept.append(vote._replace(answer=vote.answer and found))
    if lost:
        note(
            f"Ignoring {counted(len(lost), 'answer')} with spans that overlap or do not fit the "
            f"text. The first is on row {lost[0] + 1}."
        )
    return kept


def _misfits(spans: list[Span] | None, text: str) -> int:
    if spans is None:
        return 2
    within = (text[max(at - 1, 0) : at + 1] for one in spans for at in (one["start"], one["end"]))
    edges = (text[at] for one in spans for at in (one["start"], one["end"] - 1))
    is_one_word = re.compile(r"[0-9A-Za-z\u00c0-\u052f]{2}").fullmatch
    return sum(map(bool, map(is_one_word, within))) + sum(map(str.isspace, edges))
