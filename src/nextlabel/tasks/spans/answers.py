"""Spans as people and files give them, and where they lie in a row's text."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, NamedTuple, TypeGuard
from unicodedata import normalize

from nextlabel.errors import NextlabelError, quoted
from nextlabel.project import Classes

FORMS = (
    'Give `city: Paris; date: 3 May`, or a list such as [{"start": 4, "end": 9, "label": "city"}].'
)
COLONS, SEMICOLONS = ":\uff1a", ";\uff1b"
"""The second are those of a Chinese or Japanese keyboard."""
NEXT_PHRASE = re.compile(rf"[{SEMICOLONS}\n]\s*(?=[^{COLONS}{SEMICOLONS}\n]+[{COLONS}])")
QUOTES = ("'\u2018\u2019", '"\u201c\u201d')
IN_CONTEXT = re.compile(r"(.*?)\[(.+)\](.*)", re.DOTALL)
UNSEEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]*")
SPELLINGS = {
    "start": ("start", "start_offset"),
    "end": ("end", "end_offset"),
    "label": ("label", "labels"),
    "text": ("text",),
}
"""The second are doccano's and Label Studio's."""
MOST_CHARACTERS = 2**31


class Mark(NamedTuple):
    """A span by its offsets, by its text, or by both."""

    label: Any
    start: int | None = None
    end: int | None = None
    text: str | None = None


def phrases_in(cell: str, classes: Classes) -> list[Mark]:
    """They may be in round brackets, as a sheet of conflicts shows them.

    >>> [(one.label, one.text) for one in phrases_in("a:b: Paris; time: 9:30; or so", Classes(["a:b"]))]
    [('a:b', 'Paris'), ('time', '9:30; or so')]
    """

    def phrase(part: str) -> Mark:
        cuts = [found.start() for found in re.finditer(f"[{COLONS}]", part)]
        known = [cut for cut in cuts if classes.find(part[:cut]) is not None]
        cut = max(known, default=min(cuts, default=0))
        if not (label := part[:cut].strip()) or not (text := part[cut + 1 :].strip()):
            raise NextlabelError(
                f"{quoted(cell)} does not say which words are of which class. {FORMS}"
            )
        return Mark(label, text=text)

    said = cell.strip()
    if said[:1] + said[-1:] == "()" and not any(str(name)[0] == "(" for name in classes.listed):
        said = said[1:-1]
    return list(map(phrase, NEXT_PHRASE.split(re.sub(f"[{SEMICOLONS}]$", "", said))))


def mark_of(item: Any) -> Mark:
    """From a dict, or from `(start, end, label)`."""
    if isinstance(item, Mapping):
        start, end, label, text = (
            next((item[name] for name in names if item.get(name) is not None), None)
            for names in SPELLINGS.values()
        )
    elif isinstance(item, list | tuple) and len(item) == 3:
        (start, end, label), text = item, None
    else:
        raise NextlabelError(f"{quoted(item)} is not a span. {FORMS}")
    label = label[0] if isinstance(label, list) and len(label) == 1 else label
    if label is None or isinstance(label, list | Mapping):
        raise NextlabelError(f"The span {quoted(item)} needs one label.")
    text = text if isinstance(text, str) else None
    if start is None and end is None and text:
        return Mark(label, text=text)
    if not (_is_offset(start) and _is_offset(end) and start < end):
        raise NextlabelError(
            f"The span {quoted(item)} needs a start and a later end, in whole characters from 0."
        )
    return Mark(label, int(start), int(end), text)


def _is_offset(number: Any) -> TypeGuard[float]:
    is_number = isinstance(number, Real) and not isinstance(number, bool)
    return is_number and 0 <= number < MOST_CHARACTERS and number == int(number)


def placed(marks: Sequence[Mark], text: str) -> list[Mark]:
    """Each with its offsets and its text, or else an error that says why it is not in this text."""
    found = [_checked(mark, text) for mark in marks if mark.start is not None]
    phrases = Counter(mark for mark in marks if mark.start is None)
    # The longest first, so that the York in New York is not taken for another mention of York.
    for mark in sorted(phrases, key=lambda mark: -len(mark.text or "")):
        places = free_places(mark.text or "", text, found)
        if not places:
            raise NextlabelError(
                f"{quoted(mark.text)} is not in the text, or only within another span. "
                "Spell it exactly as it is there."
            )
        if not _is_whole(text, places[0]) and not IN_CONTEXT.fullmatch(mark.text or ""):
            raise NextlabelError(
                f"{quoted(mark.text)} is only part of a word in the text. If you mean that, put it "
                "in brackets, as in `city: [Paris]ian`."
            )
        if len(places) != phrases[mark]:
            raise NextlabelError(
                f"{quoted(mark.text)} has {len(places)} places in the text, and is given "
                f"{phrases[mark]}. Give it once for each, or pick one by the words around it, "
                "as in `city: to [Paris] and`."
            )
        found += [Mark(mark.label, start, end, text[start:end]) for start, end in places]
    return [_checked(mark, text) for mark in found]


def _checked(mark: Mark, text: str) -> Mark:
    label, start, end, said = mark
    assert start is not None
    assert end is not None
    if text.startswith("'") and text[start:end] != said == text[start + 1 : end + 1]:
        start, end = start + 1, end + 1  # a CSV file has put an apostrophe before a formula
    where = f"The span from {start} to {end}"
    if end > len(text):
        raise NextlabelError(f"{where} ends past the text's {len(text):,} characters.")
    if said is not None and said != text[start:end]:
        raise NextlabelError(
            f"{where} holds {quoted(text[start:end])}, not {quoted(said)}. Offsets count code "
            "points from 0, as Python does, and the end is not included."
        )
    if UNSEEN.fullmatch(text, start, end):
        raise NextlabelError(f"{where} holds nothing but spaces.")
    return Mark(label, start, end, text[start:end])


def free_places(phrase: str, text: str, taken: Sequence[Mark]) -> list[tuple[int, int]]:
    """Where a phrase stands, outside some spans: as whole words if it ever does.

    >>> free_places("an", "an ant, an ox", []), free_places("[an] ox", "an ant, an ox", [])
    ([(0, 2), (8, 10)], [(8, 10)])
    """
    ways = [("", phrase, "")]
    if parts := IN_CONTEXT.fullmatch(phrase):
        ways.append((parts[1], parts[2], parts[3]))
    places: list[tuple[int, int]] = []
    spellings: list[Callable[[str], str]] = [re.escape, _as_it_looks]
    for way, spelt in product(ways, spellings):
        if places := _places(text, *map(spelt, way)):
            break
    whole = [one for one in places if _is_whole(text, one)]
    return [
        (start, end)
        for start, end in whole or places
        if not any(start < (mark.end or 0) and (mark.start or 0) < end for mark in taken)
    ]


def _places(text: str, before: str, phrase: str, after: str) -> list[tuple[int, int]]:
    """The words around one place may also be those around the next."""
    pattern = f"(?={before}({phrase}){after})" if before else f"({phrase})(?={after})"
    return list(dict.fromkeys(found.span(1) for found in re.finditer(pattern, text)))


def _as_it_looks(phrase: str) -> str:
    """A pattern that allows for what a typist cannot see: kinds of space, accent and quotation mark."""

    def pattern(piece: str) -> str:
        alike = next((marks for marks in QUOTES if piece in marks), None)
        forms = alike or dict.fromkeys([piece, normalize("NFD", piece)])
        return r"\s+" if piece.isspace() else f"(?:{'|'.join(map(re.escape, forms))})"

    return "".join(map(pattern, re.findall(r"\s+|.", normalize("NFC", phrase))))


def _is_whole(text: str, place: tuple[int, int]) -> bool:
    return not any(_is_within_a_word(text, end) for end in place)


def _is_within_a_word(text: str, place: int) -> bool:
    """Of letters that have case, or digits. Other scripts may put no space after a word."""
    sides = text[max(place - 1, 0) : place + 1]
    return len(sides) == 2 and all(
        one.isupper() or one.islower() or one.isdigit() or "\u0300" <= one <= "\u036f"
        for one in sides
    )
