"""Hand out the screenfuls that the worker makes, so that nobody waits for a fit between two."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future

import numpy as np

from nextlabel.learner.bulk import SCREENFUL, closed_to_bulk
from nextlabel.project import Ledger
from nextlabel.web.worker import Worker

HELD_SECONDS = 300


class ScreenfulQueue:
    """Their rows are not leased, as asks would make the audit's turns come round."""

    def __init__(self, ledger: Ledger, worker: Worker) -> None:
        self._ledger, self._worker, self._lock = ledger, worker, threading.Lock()
        self._ready: list[tuple[int, np.ndarray]] = []
        self._coming: Future[list[tuple[int, np.ndarray]]] | None = None
        self._version: object = None
        self._on_show: dict[str | None, tuple[float, np.ndarray]] = {}
        self._offered: defaultdict[str | None, set[int]] = defaultdict(set)

    def were_offered(self, who: str | None, rows: Iterable[int]) -> bool:
        return self._offered[who].issuperset(rows)

    def next_for(self, who: str | None, wanted: int | None) -> tuple[int, np.ndarray] | None:
        """A class's key, and rows that nobody else has on show."""
        with self._lock:
            if self._coming and self._coming.done():
                self._receive()
            found = self._take(who, wanted)
            if not self._coming and (found is None or self._version != self._ledger.version):
                self._version, self._coming = (
                    self._ledger.version,
                    self._worker.submit("rows_in_bulk"),
                )
            if found is None:
                self._receive()
            return found or self._take(who, wanted)

    def keep_for(self, who: str | None, rows: np.ndarray) -> None:
        """Offer them to nobody else for a while, or until this person has others on show."""
        self._on_show[who] = time.monotonic() + HELD_SECONDS, rows

    def _receive(self) -> None:
        coming, self._coming = self._coming, None
        self._ready = coming.result() if coming else self._ready

    def _take(self, who: str | None, wanted: int | None) -> tuple[int, np.ndarray] | None:
        now = time.monotonic()
        shown = (rows for one, (at, rows) in [*self._on_show.items()] if one != who and at > now)
        with self._ledger.reading() as state:
            is_open, keys = np.ones(state.rows, bool), {*state.classes.names}
            is_open[np.concatenate([closed_to_bulk(state), *shown])] = False
        ready = [(key, rows[is_open[rows]]) for key, rows in self._ready if key in keys]
        key = next((key for key, rows in ready if len(rows) and wanted in (None, key)), None)
        if key is None:
            return None
        # Where rows have gone meanwhile, the class's next screenfuls fill this one up.
        taken = np.concatenate([rows for one, rows in ready if one == key])[:SCREENFUL]
        is_open[taken] = False
        self._ready = [(one, rows[is_open[rows]]) for one, rows in ready if len(rows)]
        self.keep_for(who, taken)
        self._offered[who].update(taken.tolist())
        return key, taken
