"""Find a project's rows by their words, or by likeness to one."""

from typing import Any

import numpy as np

from nextlabel.features.search import by_likeness, search
from nextlabel.project.store import Store


def find_rows(
    store: Store, words: str | None, like: int | None, within: Any = None, unlabelled: bool = True
) -> np.ndarray:
    """Those that hold the words in some columns, nearest first if there is a row to be like."""
    corpus = store.corpus
    if within is None:
        within = [name for name in corpus.fields.names if name not in corpus.roles.hidden]
    is_by_words = words or like is None
    found: Any = search(corpus.rows, words or "", corpus.fields, within) if is_by_words else None
    if like is not None:
        ranked = by_likeness(store.corpus.space, like)
        found = ranked if found is None else ranked[np.isin(ranked, found)]
    with store.ledger.reading() as state:
        return found[~np.isin(found, state.task.single_rows(state.labels))] if unlabelled else found
