"""A ledger and the rows that it speaks of.

A project folder holds `ledger.sqlite`, `rows/` and a disposable `cache/`. Each arrival of rows is some
files in `rows/`, which count only once the ledger names them.
"""

import secrets
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nextlabel.data.column_ids import ColumnIds
from nextlabel.data.containers import Rows, count, is_matrix
from nextlabel.data.ids import Ids, id_text
from nextlabel.data.labels import label_codes
from nextlabel.data.lazy import LazyRows
from nextlabel.features.cache import digest, drop_outdated, leave_mark
from nextlabel.features.columns import Column
from nextlabel.features.corpus import Corpus, Recipe
from nextlabel.features.frames import whole_column
from nextlabel.features.growth import Growth
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.cells import cells_of, column_of
from nextlabel.project.connection import damaged
from nextlabel.project.groups import record_groups
from nextlabel.project.ledger import Ledger
from nextlabel.project.parts import (
    as_stored,
    container_of,
    join_parts,
    latest_rows,
    load_part,
    restore,
    save_part,
)
from nextlabel.project.records import Arrival
from nextlabel.project.settings import FILE

MOST_LISTED_IDS = 200_000


class Places(NamedTuple):
    ids: Ids
    latest: np.ndarray | None
    """Where each row last arrived, among the rows of all arrivals, if there were several."""
    arrived: int


