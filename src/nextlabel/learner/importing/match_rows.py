"""Find which of a file's rows a project has already."""

from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, count

import numpy as np
import polars as pl

from nextlabel.data.containers import Matrix, Rows, as_matrix, is_matrix, is_sparse, take
from nextlabel.data.duplicates import fingerprints
from nextlabel.data.lazy import LazyRows
from nextlabel.data.pool import in_spans
from nextlabel.features.columns import CATEGORY, DATE, NUMBER, Column, category_texts, to_numeric
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import as_frame, whole_column
from nextlabel.io.cells import as_text
from nextlabel.io.nested import has_field
from nextlabel.learner.importing.incoming import Incoming
from nextlabel.learner.sheets.respelling import unescaped
from nextlabel.project.frames import column_names, project_frame
from nextlabel.project.store import Store

LARGEST_EXACT, SAMPLE = 1e15, 100
CURRENCY_OR_ZONE = r"(\p{Sc}|USD|EUR|GBP|[+-]\d\d:\d\d$)"


Plan = dict[str, tuple[Column | None, str]]
"""For each column, how it is read, and the currency or time zone that goes without saying."""


def _marks(cells: pl.Series) -> pl.Series:
    is_text = cells.dtype == pl.String
    return (
        cells.str.extract(CURRENCY_OR_ZONE)
        if is_text
        else pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    )


def _as_planned(corpus: Corpus) -> list[Column]:
    """A program's cells have types of their own, so only a file's can have been respelt."""
    return corpus.columns if corpus.from_file else []


def _plan(corpus: Corpus, new: pl.DataFrame, columns: list[str]) -> Plan:
    read, old = {one.name: one for one in _as_planned(corpus)}, project_frame(corpus, slice(SAMPLE))

    def usual(name: str) -> str:
        marks = (_marks(frame[name].head(SAMPLE)).drop_nulls() for frame in (old, new))
        return next((some[0] for some in marks if len(some)), "")

    return {name: (read.get(name), usual(name)) for name in columns}


def _as_read(cells: pl.Series, column: Column | None, usual: str) -> list[pl.Series]:
    """What cells say, however a spreadsheet has respelt them: a number and its marks, or a text."""
    if column is None or column.kind not in (NUMBER, DATE):
        return [_as_written(category_texts(cells))]
    values = to_numeric(cells, column.kind, column.spelling)[:, 0]
    is_exact, is_long = abs(values) < LARGEST_EXACT, values.round(8) != values
    values = np.where(is_exact, values, np.inf)
    is_long &= is_exact
    values[is_long] = np.char.mod("%.16g", values[is_long]).astype(float)  # as a workbook has them
    texts = _marks(cells).fill_null(usual)
    if not is_exact.all():
        texts = texts.zip_with(pl.Series(is_exact), _as_written(category_texts(cells)))
    return [pl.Series(values), texts]


