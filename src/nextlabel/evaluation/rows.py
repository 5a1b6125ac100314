"""What the rows themselves show: that many have relatives, or that the newest are unlike the rest."""

import re
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.data.containers import as_dense, is_frame, is_sparse, take
from nextlabel.data.sampling import sample_rows
from nextlabel.evaluation.figures import NEW_ROWS, RELATED
from nextlabel.evaluation.statistics.shifts import samples_differ
from nextlabel.features.corpus import Corpus
from nextlabel.features.features import Features
from nextlabel.features.frames import as_frame
from nextlabel.features.leaks import is_code
from nextlabel.io.cells import as_text
from nextlabel.project.store import Store

OWNER = re.compile(
    r"(?i:(customer|client|user|account|author|sender|patient|participant|speaker|thread|session"
    r"|conversation|e-?mail)[\W_]?(name|number|address)?|(^|[\W_])(id|uuid|guid|key|no|nr))$"
    r"|[a-z](Id|ID)$"
)
MANY, FEWEST_GROUPS = 0.1, 20
MOST_READ, MOST_COMPARED, PROBES = 100_000, 10_000, 200
SAME_WORDS, NEIGHBOURS, FAR_NEARER = 0.85, 100, 0.15
FEWEST_COLUMNS = 5
"""In fewer, every row has close neighbours."""
MOST_A_SIDE, FEWEST_A_SIDE, ROWS_RISK = 400, 10, 0.005


def find_related_rows(store: Store, *, with_features: bool = True) -> dict[str, Any] | None:
    """A model can get such rows right by recognising them.

    Gives the `column` that relatives share, or None for near-copies, and the `share` of such rows.
    """
    with store.ledger.reading() as state:
        if not state.settings.audit or len(state.groups):
            return None
        found, arrivals, corpus = state.findings.get(RELATED, {}), len(state.arrivals), store.corpus
    # Copies show only in a large sample, so it is taken again as more rows are encoded.
    compared = min(corpus.stage, MOST_COMPARED) if with_features else 0
    if found.get("arrivals") != arrivals or found.get("compared", MOST_COMPARED) < compared:
        by = related_by_id(corpus) or (_by_likeness(corpus) if with_features else None)
        found = {"arrivals": arrivals, "by": by, "compared": compared}
        store.ledger.add_finding(RELATED, found)
    return found["by"]


def related_by_id(corpus: Corpus) -> dict[str, Any] | None:
    if not is_frame(corpus.rows):
        return None
    best: dict[str, Any] | None = None
    frame = corpus.fields.read(as_frame(take(corpus.rows, slice(MOST_READ))))
    for cells in frame.drop(corpus.roles.label_columns, *corpus.roles.hint_columns, strict=False):
        is_named = OWNER.search(cells.name)
        if cells.dtype.is_nested() or not (is_named or _holds_codes(cells)):
            continue
        sizes = as_text(cells).replace("", None).drop_nulls().unique_counts().to_numpy()
        share = float(sizes[sizes > 1].sum() / len(cells))
        if len(sizes) >= FEWEST_GROUPS and share >= (best["share"] if best else MANY):
            best = {"column": cells.name, "share": round(share, 2)}
    return best


def _holds_codes(cells: pl.Series) -> bool:
    some = cells.head(200).drop_nulls()
    if cells.dtype != pl.String or not len(some):
        return False
    return is_code(some) and bool(some.str.contains(r"^[A-Za-z]+[_#-]?\d{2}|^[\da-f-]{16}").all())


def _by_likeness(corpus: Corpus) -> dict[str, Any] | None:
    features: Features = corpus.features.take(corpus.sample(MOST_COMPARED, "related"))
    probes = sample_rows(len(features), PROBES, "probes")
    if features.sparse.shape[1]:
        has_one = _share_words(features.sparse, probes)
    elif features.shape[1] >= FEWEST_COLUMNS and len(features) > 2 * NEIGHBOURS:
        has_one = _lie_close(features.space(), probes)
    else:
        return None
    return (
        {"column": None, "share": round(share, 2)}
        if (share := float(has_one.mean())) >= MANY
        else None
    )


def _share_words(words: Any, probes: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(words.multiply(words).sum(axis=1)).clip(1e-9)
    words = sparse.diags_array(1 / np.ravel(lengths)) @ words
    likeness = as_dense(words[probes] @ words.T)
    likeness[np.arange(len(probes)), probes] = 0
    return likeness.max(axis=1) >= SAME_WORDS


def _lie_close(space: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Whether each probe's nearest row is far nearer than its hundredth."""
    space = space.astype(float)
    sizes = (space**2).sum(axis=1)
    squares = (sizes[probes, None] + sizes - 2 * space[probes] @ space.T).clip(0)
    ranked = np.partition(squares, [1, NEIGHBOURS], axis=1)
    return ranked[:, 1] <= FAR_NEARER**2 * ranked[:, NEIGHBOURS] + 1e-9


def compare_new_rows(store: Store) -> None:
    """Record whether the rows that came last are like those before them."""
    with store.ledger.reading() as state:
        ends = {arrival.total_rows: arrival.origin for arrival in reversed(state.arrivals)}
        if len(ends) < 2 or state.findings.get(NEW_ROWS, {}).get("end") == state.rows:
            return
        (end, start, *_), corpus, groups = ends, store.corpus, state.groups
        seed = state.settings.seed
    random = np.random.default_rng([seed, end])
    rows = np.arange(end)
    if len(groups):  # one row of each group, or else related rows would pass for a difference
        rows = random.permutation(end)
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
    old, new = (
        some[sample_rows(len(some), MOST_A_SIDE, seed, "compare")]
        for some in (rows[rows < start], rows[rows >= start])
    )
    chance = 1.0
    if min(len(old), len(new)) >= FEWEST_A_SIDE:
        space = corpus.space.take(rows := np.append(old, new))
        gram = space @ space.T
        chance = samples_differ(gram.toarray() if is_sparse(gram) else gram, rows >= start, random)
    found = {"start": start, "end": end, "origin": ends[end], "differ": chance <= ROWS_RISK}
    store.ledger.add_finding(NEW_ROWS, found)
