"""A project that is open for live labelling."""

from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.features.search import by_likeness, search
from nextlabel.io.write import check_holds, write_table
from nextlabel.project.revisions import Revisions
from nextlabel.project.store import Store
from nextlabel.tasks.kinds import PREFERENCE
from nextlabel.web import answers as answering
from nextlabel.web.cards import Cards
from nextlabel.web.progress_cache import ProgressCache
from nextlabel.web.refit_scheduler import RefitScheduler
from nextlabel.web.task_queue import LEASE_SECONDS, TaskQueue
from nextlabel.web.worker import Worker


class Session:
    def __init__(
        self, store: Store, strategy: str | None = None, lease: float = LEASE_SECONDS
    ) -> None:
        assert store.folder is not None
        self.store, self.ledger, self.name = store, store.ledger, store.folder.stem
        self.project: str = self.ledger.state.settings["project"]
        self.queue = TaskQueue(store, lease)
        self.scheduler = RefitScheduler(self.queue, Worker(store.folder, strategy))
        self.progress = ProgressCache(self.scheduler)
        self._cards = Cards(store.corpus, {}, Revisions())
        self._spellings = {
            who.casefold(): who for who in self.ledger.state.people if who is not None
        }

    def open(self) -> None:
        self.scheduler.start()

    def close(self) -> None:
        self.scheduler.stopping.set()
        self.scheduler.worker.stop()
        self.queue.give_back()

    @property
    def cards(self) -> Cards:
        with self.ledger.reading() as state:
            corpus, settings = self.store.corpus, dict(state.settings)
            is_current = self._cards.settings.get("roles") == settings.get("roles")
            if self._cards.corpus is not corpus or not is_current:
                self._cards = Cards(corpus, settings, state.revisions)
            return self._cards

    def person(self, name: str | None) -> str | None:
        """One spelling for each person, so that nobody gives a second opinion on their own answer."""
        name = " ".join((name or "").split())
        return self._spellings.setdefault(name.casefold(), name) if name else None

    def known(self, row: int) -> int:
        is_pair = self.ledger.state.kind == PREFERENCE
        if not (
            0 <= row < 2**53
            and (self.store.pairs.is_question(row) if is_pair else row < len(self.store.corpus))
        ):
            raise NextlabelError(f"There is no row {row}.")
        return row

    def undo(self, key: str, row: int, undone: str) -> None:
        """The row goes back to whoever was asked for it."""
        with self.ledger.writing() as state:
            if answering.undo(self.ledger, key, row, undone):
                self.queue.assign_again(row, state.holders[row])

    def search(self, words: str | None, like: int | None, *, unlabelled: bool) -> np.ndarray:
        """The rows that hold the words, nearest first if there is a row to be like."""
        if self.ledger.state.kind == PREFERENCE:
            raise NextlabelError("A search finds rows, and this project asks about pairs.")
        found: Any = None
        if words or like is None:
            found = search(self.store.corpus.rows, words or "", self.cards.searched)
        if like is not None:
            if not self.scheduler.has_features:
                raise NextlabelError("Likeness needs the features, which are still being made.")
            ranked = by_likeness(self.store.corpus.space, self.known(like))
            found = ranked if found is None else ranked[np.isin(ranked, found)]
        with self.ledger.reading() as state:
            return found[~np.isin(found, list(state.labels))] if unlabelled else found

    def in_worker(self, job: str, *arguments: Any) -> Any:
        """One of the worker's jobs, once those before it are done."""
        return self.scheduler.worker.submit(job, *arguments).result()

    def export(self, path: Path, *, guesses: bool, ranking: bool) -> None:
        check_holds(path, self.ledger.state.rows)
        if guesses or ranking:
            self.in_worker("export", path, ranking)
        else:
            from nextlabel.learner.exporting.export import export
            from nextlabel.tasks.trainers import trainer_for

            write_table(export(trainer_for(self.store), guesses=False).frames, path)
