"""Rows that read otherwise than they did, so that their labels no longer count."""

import re
from collections import Counter

import numpy as np
import polars as pl

from nextlabel.data.containers import take
from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.evaluation.reserve import AUDIT_ORDER, reserve
from nextlabel.io.cells import as_text, holds_vectors
from nextlabel.learner.importing.match_rows import content_digests
from nextlabel.notes import counted
from nextlabel.project.frames import image_columns
from nextlabel.project.revisions import REVISION
from nextlabel.project.store import Store

FEWEST_TO_REFUSE, MOST_COMPARED = 10, 200
KEPT_BY_AN_EDIT, NOTICEABLE = 0.8, 0.02
CHANGED_AUDITS = "changed_audits"
"""The setting that says how many audit rows should have changed by chance, and how many have."""


def read_columns(store: Store) -> list[str]:
    """Those that a labeller reads."""
    corpus, roles = store.corpus, store.ledger.state.settings["roles"]
    shown = {*(roles["show"] or corpus.rows.columns), *image_columns(corpus)}
    return [
        column.name
        for column in take(corpus.rows, slice(1))
        if column.name in shown - {roles["id"], roles["label"]} and not holds_vectors(column)
    ]


def revisions_of(
    store: Store, rows: np.ndarray, cells: pl.DataFrame, images: np.ndarray | None = None
) -> np.ndarray:
    """Those of some rows that would read otherwise with these cells. A respelling is no change.

    `images` is `(2, rows)` of the digests of their image files, before and after.
    """
    columns = [name for name in read_columns(store) if name in cells.columns]
    found = np.zeros(len(rows), REVISION)
    if len(rows) and columns:
        before, after = content_digests(store.corpus, take(store.corpus.rows, rows), cells, columns)
        if images is not None:
            before, after = before ^ images[0], after ^ images[1]
        found["row"], found["before"], found["after"] = rows, before, after
    return found[found["before"] != found["after"]]


def keep_the_audit_fair(store: Store, changed: np.ndarray) -> None:
    """Rows that change in any cell must be as common in the audit as in the file.

    If too few of them are audit rows, as when only unlabelled rows are edited, the audit starts on
    a new random order. Answers that it has count again when their turn comes.
    """
    ledger, state = store.ledger, store.ledger.state
    share = len(changed) / state.rows
    if share >= NOTICEABLE / 2:
        ledger.outdate_fits()
    if not (audited := np.intersect1d(reserve(state), list(state.audited))).size:
        return
    expected, found = state.settings.get(CHANGED_AUDITS, (0, 0))
    expected += len(audited) * share
    found += int(np.isin(audited, changed).sum())
    if expected - found > max(NOTICEABLE * len(audited), 1.7 * expected**0.5):
        ledger.set(**{AUDIT_ORDER: len(state.arrivals), CHANGED_AUDITS: (0, 0)})
    else:
        ledger.set(**{CHANGED_AUDITS: (expected, found)})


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
    is_edit = differing and _are_edits(old[differing], new[differing])
    what = f"{listed(differing) or 'the image'} in {counted(len(changed), 'known row')}"
    if 2 * len(changed) > matched and not is_edit:
        why = "That is most of the known ids in it. If these are other rows, give them ids of their own."
    elif lost >= max(FEWEST_TO_REFUSE, len(labelled) / 2):
        why = (
            "If labellers need not see what changed, first hide it with `nextlabel columns --show`."
        )
    else:
        return
    raise NextlabelError(
        f"This file would change {what}, such as {quoted(store.ids.at(rows[some[:1]])[0])}"
        + f", and {counted(lost, 'label')} would stop counting" * bool(lost)
        + f". {why} To change the rows, give --replace. Nothing was added."
    )


def _are_edits(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Whether most rows keep nearly all of their words."""

    def words(frame: pl.DataFrame) -> list[Counter[str]]:
        lines = zip(*(as_text(column).fill_null("") for column in frame), strict=True)
        return [Counter(re.findall(r"\w+", " ".join(line).casefold())) for line in lines]

    pairs = zip(words(old), words(new), strict=True)
    kept = [(was & now).total() >= KEPT_BY_AN_EDIT * was.total() for was, now in pairs]
    return 2 * sum(kept) >= len(kept)