class Store:
    """Its properties only read. `prepare` and `replan` record what the columns are taken for."""

    def __init__(
        self, ledger: Ledger, folder: Path | None = None, corpus: Corpus | None = None
    ) -> None:
        """Without a folder, the rows are those of `corpus`."""
        self.ledger, self.folder, self._corpus = ledger, folder, corpus
        self._classes_checked = list(corpus.classes) if corpus is not None else []
        self._loaded: tuple[Any, ...] = () if folder else self._version()
        self._placed: tuple[int, Places] | None = None
        self.order: np.ndarray | None = None
        """The positions of a program's pool, if it came in another order than it is stored in."""
        # Without a folder, these take its place.
        self.exports: dict[str, dict[str, Any]] = {}
        self._positions: dict[str | None, np.ndarray] = {}
        self._before_adding = corpus
        self.is_live = False
        """Whether this process goes on encoding in the background, as the page's worker does."""

    @property
    def corpus(self) -> Corpus:
        """The rows, with any that another process has added, and without any that were rolled back."""
        with self.ledger.reading():
            if self._loaded != self._version():
                if (
                    old := self._corpus if self._has_every_row() else self._before_adding
                ) is not None:
                    self.adopt(old.rows, old.ids, old.given)
                else:
                    self.adopt(*self._load())
            assert self._corpus is not None
            return self._corpus

    @property
    def ids(self) -> Ids:
        with self.ledger.reading():
            return (
                self.corpus.ids
                if self.folder is None or self._has_every_row()
                else self._places().ids
            )

    def adopt(self, rows: Rows, ids: Ids, given: Rows) -> None:
        """Use these objects for the stored rows, which they equal."""
        state = self.ledger.state
        settings, stored = state.settings, state.settings.recipe
        plain = Corpus(
            rows,
            ids,
            given,
            settings.encoder,
            state.task.row_classes,
            roles=settings.roles,
            root=str((self.folder / settings.root).resolve()) if self.folder else None,
            cache=self.folder and self.folder / "cache",
            cache_key=str(state.arrivals[-1].part),
            from_file=settings.from_file,
            defers_recipe=self.defers_recipe,
        )

        def recipe() -> Recipe:
            if given is None and stored:
                return TableRecipe.from_json(stored)
            return (self._to_plan(plain) if given is None and plain.from_file else plain).recipe

        self._corpus, self._loaded = replace(plain, recipe_of=recipe), self._version()

    def unload(self) -> None:
        self._corpus, self._loaded = None, ()

    def add_rows(
        self, rows: Rows, positions: np.ndarray, ids: Any, given: Rows, origin: str | None
    ) -> None:
        """Store rows at `positions`: past the end they are new, and before it they take over.

        They come in the container of the others.
        """
        with self.ledger.writing() as state:
            old = self.corpus if state.arrivals and not state.settings.from_file else None
            part = f"{len(state.arrivals) + 1:04}-{secrets.token_hex(4)}"
            if self.folder is None:
                self._positions[part], self._before_adding = positions, old
            else:
                _save_arrival(self.folder / "rows", part, rows, positions, ids, given)
            total = max(state.rows, int(positions.max(initial=-1)) + 1)
            self.ledger.add_arrival(Arrival(total, part, origin))
            if old is not None and (self.folder is None or not isinstance(old.rows, LazyRows)):
                self._adopt_joined(old, rows, positions, ids, given)
            if (column := state.settings.roles.group) and len(state.groups) < total:
                record_groups(self.ledger, whole_column(self.corpus.rows, column))

    def _adopt_joined(
        self, old: Corpus, rows: Rows, positions: np.ndarray, ids: Any, given: Rows
    ) -> None:
        """A program's rows stay its own objects, which a trip through a file could change."""
        latest = np.arange(size := self.ledger.state.rows)
        latest[positions] = len(old) + np.arange(len(positions))
        names = Ids(size)
        if ids is not None:
            every = [*old.ids.at(range(len(old))).tolist(), *ids]
            names = Ids.trusted([every[at] for at in latest.tolist()])
        rows = latest_rows([old.rows, rows], latest)
        if hasattr(rows, "iloc"):
            self.ledger.set(container=container_of(rows))  # a column may have changed its type
        self.adopt(rows, names, None if given is None else latest_rows([old.given, given], latest))

    def positions_of(self, arrival: Arrival) -> np.ndarray:
        if self.folder is None:
            return self._positions[arrival.part]
        return load_part(self.folder / "rows" / f"{arrival.part}-places")["position"].to_numpy()

    def rows_stored_since(self, arrivals: int) -> np.ndarray:
        """The rows that were added or changed after the first `arrivals`."""
        later = self.ledger.state.arrivals[arrivals:]
        return np.concatenate([np.arange(0), *map(self.positions_of, later)])

    def pool_order(self) -> np.ndarray | None:
        """Every row's position, the pool's rows first. None if that is the stored order."""
        if self.order is None:
            return None
        return np.append(self.order, np.setdiff1d(np.arange(self.ledger.state.rows), self.order))

    def column_plan(self) -> list[Column]:
        """What each column is taken for under today's classes. It loads no encoder."""
        corpus, state = self.corpus, self.ledger.state
        stored = state.settings.recipe
        if stored and not corpus.learns_from_a_label(state.task.row_classes):
            return TableRecipe.from_json(stored).columns
        if stored or corpus.from_file:
            return self._to_plan(corpus).plan()
        return replace(corpus, classes=state.classes.listed).plan()

    def prepare(self) -> None:
        """Settle the columns for a model. There may be new classes to know a copy of the label by."""
        self.keep_recipe()
        classes, corpus = self.ledger.state.task.row_classes, self.corpus
        if classes != self._classes_checked and self._learns_from_a_label(classes):
            if corpus.recipe_of is None:
                self._corpus = replace(corpus, classes=classes)
            else:
                self.replan()
        self._classes_checked = classes
        self._grow()

    def _learns_from_a_label(self, classes: Any) -> bool:
        """It reads a sample of the rows, so a mark in the cache spares later commands a no."""
        corpus, settings = self.corpus, self.ledger.state.settings
        if not (corpus.cache and corpus.from_file):
            return corpus.learns_from_a_label(classes)
        basis = corpus.cache_key, settings.recipe, settings.roles, classes
        if (mark := corpus.cache / f"checked_columns-{digest(basis)}").exists():
            return False
        if not (found := corpus.learns_from_a_label(classes)):
            drop_outdated(mark)
            leave_mark(mark)
        return found

    def prepare_features(self) -> None:
        """Make the features that the next picks need now, and not when a model first reads them."""
        self.keep_recipe()
        self._grow()
        self.corpus.encode_part()
        self.keep_recipe()

    def _grow(self) -> None:
        with self.ledger.reading() as state:
            corpus, answers = self.corpus, len(state.consensus.votes)
            growth = Growth(answers, state.sought is not None, self.is_live)
            is_swept = state.sweeps.started and not self.is_live  # which reads every row
        corpus.grow(None if is_swept else growth)

    def keep_recipe(self) -> None:
        """Record the recipe. A program's pool has none until features are made of it."""
        corpus = self.corpus
        if self.folder is None or corpus.given is not None or self.ledger.state.settings.recipe:
            return
        if corpus.from_file:
            self.plan_afresh()
        elif isinstance(recipe := vars(corpus).get("recipe"), TableRecipe):
            self.ledger.set(recipe=asdict(recipe))
            self._loaded = self._version()

    @property
    def defers_recipe(self) -> bool:
        """An estimate needs no features and no encoder, until something such as an export does."""
        settings = self.ledger.state.settings
        return settings.only_estimates and not settings.recipe

    def replan(self, *, keep_encoders: bool = True) -> None:
        """After the rows or their roles have changed. A newly named encoder is tried at once."""
        if not (self.defers_recipe and keep_encoders):
            self.plan_afresh(keep_encoders=keep_encoders)

    def plan_afresh(self, *, keep_encoders: bool = True) -> None:
        """Decide afresh what the columns are, from all the rows and labels so far."""
        if (corpus := self.corpus).given is None and not is_matrix(corpus.rows):
            self.ledger.set(recipe=asdict(self._to_plan(corpus, keep_encoders).recipe))

    def _to_plan(self, corpus: Corpus, keep_encoders: bool = True) -> Corpus:
        """The rows with no recipe, and with all that a new one should know."""
        state, labels = self.ledger.state, None
        if rows := state.task.single_rows(state.labels):
            labels = pl.repeat(None, len(corpus), dtype=pl.Int32, eager=True)
            labels = labels.scatter(rows, label_codes(state.labels[row] for row in rows))
        earlier = state.settings.recipe or state.settings.outdated_recipe
        return replace(
            corpus,
            encoder=state.settings.encoder,
            classes=state.task.row_classes,
            labels=labels,
            recipe_of=None,
            earlier=TableRecipe.from_json(earlier) if earlier and keep_encoders else None,
        )

    def _version(self) -> tuple[Any, ...]:
        state = self.ledger.state
        return len(state.arrivals), state.settings.recipe, state.settings.roles

    def _has_every_row(self) -> bool:
        return self._loaded[:1] == self._version()[:1]

    def _parts(self, kind: str) -> list[Rows]:
        assert self.folder is not None
        arrivals = self.ledger.state.arrivals
        return [load_part(self.folder / "rows" / f"{one.part}-{kind}") for one in arrivals]

    def _require(self, is_whole: bool) -> None:
        if not is_whole:
            raise damaged(self.folder and self.folder / "rows", "rows are missing")

    def _places(self) -> Places:
        """They need none of the rows, so labels keep their ids even if a source file is lost."""
        state = self.ledger.state
        if self._placed is not None and self._placed[0] == len(state.arrivals):
            return self._placed[1]
        parts, latest, ids = self._parts("places"), None, Ids(state.rows)
        if has_ids := any("id" in part for part in parts):  # earlier rows may go by their numbers
            parts = [part if "id" in part else part.with_columns(id="position") for part in parts]
        self._require((arrived := len(places := join_parts(parts))) >= state.rows)
        if len(parts) > 1:
            latest = np.zeros(state.rows, np.int64)
            np.maximum.at(latest, places["position"].to_numpy(), np.arange(arrived))
            places = places[latest]
        if has_ids:
            is_long = state.rows > MOST_LISTED_IDS and places["id"].dtype in (pl.String, pl.Int64)
            ids = ColumnIds(places["id"]) if is_long else Ids.trusted(cells_of(places["id"]))
        self._placed = len(parts), Places(ids, latest, arrived)
        return self._placed[1]

    def _load(self) -> tuple[Rows, Ids, Rows]:
        """Each row as it last arrived, the ids, and any features that were given."""
        (ids, latest, arrived), pieces = self._places(), self._parts("rows")
        self._require(sum(map(count, pieces)) == arrived)
        settings, given = self.ledger.state.settings, None
        if settings.given_features:
            given = latest_rows(self._parts("features"), latest)
        return restore(latest_rows(pieces, latest), settings.container or FILE, ids), ids, given


def _save_arrival(
    folder: Path, part: str, rows: Rows, positions: np.ndarray, ids: Any, given: Rows
) -> None:
    places = {"position": pl.Series(positions)}
    if isinstance(ids, pl.Series):
        places["id"] = ids
    elif ids is not None:
        plain = [value if type(value) in (int, str) else id_text(value) for value in ids]
        places["id"] = column_of("id", plain)
    save_part(folder / f"{part}-rows", rows)
    save_part(folder / f"{part}-places", pl.DataFrame(places))
    if given is not None:
        save_part(folder / f"{part}-features", as_stored(given))