def _as_written(cells: pl.Series) -> pl.Series:
    """A CSV file's 3.50 and TRUE are a workbook's 3.5 and true."""
    texts = as_text(cells).fill_null("").str.replace(r"^(-?\d+)(?:\.0+|(\.\d*?[1-9])0+)$", "$1$2")
    return texts.replace(
        {"-0": "0", "TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
    )


def _contents(frame: pl.DataFrame, columns: list[str], plan: Plan | None) -> list[Hashable]:
    """128 bits for each row's cells: with a `plan`, as they are read, and else as they are written."""
    if not columns:
        return [()] * len(frame)
    parts = chain.from_iterable(
        [_as_written(frame[name])] if plan is None else _as_read(frame[name], *plan[name])
        for name in columns
    )
    cells = pl.DataFrame({str(at): part for at, part in enumerate(parts)})
    return list(zip(*(cells.hash_rows(seed).to_list() for seed in (0, 1)), strict=True))


def _codes(corpus: Corpus) -> list[str]:
    """The columns of categories, in which 1.10 is not 1.1."""
    return [one.name for one in _as_planned(corpus) if one.kind == CATEGORY]


def _code(cells: pl.Series) -> pl.Series:
    texts = category_texts(cells).fill_null("")
    return texts.zip_with(texts.str.contains(r"^\d+\.\d*[1-9]0+$"), _as_written(texts))


def content_digests(
    corpus: Corpus, old: pl.DataFrame, new: pl.DataFrame, columns: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """64 bits for what each row says, whatever its spelling. They are stored, so must not change."""
    plan, codes = _plan(corpus, new, columns), _codes(corpus)

    def digests(frame: pl.DataFrame) -> np.ndarray:
        parts = chain.from_iterable(
            [_code(frame[name])] if name in codes else _as_read(frame[name], *plan[name])
            for name in columns
        )
        lines = zip(*(part.to_list() for part in parts), strict=True)
        texts = (
            "\0".join(" ".join(unescaped(str(cell)).split()) for cell in line) for line in lines
        )
        found = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
        return np.frombuffer(found, "<u8")

    return digests(old), digests(new)


def known_rows(store: Store, rows: Incoming) -> np.ndarray:
    """Each row's position in the project, or -1. Rows that stay on disk are not searched."""
    corpus, roles = store.corpus, store.corpus.roles
    in_memory = not any(isinstance(frame, LazyRows) for frame in (corpus.rows, rows.frame))
    if not in_memory or set(column_names(corpus)).isdisjoint(rows.frame.columns):
        return np.full(len(rows.frame), -1)
    if roles.id and has_field(rows.frame, roles.id):
        found = corpus.ids.find_spelt(as_text(whole_column(rows.frame, roles.id)))
        return np.array([-1 if position is None else position for position in found])
    positions = match_rows(store, replace(rows, given=None))[0]
    return np.where(positions < len(corpus), positions, -1)


def match_rows(store: Store, rows: Incoming) -> tuple[np.ndarray, np.ndarray]:
    """Each incoming row's position, past the end if it is new, and whether it changes a known row."""
    corpus, roles = store.corpus, store.corpus.roles
    fields = corpus.fields
    if not is_matrix(corpus.rows):
        rows = replace(rows, frame=fields.read(rows.frame))
    left_out = {*roles.label_columns, roles.id, *(set(roles.withheld) - {*roles.named})}
    ours = (name for name in fields.names if name not in left_out)
    shared = [name for name in ours if name in rows.frame.columns]
    # Without ids, a row that was only respelt, or has other hints, must not be added again.
    hints = [name for name in shared if name in roles.hint_columns]
    if rows.ids is None:
        shared = [name for name in shared if name not in hints] or shared
    plan = _plan(corpus, rows.frame, shared) if rows.ids is None else None

    def contents(some: Rows) -> list[Hashable]:
        if not is_matrix(some):
            return _contents(as_frame(some), shared, plan)
        kind = np.result_type(corpus.rows.dtype, rows.frame.dtype)
        return fingerprints(some.astype(kind))

    new = contents(rows.frame)
    if rows.ids is not None:
        found = corpus.ids.find_spelt(rows.ids)
        claimed = set(found)
        for at, value in enumerate(rows.ids):
            if found[at] is None and (respelt := corpus.ids.find(value)) not in claimed:
                claimed.add(respelt)
                found[at] = respelt
    else:
        places: dict[Hashable, deque[int]] = {content: deque() for content in new}
        spans = in_spans(corpus.rows)
        read = spans if fields.is_flat else (fields.read(as_frame(some)) for some in spans)
        stored = chain.from_iterable(map(contents, read))
        for position, content in enumerate(stored):
            if content in places:
                places[content].append(position)
        found = [places[content].popleft() if places[content] else None for content in new]
    fresh = count(len(corpus))
    positions = np.array([next(fresh) if at is None else at for at in found], np.int64)
    known, changed = np.flatnonzero(positions < len(corpus)), np.zeros(len(positions), bool)
    if rows.ids is not None:
        old = contents(before := project_frame(corpus, positions[known]))
        changed[known] = [content != new[at] for at, content in zip(known, old, strict=True)]
        for name in set(_codes(corpus)).intersection(shared):
            changed[known] |= (
                _code(before[name]).ne_missing(_code(rows.frame[name][known])).to_numpy()
            )
    elif hints:
        sides = project_frame(corpus, positions[known]), rows.frame[known]
        pairs = zip(*(_contents(side, hints, None) for side in sides), strict=True)
        changed[known] = [old != now for old, now in pairs]
    if rows.given is not None:
        both = take(rows.given, known), take(corpus.given, positions[known])
        changed[known] |= _differ(*map(as_matrix, both))
    return positions, changed


def _differ(new: Matrix, old: Matrix) -> np.ndarray:
    if is_sparse(old):
        return np.ravel((new != old).sum(axis=1)) > 0
    return ~np.all(np.isclose(new, old, equal_nan=True), axis=1)
