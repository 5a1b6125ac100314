"""What a folder is to read of a project's rows, and those rows as a program would pass them."""

import re
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, as_dense, as_matrix, is_matrix
from nextlabel.errors import NextlabelError
from nextlabel.features.columns import CATEGORY, DATE, IMAGE, KINDS, NUMBER, TEXT, VECTOR, Column
from nextlabel.features.corpus import Corpus
from nextlabel.features.dates import DAY_FIRST, MONTH_FIRST, date_numbers
from nextlabel.features.frames import as_frame
from nextlabel.features.images import sources_of
from nextlabel.features.numbers import read_number, usual_unit
from nextlabel.io.cells import cells_of, match_column
from nextlabel.io.nested import fields_of, with_fields
from nextlabel.runner.cells import cells_read, column_cells, read_vectors, spelt
from nextlabel.runner.measures import read_measures
from nextlabel.runner.reader import Reader, terms_of

TERMS_ALONE, TERMS_BESIDE_AN_ENCODER = 4096, 256
RAMPS, MOST_RAMPED = 8, 64
MANY_COPIES, MARKS_SAMPLE = 5, 5000
LONG_NUMBER = re.compile(r"\d{6}")
"""It may be a card's, a phone's or an account's."""


def raw_rows(corpus: Corpus, rows: Rows, columns: list[dict[str, Any]]) -> list[Any]:
    """Some rows like the corpus's, as dicts with those columns."""
    names = [column["name"] for column in columns]
    if is_matrix(corpus.rows):
        return [dict(zip(names, row, strict=True)) for row in as_dense(as_matrix(rows)).tolist()]
    return as_dicts(pl.DataFrame(fields_of(as_frame(rows), names)), columns, corpus.root)


def as_dicts(frame: pl.DataFrame, columns: list[dict[str, Any]], root: str | None) -> list[Any]:
    """`root` is where the paths of images start."""
    frame = with_fields(frame, (one["name"] for one in columns if one["kind"] == IMAGE))
    images = image_names(columns, frame.columns)
    cells = (sources_of(one, root) if one.name in images else cells_of(one) for one in frame)
    return [dict(zip(frame.columns, row, strict=True)) for row in zip(*cells, strict=True)]


def image_names(columns: list[dict[str, Any]], names: list[str]) -> list[str]:
    found = (match_column(one["name"], names) for one in columns if one["kind"] == IMAGE)
    return [name for name in found if name]


def described(columns: list[Column], rows: list[Any]) -> list[dict[str, Any]]:
    """As a `Reader` takes them. Vectors are brought to about unit length."""
    found = [column.as_read() for column in columns]
    for column in found:
        del column["remark"]
        name = column["name"]
        if column["kind"] == CATEGORY:  # a column of two values has a flag for only one
            others = {*map(spelt, cells_read(rows, column))} - {"", *column["categories"]}
            column["unflagged"] = [*others] if len(others) == len(column["categories"]) == 1 else []
            column["has_others"] = len(others) > len(column["unflagged"])
        if column["kind"] in (NUMBER, DATE):
            column |= _spelling(column, column_cells(rows, name))
        if column["kind"] == DATE:
            column["bounds"] = _bounds(column, rows)
        if column["kind"] == VECTOR:
            vectors = read_vectors(column_cells(rows, name), name, column["width"])
            column["length"] = float(np.linalg.norm(vectors, axis=1).mean()) or 1.0
    return found


def _bounds(column: dict[str, Any], rows: list[Any]) -> list[list[float]]:
    """The least and the most of each part of a date. Beyond them, a student has learnt nothing."""
    (days,) = read_measures(rows, [column])
    parts = np.vstack([date_numbers(days[np.isfinite(days)]), column["centre"]])
    return [parts.min(axis=0).tolist(), parts.max(axis=0).tolist()]


def _spelling(column: dict[str, Any], cells: list[Any]) -> dict[str, Any]:
    """The file's own words for a blank, its currencies, and the marks with which it writes cells
    that could be read in two ways."""
    texts = Counter(spelt(cell) for cell in cells if isinstance(cell, str))
    blanks = [t for t, size in texts.items() if size >= MANY_COPIES and not re.search(r"\d", t)]
    if column["kind"] == DATE:
        has_order = column["spelling"] in (DAY_FIRST, MONTH_FIRST)
        return {"blanks": blanks, "marks": "/-" * has_order}
    written, found = " ".join(map(str, cells[:MARKS_SAMPLE])), list(map(read_number, texts))
    return {
        "blanks": blanks,
        "marks": "".join(mark for mark in ".," if re.search(rf"[{mark}]\d{{3}}\b", written)),
        "currencies": sorted({one.currency for one in found} - {""}),
        "unit": usual_unit(pl.Series([*texts.elements()], dtype=pl.String))
        if column["unit"] is None
        else column["unit"],
    }


def unread_cells(reader: Reader, rows: list[Any]) -> Counter[str]:
    """For each column of numbers, dates or categories, how many of these rows it costs their label."""
    table, usual = reader.table(rows), reader.about["usual_gaps"]
    names = [one["name"] for kind in (NUMBER, DATE, CATEGORY) for one in reader.columns(kind)]
    each = zip(names, table.misspelt, table.gaps, usual, strict=False)  # `usual` goes on to texts
    return +Counter({name: int((bad | gap & (not ok)).sum()) for name, bad, gap, ok in each})


def learnt_terms(reader: Reader, rows: list[Any]) -> dict[str, Any]:
    """The commonest words and pairs, and the knots of each measure's ramps."""
    texts = reader.texts(rows) if reader.columns("text") else []
    copies, counts, spread = Counter(texts), Counter[str](), Counter[str]()
    for text, size in copies.items():
        spread.update(terms := sorted(terms_of(text)))
        counts.update(dict.fromkeys(terms, size))
    # A text that was merely sent twice must not be spelt out in the folder.
    common = [
        (term, count)
        for term, count in counts.most_common()
        if (spread[term] > 1 or count >= MANY_COPIES) and not LONG_NUMBER.search(term)
    ]
    if texts and not (common or reader.encoder or reader.columns(*{*KINDS} - {TEXT})):
        raise NextlabelError(
            "No word is in more than one of these texts, so a folder would have nothing to go by. "
            "Add rows, or use an encoder: `nextlabel columns PROJECT --encoder auto`."
        )
    common = common[: TERMS_BESIDE_AN_ENCODER if reader.encoder else TERMS_ALONE]
    measures, knots = reader.table(rows)[0], list[tuple[int, float, float]]()
    for at, values in enumerate(measures if len(measures) <= MOST_RAMPED else ()):
        ramps = RAMPS if 2 * len(measures) <= MOST_RAMPED else RAMPS // 2
        cuts = np.unique(np.quantile(values, np.linspace(0, 1, ramps + 1), method="nearest"))
        knots += [(at, *ends) for ends in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)]
    return {
        "terms": [term for term, _ in common],
        "rarity": [round(1 + np.log(len(texts) / count), 3) for _, count in common],
        "knots": knots,
    }
