"""From raw rows to a student's inputs."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nextlabel.features.dates import date_numbers
from nextlabel.features.ngrams import START, words_of
from nextlabel.features.passages import LONGEST_TEXT, embed_whole
from nextlabel.features.texts import row_text
from nextlabel.runner.cells import (
    UNKNOWN,
    Codes,
    cells_read,
    column_cells,
    read_categories,
    read_vectors,
    spelt,
)
from nextlabel.runner.encoders import IMAGE_GRAPH, TextEncoder, open_graph, read_images, unit_rows
from nextlabel.runner.measures import read_measures

EFFECTS = "words.npy"


class Read(NamedTuple):
    inputs: np.ndarray
    """The student's."""
    places: np.ndarray
    """For each row, coordinates in which near rows are alike."""
    is_unread: np.ndarray
    """Whether a row is blank, or has a misspelt cell, or a gap that no row of the file had."""
    sizes: np.ndarray = np.zeros(0, np.int64)
    """Where the inputs have a line for each word, how many words each row has."""
    offsets: np.ndarray = np.zeros((0, 2), np.int64)
    """And where each starts and ends."""
    gaps: np.ndarray = np.zeros((0, 0), bool)
    """For each row, which of its parts are blank or cannot be read."""


class Table(NamedTuple):
    """Each part has a column for each row."""

    measures: np.ndarray
    flags: np.ndarray
    gaps: list[np.ndarray]
    misspelt: list[np.ndarray]


def terms_of(text: str) -> set[str]:
    """Its words and pairs of words."""
    words = words_of(START + text)
    return {*words[1:], *map(" ".join, pairwise(words))}


def _side_by_side(*blocks: np.ndarray) -> np.ndarray:
    """With no copy of one that stands alone."""
    first, *others = [block for block in blocks if block.shape[1]] or blocks[:1]
    return np.hstack([first, *others]) if others else first


