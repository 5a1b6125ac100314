"""The random sample on which a promise is measured, and the rows that are kept out with it."""

from typing import NamedTuple

import numpy as np

from nextlabel.data.containers import as_dense
from nextlabel.data.linalg import unit_length
from nextlabel.data.sampling import uniform_keys
from nextlabel.evaluation.rows import SAME_WORDS, related_by_id
from nextlabel.features.corpus import Corpus
from nextlabel.features.frames import whole_column
from nextlabel.project import Ledger, State
from nextlabel.project.frames import image_columns
from nextlabel.project.groups import first_rows
from nextlabel.project.history import answered_before_picks

ERRORS_SEEN, USUAL_SHARE = 60, 0.2
FEWEST_ERRORS_SEEN, LARGEST_SHARE = 15, 1 / 3
"""A sample's size is counted in the errors that the promise would allow in it."""
SAME_IMAGE, AT_ONCE = 0.98, 1000


class Holdout(NamedTuple):
    sample: np.ndarray
    """In the order drawn, with at most one row of each group."""
    barred: np.ndarray
    """The sample's groups, whole."""
    grouped_by: str | None
    shared: str | None = None
    """A column that relatives share, which has too few values to keep them apart."""


def draw_holdout(state: State, corpus: Corpus, allowed: float) -> Holdout:
    """It goes by the audit's random keys, so that the audit's answers serve twice.

    But any row can be drawn, however and whenever it came, and whether or not it has a label.
    """
    rows, seed = np.arange(state.rows), state.settings.seed
    if len(state.groups):
        return _drawn(state.groups, seed, allowed, "group")
    alone = _drawn(rows, seed, allowed, None)
    if not (name := (related_by_id(corpus) or {}).get("column")):
        return alone
    grouped = _drawn(first_rows(whole_column(corpus.rows, name)), seed, allowed, name)
    if 2 * len(grouped.sample) >= min(FEWEST_ERRORS_SEEN / allowed, len(alone.sample)):
        return grouped
    return alone._replace(shared=name)


def _drawn(groups: np.ndarray, seed: int, allowed: float, name: str | None) -> Holdout:
    rows = np.arange(len(groups))
    mixed = uniform_keys(rows, seed, "audit order").argsort()
    firsts, at, sizes = np.unique(groups[mixed], return_index=True, return_counts=True)
    # A group comes up as soon as the first of its rows would, so that it counts for its size.
    order = (-np.log1p(-uniform_keys(firsts, seed, "audit")) / sizes).argsort()
    wanted = max(USUAL_SHARE * len(rows), FEWEST_ERRORS_SEEN / allowed * len(rows) / len(firsts))
    taken = sizes[order].cumsum() <= min(wanted, LARGEST_SHARE * len(rows))
    order = order[taken][: round(ERRORS_SEEN / allowed)]
    return Holdout(mixed[at[order]], rows[np.isin(groups, firsts[order])], name)


def seen_before_picks(ledger: Ledger, holdout: Holdout) -> list[int]:
    """The sample's rows whose answers may have steered which rows the model learns from.

    A surprising answer draws picks to its neighbours, and those teach the model to get it right.
    """
    with ledger.reading() as state:
        barred, promised = holdout.barred.tolist(), state.settings.promise_rows
        if len({*state.consensus.votes, *barred, *state.withheld.tolist()}) >= state.rows:
            return []  # it learns from every other row, in whatever order they were picked
        answered, ended = answered_before_picks(ledger, state.labels.keys() - barred)
        unseen = {*promised, *state.reserve.tolist()}
        while len(state.releases) > ended:
            unseen.update((state := state.before_release()).reserve.tolist())
    return [row for row in holdout.sample.tolist() if row in answered and row not in unseen]


def without_copies(corpus: Corpus, rows: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Those of some rows whose text or image is not nearly that of a row of the sample.

    In a table, equal rows are no copies: new rows will equal old ones just as often.
    """
    if not len(sample) or not len(rows):
        return rows
    held, is_copy = corpus.features.take(sample), []
    has_images = bool(image_columns(corpus))
    if not has_images and not (held.sparse.shape[1] and corpus.given is None):
        return rows
    for start in range(0, len(rows), AT_ONCE):
        some = corpus.features.take(rows[start : start + AT_ONCE])
        if has_images:
            likeness = unit_length(some.vectors) @ unit_length(held.vectors).T
            is_copy.append(likeness.max(axis=1) >= SAME_IMAGE)
        else:
            has_words = np.diff(some.sparse.indptr) > 1  # every text has its opening mark
            likeness = as_dense(some.sparse @ held.sparse.T)
            is_copy.append(has_words & (likeness.max(axis=1) >= SAME_WORDS))
    return rows[~np.concatenate(is_copy)]
