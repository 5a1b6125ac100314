"""The rows in groups, for someone who does not yet know the classes.

It reads a sample of bounded size. No row that the audit may ask for is in any group.
"""

from collections import Counter
from dataclasses import dataclass
from math import sqrt
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import is_matrix, take
from nextlabel.data.pool import Pool
from nextlabel.data.sampling import sample_besides, sample_rows, shuffled
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.evaluation.audit import closed_rows
from nextlabel.features.columns import IMAGE, TEXT, UNUSED
from nextlabel.features.phrases import key_phrases
from nextlabel.features.recipes import TableRecipe
from nextlabel.learner.bulk import SCREENFUL, check_bulk, closed_to_bulk, off_limits
from nextlabel.models.clustering import clusters, coordinates, novelties
from nextlabel.notes import counted, note
from nextlabel.project import Ask, Capability, State
from nextlabel.project.frames import project_frame, shown_columns
from nextlabel.project.records import UNFAMILIAR
from nextlabel.project.store import Store
from nextlabel.tasks.trainer import Trainer

MOST_ROWS, MOST_COMPARED = 10_000, 5000
FEWEST_LABELS, MOST_REQUESTED = 20, 30
USUAL_GROUPS, MOST_GROUPS, USUAL_PARTS = 30, 200, 6
PROSE_BYTES, MEASURED_ROWS = 32, 500
"""Texts that are mostly shorter are names or codes, which say no more than other cells do."""


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    phrases: list[str]
    """What sets it apart. Images and plain vectors have none."""
    size: int
    """About how many of the project's rows are like it."""
    ids: np.ndarray
    """Those that were sampled, most typical first."""
    typical: np.ndarray
    """A screenful of them, which a new class could take."""
    labels: dict[Any, int]
    """How many of its rows each class has so far, most first."""

    def __repr__(self) -> str:
        return f"<Group of about {self.size:,}: {', '.join(self.phrases) or 'see .typical'}>"


def explore(trainer: Trainer, k: int | None, split: Any = None, new: bool = False) -> list[Group]:
    """Of all rows, of the class to `split`, or of the `new` rows that are unlike earlier ones."""
    store = trainer.store
    store.ledger.state.task.require(Capability.SEARCH)
    k = None if k is None else whole_number("groups", k, 1, MOST_GROUPS)
    if split is not None and new:
        raise NextlabelError("Explore either one class or the new rows.")
    trainer.prepare()
    store.prepare_features()
    if new:
        rows, weight = _unlike_the_rest(store)
    else:
        rows, weight = _sample(store, MOST_ROWS) if split is None else _of_class(trainer, split)
    if not len(rows):
        return []
    k = k or min(USUAL_GROUPS if split is None else USUAL_PARTS, round(sqrt(len(rows) / 3))) or 1
    corpus, seed = store.corpus, store.ledger.state.settings.seed
    found = clusters(coordinates(_space(store), rows), k, seed)
    # A few rows show which words are rare only beside the others.
    others = np.setdiff1d(sample_rows(len(corpus), 2000 * new, seed, "explore"), rows)
    phrases = _phrases(store, np.append(rows, others), found)
    with store.ledger.reading() as state:
        hidden, closed = off_limits(state), closed_to_bulk(state)
        return [
            Group(
                said,
                round(weight * len(own := rows[members])),
                store.ids.at(shown := own[~np.isin(own, hidden)]),
                store.ids.at(_typical(shown, closed, split is not None)),
                _labels(state, own),
            )
            for members, said in zip(found, phrases, strict=True)
        ]


def request_unfamiliar(store: Store) -> None:
    """Put some of the added rows that are unlike any known row ahead of the strategy's picks.

    A model is often sure of them, though they may be of a class that it has never met.
    """
    with store.ledger.reading() as state:
        is_of_rows = bool(state.task.single_rows([0]))
        if len(state.labels) < FEWEST_LABELS or state.sought is not None or not is_of_rows:
            return
    store.prepare()
    if not store.corpus.has_features:
        return
    rows = shuffled(_unlike_the_rest(store)[0], state.settings.seed, "unfamiliar")
    with store.ledger.writing() as state:
        rows = rows[~np.isin(rows, [*closed_rows(state), *state.leases.requests])][:MOST_REQUESTED]
        store.ledger.add_requests(Ask(row, "train", UNFAMILIAR) for row in rows.tolist())
    if len(rows):
        note(f"You will first be asked for {counted(len(rows), 'new row')} unlike any earlier row.")