class Reader:
    def __init__(self, folder: Path, about: dict[str, Any]) -> None:
        self.about = about
        self.encoder = about["encoder"] and TextEncoder(folder, about["encoder"])
        self.graphs = {
            side: open_graph(folder / IMAGE_GRAPH.format(side)) for side in about["sides"]
        }
        self.terms = {term: at for at, term in enumerate(about["terms"])}
        self.words = {word: at for at, word in enumerate(about["words"])}
        self.effects = np.load(folder / EFFECTS).astype(np.float32) if self.words else None
        self.rarity = np.array(about["rarity"], np.float32)
        self.knots = np.array(about["knots"], np.float32)
        self.codes = [Codes(c["categories"], c["unflagged"]) for c in self.columns("category")]

    def columns(self, *kinds: str) -> list[dict[str, Any]]:
        return [column for column in self.about["columns"] if column["kind"] in kinds]

    def __call__(self, rows: Sequence[Any]) -> Read:
        measures, flags, gaps, misspelt = self.table(rows)
        table = np.hstack([measures.T, np.ascontiguousarray(flags.T)])
        places = [table / (2 * len(self.columns("number", "category")) or 1) ** 0.5]
        # Every live row is later than the file's, so its dates must not make it unfamiliar.
        places[0][:, len(self.columns("number")) : len(measures)] = 0
        inputs = [table, self.ramps(measures).T]
        vectors = []
        for column in self.columns("vector", "image"):
            cells, width = column_cells(rows, column["name"]), column["width"]
            if column["kind"] == "image":
                vectors.append(read_images(cells, width, self.graphs.get(width)))
            else:
                vectors.append(read_vectors(cells, column["name"], width) / column["length"])
            gaps.append(np.count_nonzero(vectors[-1], axis=1) == 0)
        if self.columns("text"):
            texts = self.texts(rows)
            inputs += [self.keywords(texts), meaning := self.bag(texts)]
            if self.encoder:
                meaning, opening = self.embedded(texts)
                inputs.append(opening)
            (vectors if self.encoder else places).append(meaning)
            gaps.append(np.array([not text for text in texts]) | ~meaning.any(axis=1))
        found = np.array(gaps).T
        # The student would take a new kind of gap for an average cell, and be sure of its answer.
        is_new = found & ~np.array(self.about.get("usual_gaps", True))
        is_unread = found.all(axis=1) | is_new.any(axis=1) | np.any(misspelt, axis=0)
        both = _side_by_side(*inputs, *vectors), _side_by_side(*places, *vectors)
        return Read(*both, is_unread, gaps=found)

    def plain_inputs(self, rows: Sequence[Any]) -> np.ndarray:
        """The inputs that come before any embedding, and so cost little."""
        measures, flags, *_ = self.table(rows)
        texts = self.texts(rows)
        words = [self.keywords(texts), self.bag(texts)] if texts else []
        return np.hstack([measures.T, flags.T, self.ramps(measures).T, *words])

    def table(self, rows: Sequence[Any]) -> Table:
        measures, flags = [np.zeros((0, len(rows)))], [np.zeros((0, len(rows)), bool)]
        gaps, misspelt = list[np.ndarray](), list[np.ndarray]()
        for kind in ("number", "date"):
            if not (columns := self.columns(kind)):
                continue
            values = read_measures(rows, columns)
            misspelt.extend(np.isinf(values))
            gaps.extend(is_gap := ~np.isfinite(values))
            flags.append(is_gap[[one["has_gaps"] for one in columns]])
            values = np.where(is_gap, np.nan, values)
            if kind == "date":
                each = zip(map(date_numbers, values), columns, strict=True)
                values = np.vstack([parts.clip(*one["bounds"]).T for parts, one in each])
            centres, scales = (np.hstack([one[n] for one in columns]) for n in ("centre", "scale"))
            measures.append((values - centres[:, None]) / scales[:, None])
        if columns := self.columns("category"):
            found = read_categories(rows, columns, self.codes)
            sizes = np.array([codes.size for codes in self.codes])
            places = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
            flags.append(found.T.repeat(sizes, axis=0) == places.astype(np.int32)[:, None])
            gaps.extend((found == [codes[""] for codes in self.codes]).T)
            is_closed = [not column["has_others"] for column in columns]
            misspelt.extend(((found == UNKNOWN) & is_closed).T)
        # A long tail must not decide every distance.
        squashed = np.arcsinh(np.vstack(measures).clip(-1e9, 1e9).astype(np.float32))
        return Table(np.where(np.isnan(squashed), 0, squashed), np.vstack(flags), gaps, misspelt)

    def ramps(self, measures: np.ndarray) -> np.ndarray:
        """Each rises from 0 to 1 between two knots, so that the student can bend at a threshold."""
        if not len(self.knots):
            return measures[:0]
        column, low, high = self.knots.T
        return ((measures[column.astype(int)] - low[:, None]) / (high - low)[:, None]).clip(0, 1)

    def texts(self, rows: Sequence[Any]) -> list[str]:
        columns = self.columns("text")
        cells = (
            [cell if type(cell) is str else spelt(cell) for cell in cells_read(rows, column)]
            for column in columns
        )
        return [row_text(row, columns)[:LONGEST_TEXT] for row in zip(*cells, strict=True)]

    def embedded(self, texts: Sequence[str]) -> Sequence[np.ndarray]:
        """Each text's meaning, and its form."""
        if not self.columns("text")[0].get("is_read_whole"):
            return self.encoder(texts)
        window = self.about["encoder"]["most_tokens"]
        return np.hsplit(embed_whole(texts, lambda some: np.hstack(self.encoder(some)), window), 2)

    def keywords(self, texts: Sequence[str]) -> np.ndarray:
        """For each of the model's outputs, the strongest effect of a text's words, and their sum."""
        if self.effects is None:
            return np.zeros((len(texts), 0), np.float32)
        found = np.zeros((len(texts), 2, self.effects.shape[1]), np.float32)
        for line, text in zip(found, texts, strict=True):
            words = dict.fromkeys(words_of(text))
            effects = self.effects[[self.words[word] for word in words if word in self.words]]
            line[:] = effects.max(axis=0, initial=0), effects.sum(axis=0) / (len(words) or 1) ** 0.5
        return found.reshape(len(texts), -1)

    def bag(self, texts: Sequence[str]) -> np.ndarray:
        """Which of the known terms each text has. Rare terms weigh more."""
        found = np.zeros((len(texts), len(self.terms)), np.float32)
        for line, text in zip(found, texts, strict=True):
            line[[self.terms[term] for term in terms_of(text) if term in self.terms]] = 1
        return unit_rows(found * self.rarity)
