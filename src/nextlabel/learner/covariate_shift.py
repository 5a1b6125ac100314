"""Whether the rows that came last are like those before them."""

import numpy as np

from nextlabel.data.containers import is_sparse
from nextlabel.data.sampling import sample_rows
from nextlabel.evaluation.drift import NEW_ROWS, ROWS_RISK
from nextlabel.evaluation.statistics.shifts import samples_differ
from nextlabel.project.store import Store

MOST_COMPARED, FEWEST_COMPARED = 400, 10


def compare_new_rows(store: Store) -> None:
    with store.ledger.reading() as state:
        ends = {arrival.total_rows: arrival.origin for arrival in reversed(state.arrivals)}
        if len(ends) < 2 or state.findings.get(NEW_ROWS, {}).get("end") == state.rows:
            return
        (end, start, *_), corpus, groups = ends, store.corpus, state.groups
        seed = state.settings["seed"]
    random = np.random.default_rng([seed, end])
    rows = np.arange(end)
    if len(groups):  # one row of each group, or else related rows would pass for a difference
        rows = random.permutation(end)
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
    old, new = (
        some[sample_rows(len(some), MOST_COMPARED, seed, "compare")]
        for some in (rows[rows < start], rows[rows >= start])
    )
    chance = 1.0
    if min(len(old), len(new)) >= FEWEST_COMPARED:
        space = corpus.space.take(rows := np.append(old, new))
        gram = space @ space.T
        chance = samples_differ(gram.toarray() if is_sparse(gram) else gram, rows >= start, random)
    found = {"start": start, "end": end, "origin": ends[end], "differ": chance <= ROWS_RISK}
    store.ledger.add_finding(NEW_ROWS, found)
