"""Read and write CoNLL: a token on each line with its tag last, and a blank line after each text.

The files that are written have a column between the two, in the manner of CoNLL-U's last. It has
any spacing that is not one space, so that the text can be put together again as it was.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import polars as pl

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import column_of
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import decode, numbered_lines

SUFFIXES = (".conll", ".iob", ".bio")
TAG = re.compile(r"O|([BIESLUM])-(.+)")
"""As in IOB1, IOB2, BIOES, BILOU and BMES."""
VISIBLE = re.compile(r"[^\s\x00-\x1f\x7f-\x9f\ufeff]+")
BEFORE, AFTER, START, END = "SpacesBefore", "SpacesAfter", "Start", "End"
"""The last two are a span's offsets, where it starts or ends in spaces."""
KEPT = ("nl_id", "nl_source")


class Sentence(NamedTuple):
    text: str
    cuts: Sequence[int]
    """Where tokens part, besides at spaces and at the ends of spans."""
    spans: list[dict[str, Any]]
    """In order."""
    cells: dict[str, str]
    """Of the `KEPT` columns."""


class _Token(NamedTuple):
    line: int
    text: str
    notes: dict[str, str]
    position: str | None
    label: str | None


def conll_lines(sentences: Iterable[Sentence]) -> Iterator[bytes]:
    r"""A text of nothing but spaces has no token, and so is left out.

    >>> spans = [{"start": 3, "end": 7, "label": "city"}]
    >>> next(conll_lines([Sentence("To Oslo!", [], spans, {})]))
    b'To\t_\tO\nOslo\tSpacesAfter=\tB-city\n!\t_\tO\n\n'
    """
    for sentence in sentences:
        if lines := "".join(_lines_of(sentence)):
            yield f"{lines}\n".encode()


def _lines_of(sentence: Sentence) -> Iterator[str]:
    text, cuts, spans, cells = sentence
    starts = [span["start"] for span in spans]
    cuts = sorted({0, len(text), *cuts, *starts, *(span["end"] for span in spans)})
    tokens = [one.span() for ends in pairwise(cuts) for one in VISIBLE.finditer(text, *ends)]
    for at, (start, end) in enumerate(tokens):
        is_last = at == len(tokens) - 1
        following = len(text) if is_last else tokens[at + 1][0]
        notes: dict[str, Any] = {} if at else cells | ({BEFORE: text[:start]} if start else {})
        if text[end:following] != ("" if is_last else " "):
            notes[AFTER] = text[end:following]
        tag = "O"
        if (place := bisect_right(starts, start)) and start < (span := spans[place - 1])["end"]:
            is_first = not at or tokens[at - 1][0] < span["start"]
            label = re.sub(r"[\s%]", lambda found: quote(found[0]), str(span["label"]))
            tag = f"{'B' if is_first else 'I'}-{label}"
            notes |= {START: span["start"]} if is_first and span["start"] < start else {}
            notes |= {END: span["end"]} if end < span["end"] <= following else {}
        said = "|".join(f"{name}={quote(str(note), safe='')}" for name, note in notes.items())
        yield f"{text[start:end]}\t{said or '_'}\t{tag}\n"


def read_conll(path: Path, options: ReadOptions) -> Table:
    """A row for each text, with its spans in `label`, or in `nl_label` if it is an export."""
    content, encoding = decode(path, options.encoding)
    runs = groupby(enumerate(numbered_lines(content)), lambda one: one[1][0] - one[0])
    blocks = ([token for _, line in run if (token := _token(*line))] for _, run in runs)
    sentences = list(filter(None, blocks))
    rows = list(map(_row, sentences))
    kept = {name: [tokens[0].notes.get(name) for tokens in sentences] for name in KEPT}
    columns: dict[str, list[Any]] = {"text": [text for text, _ in rows]}
    columns |= {name: cells for name, cells in kept.items() if any(cells)}
    columns["nl_label" if KEPT[1] in columns else "label"] = [spans for _, spans in rows]
    frame = pl.DataFrame([column_of(*column) for column in columns.items()])
    return Table(frame, [tokens[0].line for tokens in sentences], [encoding, "CoNLL"])


def is_conll(lines: Sequence[str]) -> bool:
    """Whether each is a word and its tag, and some tag starts a span."""
    words = [line.split() for line in lines if not line.startswith(("#", "-DOCSTART-"))]
    tags = [TAG.fullmatch(one[-1]) if 1 < len(one) < 6 else None for one in words]
    return len(tags) > 1 and all(tags) and any(tag and tag[1] for tag in tags)


def label_of(tag: str) -> str | None:
    return found[2] if (found := TAG.fullmatch(tag)) else tag


def tagged_text(words: Sequence[str], tags: Sequence[str]) -> tuple[str, list[dict[str, Any]]]:
    """The text that some words make, and its spans. A bare class counts as I-class."""
    positions = [found[1] if (found := TAG.fullmatch(tag)) else "I" for tag in tags]
    each = zip(words, positions, map(label_of, tags), strict=True)
    return _row([_Token(0, word or " ", {}, position, label) for word, position, label in each])


def _token(line: int, written: str) -> _Token | None:
    """None for a comment, or for the line that starts a document."""
    fields = [
        one.strip(" ") for one in re.split("\t" if "\t" in written else " +", written.strip(" \t"))
    ]
    tag = TAG.fullmatch(fields[-1]) if len(fields) > 1 else None
    parts = [part.partition("=") for part in fields[1].split("|")] if len(fields) == 3 else []
    notes = {name: unquote(note) for name, equals, note in parts if equals}
    is_ours = notes or fields[1:2] == ["_"]
    if (fields[0] == "-DOCSTART-" and not is_ours) or (not tag and written.startswith("#")):
        return None
    if not tag or not all(notes.get(name, "0").isdecimal() for name in (START, END)):
        raise NextlabelError(
            f"line {line}, {quoted(written)}, is not a token and then a tag such as O or B-city."
        )
    return _Token(line, fields[0], notes, tag[1], tag[2] and unquote(tag[2]))


def _row(tokens: list[_Token]) -> tuple[str, list[dict[str, Any]]]:
    pieces, spans = [tokens[0].notes.get(BEFORE, "")], list[dict[str, Any]]()
    start, is_ours, going_on = len(pieces[0]), KEPT[1] in tokens[0].notes, None
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        end, notes = start + len(token.text), token.notes
        if token.label and (token.label != going_on or token.position in ("B", "S", "U")):
            spans.append({"start": int(notes.get(START, start)), "end": end, "label": token.label})
        if token.label:
            spans[-1]["end"] = int(notes.get(END, end))
        going_on = token.label if token.position in ("B", "I", "M") else None
        is_joined = not following or (not is_ours and _are_wide(token.text[-1], following.text[0]))
        pieces += token.text, notes.get(AFTER, "" if is_joined else " ")
        start = end + len(pieces[-1])
    return "".join(pieces), spans


def _are_wide(*characters: str) -> bool:
    """As Chinese and Japanese are, which have no spaces."""
    return all(
        unicodedata.east_asian_width(one) in "WF" and "HANGUL" not in unicodedata.name(one, "")
        for one in characters
    )
