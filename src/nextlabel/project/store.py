"""A ledger and the rows that it speaks of.

A project folder holds `ledger.sqlite`, `rows/` and a disposable `cache/`.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, is_frame, take
from nextlabel.data.ids import Ids
from nextlabel.data.pairs import MOST_ITEMS, items_of, questions_of
from nextlabel.errors import NextlabelError, quoted, whole_number
from nextlabel.features.corpus import Corpus, Recipe
from nextlabel.features.encoders.choice import check_encoder
from nextlabel.features.frames import whole_column
from nextlabel.features.plan import ColumnRoles
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.atomic import atomically
from nextlabel.io.folder import path_from
from nextlabel.project.arrivals import (
    Places,
    load_arrivals,
    load_places,
    positions_of,
    save_arrival,
)
from nextlabel.project.classes import add_classes
from nextlabel.project.groups import record_groups
from nextlabel.project.ledger import Ledger
from nextlabel.project.parts import (
    FILE,
    load_part,
    save_part,
)
from nextlabel.project.records import Arrival
from nextlabel.tasks.kinds import CLASSES, PREFERENCE
from nextlabel.tasks.preference.answers import OUTCOMES
from nextlabel.tasks.preference.pairs import Pairs

MOST_AUDIT = 0.9


class Store:
    def __init__(
        self, ledger: Ledger, folder: Path | None = None, corpus: Corpus | None = None
    ) -> None:
        self.ledger, self.folder, self._corpus = ledger, folder, corpus
        self._classes_checked = list(corpus.classes) if corpus is not None else []
        self._loaded = self._rows_version() if corpus is not None else None
        self._given_pairs: np.ndarray | None = None
        self._pairs: Pairs | None = None
        self._placed: tuple[int, Places] | None = None

    @classmethod
    def open(cls, folder: Path) -> "Store":
        return cls(Ledger(folder), folder.absolute())

    @classmethod
    def in_memory(
        cls, corpus: Corpus, classes: Sequence[Any] | None, audit: float, seed: int, **settings: Any
    ) -> "Store":
        ledger = Ledger(None, create=True)
        _begin(ledger, classes, audit, seed, **settings)
        ledger.add_arrival(Arrival(len(corpus), None, None))
        return cls(ledger, None, corpus)

    @classmethod
    @contextmanager
    def creating(
        cls,
        folder: Path,
        classes: Sequence[Any] | None,
        audit: float,
        seed: int,
        root: Path,
        **settings: Any,
    ) -> Iterator["Store"]:
        """A new project, which appears at `folder` only if the block ends well."""
        check_free(folder)
        check_encoder(settings.get("encoder"))
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomically(folder) as draft:
            draft.mkdir(0o700)  # the rows may come from a file that only this user can read
            (draft / "rows").mkdir()
            store = cls(ledger := Ledger(draft, create=True), draft)
            try:
                # Relative, so that a project and its images can be moved together.
                _begin(ledger, classes, audit, seed, root=path_from(draft, root), **settings)
                yield store
            finally:
                store._corpus = None  # Windows moves no folder in which a file is still mapped
                ledger.close()

    def add_rows(
        self,
        rows: Rows,
        positions: np.ndarray,
        ids: Sequence[Any] | pl.Series | None,
        given: Rows,
        origin: str | None,
    ) -> None:
        """Store rows at `positions`: past the end they are new, and before it they take over."""
        assert self.folder is not None
        with self.ledger.writing() as state:
            part = f"{len(state.arrivals) + 1:04}-{secrets.token_hex(4)}"
            save_arrival(self.folder, part, rows, positions, ids, given)
            total = max(state.rows, int(positions.max(initial=-1)) + 1)
            self.ledger.add_arrival(Arrival(total, part, origin))
            if (column := state.settings["wishes"].get("group")) and len(state.groups) < total:
                record_groups(self.ledger, whole_column(self.corpus.rows, column))

    def rows_stored_since(self, arrivals: int) -> np.ndarray:
        """The rows that were added or changed after the first `arrivals`."""
        folder, later = self.folder, self.ledger.state.arrivals[arrivals:]
        return np.concatenate(
            [np.arange(0), *(positions_of(folder, one) for one in later if folder)]
        )

    def _class_names(self) -> list[Any]:
        state = self.ledger.state
        return list(state.classes.names.values()) if state.kind == CLASSES else []

    def _rows_version(self) -> tuple[int, Any]:
        state = self.ledger.state
        return len(state.arrivals), state.settings.get("recipe")

    @property
    def corpus(self) -> Corpus:
        """The rows, with any that another process has added."""
        with self.ledger.reading() as state:
            version = self._rows_version()
            if self._corpus is None or self._loaded != version:
                assert self.folder is not None
                self._corpus = self._as_corpus(*load_arrivals(self.folder, state, self._places()))
                self._loaded = version
            return self._corpus

    @property
    def ids(self) -> Ids:
        with self.ledger.reading():
            is_loaded = self._corpus is not None and self._loaded == self._rows_version()
            return self.corpus.ids if is_loaded or self.folder is None else self._places().ids

    def _places(self) -> Places:
        assert self.folder is not None
        arrivals = len((state := self.ledger.state).arrivals)
        if self._placed is None or self._placed[0] != arrivals:
            self._placed = arrivals, load_places(self.folder, state)
        return self._placed[1]

    @property
    def questions(self) -> Ids | Pairs:
        """The names of what is asked about."""
        return self.pairs if self.ledger.state.kind == PREFERENCE else self.ids

    @property
    def pairs(self) -> Pairs:
        with self.ledger.reading() as state:
            if self._pairs is None or self._pairs.items is not self.ids:
                if state.rows > MOST_ITEMS:
                    raise NextlabelError(f"At most {MOST_ITEMS:,} items can be compared.")
                if self.folder and state.settings.get("given_pairs"):
                    self._given_pairs = load_part(self.folder / "rows" / "pairs")
                groups = state.groups if len(state.groups) else None
                seed, first_items = state.settings["seed"], state.arrivals[0].total_rows
                self._pairs = Pairs(self.ids, seed, groups, self._given_pairs, first_items)
            return self._pairs

    def shown(self, questions: np.ndarray) -> Rows:
        """Those rows in the pool's own type; for pairs, their first items and their second."""
        first, *second = (take(self.corpus.rows, side) for side in self.sides(questions))
        return (first, *second) if second else first

    def written_ids(self, questions: np.ndarray) -> list[Any]:
        """Their names in a file."""
        if self.ledger.state.kind == PREFERENCE:
            return self.pairs.texts(items_of(questions))
        return self.ids.at(questions).tolist()

    def sides(self, questions: np.ndarray) -> list[np.ndarray]:
        """The rows that some questions show: themselves, or pairs' first items and their second."""
        return list(items_of(questions).T) if self.ledger.state.kind == PREFERENCE else [questions]

    def give_pairs(self, pairs: np.ndarray) -> None:
        """Ask only about these, which are `(pairs, 2)` of positions."""
        if not len(pairs):
            raise NextlabelError("pairs is empty. Leave it out to compare any two items.")
        self._given_pairs, self._pairs = pairs, None
        if self.folder:
            save_part(self.folder / "rows" / "pairs", pairs)
        self.ledger.set(given_pairs=len(np.unique(questions_of(pairs, 0))))

    def adopt(self, rows: Rows, ids: Ids, given: Rows) -> None:
        """Use the caller's own objects for the stored rows, which they equal."""
        self._corpus, self._loaded = self._as_corpus(rows, ids, given), self._rows_version()

    def _as_corpus(self, rows: Rows, ids: Ids, given: Rows) -> Corpus:
        assert self.folder is not None
        state = self.ledger.state
        plain = Corpus(
            rows,
            ids,
            given,
            state.settings["encoder"],
            self._class_names(),
            wishes=ColumnRoles(**state.settings["wishes"]),
            root=str((self.folder / state.settings["root"]).resolve()),
            cache=self.folder / "cache",
            cache_key=str(state.arrivals[-1].part),
            from_file=state.settings["container"]["kind"] == FILE,
        )

        def recipe() -> Recipe:
            if plain.from_file and not self.ledger.state.settings.get("recipe"):
                self.replan()
            if given is None and (stored := self.ledger.state.settings.get("recipe")):
                return TableRecipe.from_json(stored)
            if isinstance(plain.recipe, TableRecipe):
                self.ledger.set(recipe=asdict(plain.recipe))
                self._loaded = self._rows_version()
            return plain.recipe

        return replace(plain, recipe_of=recipe)

    def drop_label_copies(self) -> None:
        """Look again for a copy of the label, now that there may be classes to know it by."""
        classes, corpus = self._class_names(), self.corpus
        if classes == self._classes_checked:
            return
        self._classes_checked = classes
        if corpus.learns_from_a_label(classes):
            if self.folder is None:
                self._corpus = replace(corpus, classes=classes)
            else:
                self.replan()

    def replan(self, *, keep_encoders: bool = True) -> None:
        """Decide afresh what the columns are, from all the rows and labels so far."""
        corpus, state = self.corpus, self.ledger.state
        if corpus.given is not None or not is_frame(corpus.rows):
            return
        labels = pl.repeat(None, len(corpus), dtype=pl.Int32, eager=True)
        known = {} if state.kind == PREFERENCE else state.labels
        if known:
            codes = np.unique(list(known.values()), return_inverse=True)[1]
            labels = labels.scatter(list(known), codes.tolist())
        earlier = state.settings.get("recipe") or state.settings.get("outdated_recipe")
        fresh = replace(
            corpus,
            encoder=state.settings["encoder"],
            classes=self._class_names(),
            labels=labels if known else None,
            wishes=ColumnRoles(**state.settings["wishes"]),
            recipe_of=None,
            earlier=TableRecipe.from_json(earlier) if earlier and keep_encoders else None,
        )
        self.ledger.set(recipe=asdict(fresh.recipe))


def check_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise NextlabelError(
            f"{folder} already exists, and is left as it is. Go on with it, or choose another name."
        )


def _begin(
    ledger: Ledger,
    classes: Sequence[Any] | None,
    audit: float,
    seed: int,
    task: str = CLASSES,
    **settings: Any,
) -> None:
    if not (isinstance(audit, int | float) and 0 <= audit <= MOST_AUDIT):
        raise NextlabelError(f"audit is a share from 0 to {MOST_AUDIT}: got {quoted(audit)}.")
    with ledger.writing():
        ledger.set(
            project=f"nl-{secrets.token_hex(5)}",
            task=task,
            audit=float(audit),
            seed=whole_number("seed", seed),
            closed_classes=bool(classes) or task != CLASSES,
            **settings,
        )
        add_classes(ledger, OUTCOMES if task == PREFERENCE else classes or [])
