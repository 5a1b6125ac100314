"""Rows that read otherwise than they did, so that their labels no longer count."""

import re
from collections import Counter

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.files.cells import as_text, holds_vectors
from nextlabel.ledger.revisions import REVISION
from nextlabel.notes import counted
from nextlabel.pools.containers import take
from nextlabel.project.frames import image_columns
from nextlabel.project.recognising import content_digests
from nextlabel.store.store import Store

FEWEST_TO_REFUSE, MOST_COMPARED = 10, 200
KEPT_BY_AN_EDIT = 0.8


def read_columns(store: Store) -> list[str]:
    """Those that a labeller reads."""
    corpus, wishes = store.corpus, store.ledger.state.settings["wishes"]
    shown = {*(wishes["show"] or corpus.rows.columns), *image_columns(corpus)}
    return [
        column.name
        for column in take(corpus.rows, slice(1))
        if column.name in shown - {wishes["id"], wishes["label"]} and not holds_vectors(column)
    ]


def revisions_of(store: Store, rows: np.ndarray, cells: pl.DataFrame) -> np.ndarray:
    """Those of some rows that would read otherwise with these cells. A respelling is no change."""
    columns = [name for name in read_columns(store) if name in cells.columns]
    found = np.zeros(len(rows), REVISION)
    if len(rows) and columns:
        old = take(store.corpus.rows, rows)
        found["row"] = rows
        found["before"], found["after"] = content_digests(store.corpus, old, cells, columns)
    return found[found["before"] != found["after"]]


def refuse_wholesale(
    store: Store, revisions: np.ndarray, rows: np.ndarray, cells: pl.DataFrame, matched: int
) -> None:
    """`cells` are the new ones of `rows`. The file has the ids of `matched` known rows."""
    if len(revisions) < FEWEST_TO_REFUSE:
        return
    state, changed = store.ledger.state, set(revisions["row"].tolist())
    some = np.flatnonzero(np.isin(rows, revisions["row"]))[:MOST_COMPARED]
    old, new = take(store.corpus.rows, rows[some]), cells[some]
    differing = [
        name
        for name in read_columns(store)
        if np.not_equal(*content_digests(store.corpus, old, new, [name])).any()
    ]
    labelled = state.labels.keys() - state.judged
    lost = sum(not changed.isdisjoint(state.items(question)) for question in labelled)
    are_others = 2 * len(changed) > matched and not _are_edits(old[differing], new[differing])
    if are_others or lost >= max(FEWEST_TO_REFUSE, len(labelled) / 2):
        example = quoted(store.ids.at(rows[some[:1]])[0])
        raise NextlabelError(
            f"This file would change {listed(differing)} in {counted(len(changed), 'known row')}, "
            f"such as {example}, and {counted(lost, 'label')} would stop counting. Nothing was added. "
            "If these are other rows, give them ids of their own. If labellers need not see what "
            "changed, first hide it with `nextlabel columns --show`. To change the rows, give --replace."
        )


def _are_edits(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Whether most rows keep nearly all of their words."""

    def words(frame: pl.DataFrame) -> list[Counter[str]]:
        lines = zip(*(as_text(column).fill_null("") for column in frame), strict=True)
        return [Counter(re.findall(r"\w+", " ".join(line).casefold())) for line in lines]

    pairs = zip(words(old), words(new), strict=True)
    kept = [(was & now).total() >= KEPT_BY_AN_EDIT * was.total() for was, now in pairs]
    return 2 * sum(kept) >= len(kept)
