"""Decide when the model is refitted, the queue refilled and the figures moved."""

import threading
import time

from nextlabel.errors import NextlabelError
from nextlabel.notes import note
from nextlabel.web.task_queue import Encoded, TaskQueue
from nextlabel.web.worker import Worker

FEWEST_PICKS, MOST_PICKS = 12, 400
GROWTH = 0.02
"""A refit is due once the answers have grown by this share, or people have paused."""
PAUSE_SECONDS, LOOK_SECONDS, RETRY_SECONDS = 10, 0.1, 10


class RefitScheduler(threading.Thread):
    def __init__(self, queue: TaskQueue, worker: Worker) -> None:
        super().__init__(daemon=True)
        self.queue, self.worker, self.ledger = queue, worker, queue.ledger
        self.has_picks, self.encoded = False, Encoded()
        self.failure: str | None = None
        self.stopping, self.review_wanted = threading.Event(), threading.Event()
        self.reviews, self.is_reviewing = 0, False

    def run(self) -> None:
        if self.ledger.state.settings.only_estimates:  # its rows and figures need no model
            self.has_picks = True
            self.stopping.set()
        while not self.stopping.is_set():
            try:
                self.worker.submit("prepare").result()
                self._keep_filled()
            except NextlabelError as error:
                if not self.stopping.is_set() and str(error) != self.failure:
                    note(f"The model stopped: {error} Labelling goes on with random rows.")
                self.failure = str(error)
                self.stopping.wait(RETRY_SECONDS)

    def _keep_filled(self) -> None:
        size = FEWEST_PICKS
        while not self.stopping.is_set():
            with self.ledger.reading() as state:
                version, answers = self.ledger.version, self.ledger.last_answer
                assigned, enough = self.queue.assigned, 1 + GROWTH * len(state.labels)
            started = time.monotonic()
            self.queue.refill(self.worker.submit("pick", size).result())
            self.has_picks, self.failure = True, None
            # Enough to last through the next two rounds at the present pace.
            size = min(max(3 * (self.queue.assigned - assigned), FEWEST_PICKS), MOST_PICKS)
            if self.review_wanted.is_set():
                self._review()
            if not self._encode_for(time.monotonic() - started):
                self._wait_for_news(version, answers + int(enough), assigned + size // 2)

    @property
    def has_features(self) -> bool:
        """Of every row."""
        return self.encoded.stage is not None and self.encoded.part is None

    def _encode_for(self, seconds: float) -> bool:
        """It has half of the worker's time, however fast answers come. Whether a new stage began."""
        end, stage = time.monotonic() + seconds, self.encoded.stage
        while not self.stopping.is_set():
            self.encoded = self.worker.submit("encode_more").result()
            if not self.encoded.has_more or time.monotonic() > end:
                break
        return stage not in (None, self.encoded.stage)

    def _review(self) -> None:
        self.is_reviewing = True
        self.review_wanted.clear()
        try:
            self.worker.submit("review").result()
            self.reviews += 1
        finally:
            self.is_reviewing = False

    @property
    def owes_a_review(self) -> bool:
        is_at_work = not (self.failure or self.stopping.is_set())
        return is_at_work and (self.review_wanted.is_set() or self.is_reviewing)

    def _wait_for_news(self, version: tuple[int, ...], answers: int, assigned: int) -> None:
        seen, since = version, time.monotonic()
        while not self.stopping.wait(0 if self.encoded.has_more else LOOK_SECONDS):
            with self.ledger.reading():
                if self.ledger.version != seen:
                    seen, since = self.ledger.version, time.monotonic()
            has_paused = seen != version and time.monotonic() > since + PAUSE_SECONDS
            is_low = self.queue.assigned >= assigned or (self.queue.has_run_dry and seen != version)
            if (
                has_paused
                or is_low
                or self.ledger.last_answer >= answers
                or self.review_wanted.is_set()
                or (self.encoded.has_more and self._encode_for(0))
            ):
                return
