"""Bring the strong encoder into a project: at once when it is due, or a little at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict

import numpy as np

from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.encoder import STRONG
from nextlabel.features.recipes import TableRecipe
from nextlabel.features.strong import (
    FEWEST_ANSWERS,
    SWITCH,
    TO_DECLINE,
    answers_before_strong,
    download_to_come,
    with_strong,
)
from nextlabel.notes import counted, detail
from nextlabel.project.connection import Unwritable
from nextlabel.project.store import Store

STEP_CHARACTERS, STEP_SECONDS = 20_000, 0.2


def answers_left(store: Store) -> int | None:
    """Until it is due, or None if it is not to come."""
    state = store.ledger.state
    if state.settings.stream is not None:  # its rows have no bound
        return None
    if (needed := answers_before_strong(store.corpus)) is None:
        return None
    return max(needed, state.settings.strong_retry) - len(state.consensus.votes)


def foretell(store: Store) -> None:
    if (left := answers_left(store)) is not None and (download := download_to_come()):
        when = f"after {counted(left, 'more answer')}" if left > 0 else "after the first `ask`"
        detail(
            f"A stronger encoder will be added {when}, which takes {download}. "
            f"{TO_DECLINE}, or set {SWITCH}=0."
        )


def strengthen_if_due(store: Store) -> None:
    if len(store.ledger.state.consensus.votes) < FEWEST_ANSWERS:  # which needs no recipe
        return
    if (left := answers_left(store)) is not None and left <= 0:
        _record(store, corpus := store.corpus, with_strong(corpus))


def strengthen_in_steps(store: Store) -> Iterator[float]:
    """Each step takes a second or two, and yields the share that is done.

    Until the last, the project reads as it did. What is encoded is kept, should it be stopped.
    """
    state, corpus = store.ledger.state, store.corpus
    if answers_left(store) is None or len(state.consensus.votes) < state.settings.strong_retry:
        return
    fetching = ThreadPoolExecutor(1).submit(with_strong, corpus)
    while wait([fetching], STEP_SECONDS).not_done:
        yield 0
    if recipe := fetching.result():
        texts = recipe.texts(recipe.used(corpus.rows))
        ends = np.cumsum(list(map(len, texts)))
        cuts = np.flatnonzero(np.diff(ends // STEP_CHARACTERS, prepend=-1)).tolist()
        for start, stop in zip(cuts, [*cuts[1:], len(texts)], strict=True):
            if store.corpus is not corpus:
                return
            recipe.embedded(texts[start:stop], STRONG, corpus.cache)
            yield stop / len(texts)
    if _record(store, corpus, recipe):
        store.corpus.features.prepare()


def _record(store: Store, corpus: Corpus, recipe: TableRecipe | None) -> bool:
    """Unless the rows or columns have changed meanwhile. Whether the recipe is now in use."""
    with suppress(Unwritable), store.ledger.writing() as state:
        if recipe is None:  # so that a machine with no network does not wait at every command
            store.ledger.set(strong_retry=2 * max(len(state.consensus.votes), FEWEST_ANSWERS))
        elif store.corpus is corpus:
            store.ledger.set(recipe=asdict(recipe))
            return True
    return False
