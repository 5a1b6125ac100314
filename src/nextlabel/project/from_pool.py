"""A project for a pool that a program hands over."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.ids import as_list, id_text
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.project.groups import first_rows, record_groups
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.parts import as_stored, container_of, same_rows
from nextlabel.project.store import Store


def store_of_pool(
    folder: Path | None,
    corpus: Corpus,
    classes: Sequence[Any] | None,
    audit: float | None,
    seed: int | None,
    groups: pl.Series | None,
    pairs: np.ndarray | None,
    task: dict[str, Any],
) -> Store:
    """With a folder, running the same program again goes on where it stopped."""
    if folder is None:
        store = Store.in_memory(corpus, classes, audit or 0.0, seed or 0, **task)
        _relate_rows(store, groups, pairs)
        return store
    if (folder / FILE_NAME).exists():
        store = Store.open(folder)
        _check_same(store, corpus, classes, groups, audit=audit, seed=seed, **task)
        if pairs is not None and not np.array_equal(pairs, store.pairs.given):  # type: ignore[arg-type]
            raise NextlabelError(f"{folder} is a project with other pairs. Choose another path.")
    else:
        settings = {
            "container": container_of(corpus.rows),
            "given_features": corpus.given is not None,
            "encoder": corpus.encoder,
            "roles": asdict(corpus.roles),
        }
        with Store.creating(
            folder, classes, audit or 0.0, seed or 0, Path.cwd(), **settings, **task
        ) as draft:
            ids = None if corpus.ids.values is None else as_list(corpus.ids.values)
            draft.add_rows(corpus.rows, np.arange(len(corpus)), ids, corpus.given, None)
            _relate_rows(draft, groups, pairs)
        store = Store.open(folder)
    store.adopt(corpus.rows, corpus.ids, corpus.given)
    return store


def _relate_rows(store: Store, groups: pl.Series | None, pairs: np.ndarray | None) -> None:
    if groups is not None and not len(store.ledger.state.groups):  # a column's come with the rows
        record_groups(store.ledger, groups)
    if pairs is not None:
        store.give_pairs(pairs)


def _check_same(
    store: Store,
    corpus: Corpus,
    classes: Sequence[Any] | None,
    groups: pl.Series | None,
    **settings: Any,
) -> None:
    def id_texts(of: Corpus) -> list[str] | None:
        return None if of.ids.values is None else [id_text(value) for value in of.ids.values]

    stored, state = store.corpus, store.ledger.state
    differs = None
    if id_texts(stored) != id_texts(corpus) or not same_rows(stored.rows, corpus.rows):
        differs = "other rows"
    elif (stored.given is None) != (corpus.given is None) or (
        stored.given is not None and not same_rows(stored.given, as_stored(corpus.given))
    ):
        differs = "other features"
    if groups is not None and not np.array_equal(first_rows(groups), state.groups):
        differs = "other groups"
    for name, value in settings.items():
        if value not in (None, state.settings.get(name)):
            differs = f"{name}={state.settings.get(name)}"
    for name in classes or ():
        if state.classes.find(name) is None:
            differs = f"no class {quoted(name)}"
    if differs:
        raise NextlabelError(
            f"{store.folder} is a project with {differs}. Open it with nl.open, or choose another path."
        )
