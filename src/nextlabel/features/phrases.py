"""A few words that set a group of rows apart: phrases of a text, or what a table's cells hold."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import rel_entr

from nextlabel.features.columns import CATEGORY, DATE, NUMBER, Column, to_numeric
from nextlabel.features.ngrams import UNSPACED, WORD
from nextlabel.features.plan import MOST_CATEGORIES
from nextlabel.features.recipes import joined_texts
from nextlabel.io.cells import as_text

PHRASES, CANDIDATES, MOST_WORDS, MOST_CHARACTERS, MOST_COLUMNS = 4, 60, 3, 500, 200
CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
COMMON, EVENLY = 0.02, 0.3
"""A word is filler if it is in this share of the rows, and its groups explain less of that."""


class Term(NamedTuple):
    text: str
    parts: tuple[str, ...]
    """Its words, or its column. A group's phrases share none."""
    is_of_words: bool = False


def key_phrases(
    frame: pl.DataFrame, plan: Sequence[Column], groups: Sequence[np.ndarray]
) -> list[list[str]]:
    """For each group of the frame's rows, the terms that are commonest in it and rarest outside.

    >>> frame = pl.DataFrame({"age": [20, 21, 22, 60, 61, 62]})
    >>> key_phrases(frame, [Column("age", NUMBER)], [np.arange(3), np.arange(3, 6)])
    [['age up to 22'], ['age over 22']]
    """
    terms, holds = _terms(frame, plan)
    if not terms:
        return [[] for _ in groups]
    overall = np.asarray(holds.mean(axis=0))
    inside = np.array([holds[group].mean(axis=0) for group in groups])
    sizes = np.array([len(group) for group in groups])
    scores = _divergence(inside, overall)
    explained = sizes @ scores / sizes.sum() / _entropy(overall).clip(1e-4)
    is_filler = (overall > COMMON) & (
        explained < EVENLY * explained[overall > COMMON].max(initial=0)
    )
    filler = {terms[at].text for at in np.flatnonzero(is_filler) if terms[at].is_of_words}
    weights = np.array([_weight(term, filler) for term in terms])
    is_telling = (inside > overall) & (
        inside * sizes[:, None] > np.minimum(sizes, 2)[:, None] - 0.5
    )
    return [_best(terms, own) for own in scores * weights * is_telling]


def _divergence(share: np.ndarray, usual: np.ndarray) -> np.ndarray:
    usual = usual.clip(1e-9, 1 - 1e-9)
    return rel_entr(share, usual) + rel_entr((1 - share).clip(0), 1 - usual)


def _entropy(share: np.ndarray) -> np.ndarray:
    return -rel_entr(share, 1) - rel_entr((1 - share).clip(0), 1)


def _weight(term: Term, filler: set[str]) -> float:
    """A phrase says more than its words do, unless it starts or ends with filler."""
    if not term.is_of_words:
        return 1
    return 0.1 if {term.parts[0], term.parts[-1]} & filler else 0.4 + 0.6 * len(term.parts)


def _best(terms: list[Term], scores: np.ndarray) -> list[str]:
    found, used = list[str](), set[str]()
    for at in np.argsort(-scores, kind="stable")[:CANDIDATES]:
        if scores[at] > 0.05 * scores.max() and used.isdisjoint(terms[at].parts):
            found.append(terms[at].text)
            used.update(terms[at].parts)
    return found[:PHRASES]


def _terms(frame: pl.DataFrame, plan: Sequence[Column]) -> tuple[list[Term], sparse.csr_array]:
    """Every term, and a matrix that says which rows hold each."""
    found = dict(_phrases(texts)) if (texts := joined_texts(frame, plan)) else {}
    for column in [one for one in plan if one.kind in (CATEGORY, NUMBER, DATE)][:MOST_COLUMNS]:
        describe = _categories if column.kind == CATEGORY else _ranges
        for text, holds in describe(frame[column.name], column):
            found[Term(f"{column.name}{text}", (column.name,))] = np.flatnonzero(holds).tolist()
    rows = np.array([row for own in found.values() for row in own], np.int64)
    columns = np.arange(len(found)).repeat(np.array([*map(len, found.values())], np.int64))
    return [*found], sparse.csr_array(
        (np.ones(len(rows)), (rows, columns)), (len(frame), len(found))
    )


def _phrases(texts: list[str]) -> Iterator[tuple[Term, list[int]]]:
    word = re.compile(rf"(?:{WORD})(?:['\u2019]\w+)?")
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, text in enumerate(texts):
        words = word.findall(text[:MOST_CHARACTERS].lower())
        runs = (zip(*(words[at:] for at in range(n + 1)), strict=False) for n in range(MOST_WORDS))
        for phrase in dict.fromkeys(phrase for run in runs for phrase in run):
            rows.setdefault(phrase, []).append(row)
    gap = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
    for phrase, own in rows.items():
        if len(own) > 1:
            yield Term(gap.sub("", " ".join(phrase)), phrase, is_of_words=True), own


def _categories(cells: pl.Series, column: Column) -> Iterator[tuple[str, np.ndarray]]:
    texts = as_text(cells).str.strip_chars().replace("", None).fill_null("empty")
    for value, _ in Counter(texts.to_list()).most_common(MOST_CATEGORIES):
        yield f": {value}", (texts == value).to_numpy()


def _ranges(cells: pl.Series, column: Column) -> Iterator[tuple[str, np.ndarray]]:
    """Each is cut at a row's own cell, so that it reads as the file does."""
    values = to_numeric(cells, column.kind, column.spelling)[:, 0]
    if not (known := np.count_nonzero(~np.isnan(values))):
        return
    cuts = values.argsort()[(np.array(CUTS) * (known - 1)).astype(int)]
    over = "after" if column.kind == DATE else "over"
    for at, text in zip(cuts, as_text(cells.gather(cuts)), strict=True):
        text = f"{values[at]:.4g}" if cells.dtype.is_float() and abs(values[at]) < 1000 else text
        yield f" up to {text}", values <= values[at]
        yield f" {over} {text}", values > values[at]