def _is_about_content(store: Store) -> bool:
    """Whether rows are images or prose. A date or a channel beside those says little of a class."""
    corpus = store.corpus
    if not (corpus.has_features and isinstance(recipe := corpus.recipe, TableRecipe)):
        return False
    if not recipe.of_kind(TEXT):
        return bool(recipe.of_kind(IMAGE))
    some = take(corpus.rows, sample_rows(len(corpus), MEASURED_ROWS, "explore"))
    sizes = [len(text.encode()) for text in recipe.texts(recipe.used(some))]
    return bool(recipe.of_kind(IMAGE) or np.median(sizes) >= PROSE_BYTES)


def _space(store: Store) -> Pool:
    if _is_about_content(store):
        return store.corpus.features.through(attrgetter("vectors"))
    return store.corpus.space


def _sample(store: Store, most: int, start: int = 0) -> tuple[np.ndarray, float]:
    """Some rows from `start` on, and how many each stands for. Answers do not change them."""
    with store.ledger.reading() as state:
        total, withheld = state.rows - start, np.sort(state.withheld) - start
        withheld, seed = withheld[withheld >= 0], state.settings.seed
    if store.corpus.part is None:
        rows = sample_besides(withheld, total, most, seed, "explore")
    else:
        rows = (
            store.corpus.sample(most, among=np.delete(np.arange(total), withheld) + start) - start
        )
    return rows + start, total / max(len(rows), 1)


def _of_class(trainer: Trainer, name: Any) -> tuple[np.ndarray, float]:
    """The rows that have it as their label, and those of the sample that have it as their guess."""
    check_bulk(trainer.ledger.state)
    key, snapshot = trainer.ledger.state.task.parse(name), trainer.fit()
    rows, weight = _sample(trainer.store, MOST_ROWS)
    own = snapshot.rows[snapshot.y == snapshot.keys.index(key)]
    rows = np.setdiff1d(rows[rows < len(snapshot.corpus)], snapshot.rows)
    if snapshot.model is None or not len(rows):
        rows = rows[:0]
    else:
        guessed = trainer.predictions(snapshot, snapshot.corpus).subset(rows).map(np.asarray)
        rows = rows[guessed["value"] == key]
    found = np.union1d(own[sample_rows(len(own), MOST_ROWS, snapshot.seed, "explore")], rows)
    return found, (len(own) + weight * len(rows)) / max(len(found), 1)


def _unlike_the_rest(store: Store) -> tuple[np.ndarray, float]:
    """Of the rows last added. Those that have got a label count among the known ones."""
    with store.ledger.reading() as state:
        start, seed = state.first_added, state.settings.seed
        if start is None:
            raise NextlabelError("No rows have been added to this project.")
        labelled = np.setdiff1d(np.fromiter(state.labels, np.int64), state.withheld)
    new, weight = _sample(store, MOST_COMPARED, start)
    if not len(new := np.setdiff1d(new, labelled)):
        return new, weight
    known = np.union1d(
        store.corpus.sample(MOST_COMPARED, seed, "explore", among=np.arange(start)),
        labelled[sample_rows(len(labelled), MOST_COMPARED, seed, "explore")],
    )
    space, order = _space(store), shuffled(np.arange(len(new)), seed, "explore")
    is_novel = novelties(coordinates(space, known), coordinates(space, new)[order])
    return np.sort(new[order][is_novel]), weight


def _phrases(store: Store, rows: np.ndarray, groups: list[np.ndarray]) -> list[list[str]]:
    """From the columns that are both learnt from and shown."""
    if is_matrix((corpus := store.corpus).rows):
        return [[] for _ in groups]
    frame = pl.DataFrame(shown_columns(project_frame(corpus, rows), corpus.roles))
    plan = [one for one in store.column_plan() if one.kind != UNUSED and one.name in frame.columns]
    if _is_about_content(store):
        plan = [one for one in plan if one.kind == TEXT]
    return key_phrases(frame, plan, groups)


def _typical(rows: np.ndarray, closed: np.ndarray, is_a_split: bool) -> np.ndarray:
    """In a split, labelled rows come first: left behind, they would teach the model the old class."""
    is_open = ~np.isin(rows, closed)
    labelled = rows[~is_open][: is_a_split * (SCREENFUL * 2 // 3)]
    return np.append(labelled, rows[is_open])[:SCREENFUL]


def _labels(state: State, rows: np.ndarray) -> dict[Any, int]:
    values = (state.labels[row] for row in rows.tolist() if row in state.labels)
    counts = Counter(key for value in values for key in state.task.classes_in(value))
    return {state.classes.names[key]: count for key, count in counts.most_common()}
