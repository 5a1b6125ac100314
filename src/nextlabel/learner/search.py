"""Find a project's rows by their words, or by likeness to one."""

from typing import Any

import numpy as np

from nextlabel.features.search import by_likeness, search
from nextlabel.project.frames import column_names
from nextlabel.project.store import Store


def find_rows(
    store: Store, words: str | None, like: int | None, within: Any = None, unlabelled: bool = True
) -> np.ndarray:
    """Those that hold the words in some columns, nearest first if there is a row to be like."""
    if within is None and (hidden := store.corpus.roles.hidden):
        within = [name for name in column_names(store.corpus) if name not in hidden]
    found: Any = search(store.corpus.rows, words or "", within) if words or like is None else None
    if like is not None:
        ranked = by_likeness(store.corpus.space, like)
        found = ranked if found is None else ranked[np.isin(ranked, found)]
    with store.ledger.reading() as state:
        return found[~np.isin(found, state.task.single_rows(state.labels))] if unlabelled else found
