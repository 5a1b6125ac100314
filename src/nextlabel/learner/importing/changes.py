"""Rows that read otherwise than they did, so that their labels no longer count."""

import re
from collections import Counter
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.errors import NextlabelError, listed, quoted
from nextlabel.features.images import names_images, sources_of
from nextlabel.io.cells import as_text, holds_vectors
from nextlabel.io.nested import as_read
from nextlabel.learner.importing.match_rows import content_digests
from nextlabel.notes import counted
from nextlabel.project.frames import image_columns, project_frame
from nextlabel.project.parts import load_part, save_part
from nextlabel.project.records import REVISION
from nextlabel.project.store import Store

FEWEST_TO_REFUSE, MOST_COMPARED = 10, 200
KEPT_BY_AN_EDIT, NOTICEABLE = 0.8, 0.02
SAMPLE_ROWS, PIECE = 200, 4096


def read_columns(store: Store) -> list[str]:
    """Those that a labeller reads."""
    corpus, roles = store.corpus, store.corpus.roles
    shown = {*roles.show, *image_columns(corpus)} if roles.show else {*corpus.fields.names}
    return [
        column.name
        for column in project_frame(corpus, slice(1))
        if column.name in shown - {roles.id, *roles.label_columns, *roles.hidden}
        and not holds_vectors(column)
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
        old = project_frame(store.corpus, rows)
        before, after = content_digests(store.corpus, _as_shown(old), _as_shown(cells), columns)
        for name in set(store.ledger.state.task.verbatim_columns).intersection(columns):
            before, after = before ^ _verbatim(old[name]), after ^ _verbatim(cells[name])
        if images is not None:
            before, after = before ^ images[0], after ^ images[1]
        found["row"], found["before"], found["after"] = rows, before, after
    return found[found["before"] != found["after"]]


def _as_shown(frame: pl.DataFrame) -> pl.DataFrame:
    """A sheet has a chat as its transcript."""
    return pl.DataFrame(list(map(as_read, frame)))


def _verbatim(cells: pl.Series) -> np.ndarray:
    texts = as_text(cells).fill_null("")
    digests = (blake2b(text.encode(), digest_size=8, person=b"verbatim").digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def keep_the_audit_fair(store: Store, changed: list[int]) -> None:
    """Rows that change in any cell must be as common in the audit as in the file.

    If too few of them are audit rows, as when only unlabelled rows are edited, the audit starts on
    a new random order. Answers that it has count again when their turn comes.
    """
    ledger, state = store.ledger, store.ledger.state
    share = len(changed) / state.rows
    if share >= NOTICEABLE / 2:
        ledger.outdate_fits()
    if not (audited := np.intersect1d(state.reserve, list(state.audit.rows))).size:
        return
    expected, found = state.settings.changed_audits
    expected += len(audited) * share
    found += int(np.isin(audited, changed).sum())
    if expected - found > max(NOTICEABLE * len(audited), 1.7 * expected**0.5):
        ledger.set(audit_order=len(state.arrivals), changed_audits=(0, 0))
    else:
        ledger.set(changed_audits=(expected, found))


def refuse_wholesale(
    store: Store, revisions: np.ndarray, rows: np.ndarray, cells: pl.DataFrame, matched: int
) -> None:
    """`cells` are the new ones of `rows`. The file has the ids of `matched` known rows."""
    if len(revisions) < FEWEST_TO_REFUSE:
        return
    state, changed = store.ledger.state, set(revisions["row"].tolist())
    some = np.flatnonzero(np.isin(rows, revisions["row"]))[:MOST_COMPARED]
    old, new = project_frame(store.corpus, rows[some]), cells[some]
    differing = [
        name
        for name in read_columns(store)
        if np.not_equal(*content_digests(store.corpus, old, new, [name])).any()
    ]
    labelled = state.labels.keys() - state.consensus.judged
    lost = sum(not changed.isdisjoint(state.task.rows_shown(question)) for question in labelled)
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
        + f". {why} To change the rows, give --replace (replace=True). Nothing was added."
    )


def _are_edits(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Whether most rows keep nearly all of their words."""

    def words(frame: pl.DataFrame) -> list[Counter[str]]:
        lines = zip(*(as_text(column).fill_null("") for column in frame), strict=True)
        return [Counter(re.findall(r"\w+", " ".join(line).casefold())) for line in lines]

    pairs = zip(words(old), words(new), strict=True)
    kept = [(was & now).total() >= KEPT_BY_AN_EDIT * was.total() for was, now in pairs]
    return 2 * sum(kept) >= len(kept)


def image_digests(frame: Any, root: str | None) -> np.ndarray:
    """For each row, 64 bits for the image files that it names, or 0 if it has none to read.

    A file may be replaced, though the path in its row stays the same.
    """
    found = np.zeros(len(frame), np.uint64)
    for head in frame[:SAMPLE_ROWS]:
        if head.count() and names_images(head):
            sources = sources_of(frame.get_column(head.name), root)
            found ^= np.fromiter(map(_digest, sources), np.uint64, len(frame))
    return found


def _digest(source: Path | bytes) -> int:
    """From its size, start, middle and end, so that a project of large files starts quickly."""
    if isinstance(source, Path):
        with suppress(OSError, ValueError), source.open("rb") as file:
            size = source.stat().st_size
            digest = blake2b(b"%d" % size, digest_size=8)
            for start in (0, size // 2, max(size - PIECE, 0)):
                file.seek(start)
                digest.update(file.read(PIECE))
            return int.from_bytes(digest.digest())
    return 0


def record_images(store: Store, digests: np.ndarray) -> None:
    """Those of the rows that arrived last."""
    if store.folder and digests.any():
        part = store.ledger.state.arrivals[-1].part
        save_part(store.folder / "rows" / f"{part}-images", pl.DataFrame({"digest": digests}))


def recorded_images(store: Store) -> np.ndarray:
    """Each row's digest when it last arrived, or 0."""
    state = store.ledger.state
    found = np.zeros(state.rows, np.uint64)
    for arrival in state.arrivals:
        stem = store.folder and store.folder / "rows" / f"{arrival.part}-images"
        if stem and stem.with_suffix(".parquet").exists():
            found[store.positions_of(arrival)] = load_part(stem)["digest"].to_numpy()
    return found
