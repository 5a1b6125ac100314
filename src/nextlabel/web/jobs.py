"""The slow work of a live project. It runs in the worker's process."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.evaluation.figures import Figures
from nextlabel.learner import bulk
from nextlabel.learner import certify as certifying
from nextlabel.learner.ask import propose
from nextlabel.learner.learner import Learner
from nextlabel.learner.overview import report_on
from nextlabel.notes import hushed
from nextlabel.project.strong import strengthen_in_steps
from nextlabel.web.task_queue import Encoded, Pick


class Jobs(Learner):
    _strengthening: Iterator[float] | None = None

    def prepare(self) -> None:
        self.store.is_live = True
        self.store.prepare_features()

    def encode_more(self) -> Encoded:
        """A second or two of it, so that other jobs get their turn."""
        with hushed():
            is_busy = self.store.corpus.encode_more()
            share = None if is_busy else self._strengthen()
        self.store.prepare()
        corpus = self.store.corpus
        part = None if corpus.part is None else len(corpus.part)
        return Encoded(is_busy or share is not None, corpus.stage, part, share)

    def _strengthen(self) -> float | None:
        """One step of it, and the share that is then done. None if there was nothing to do."""
        if not self.trainer.can_use_strong or self.ledger.state.settings.only_estimates:
            return None
        steps, self._strengthening = self._strengthening or strengthen_in_steps(self.store), None
        if (share := next(steps, None)) is not None:
            self._strengthening = steps
        return share

    def pick(self, k: int) -> list[Pick]:
        """Refit, and choose rows without leasing them."""
        trainer, strategy = self.trainer, self.strategy
        with hushed():
            trainer.release_if_done()
            asks, _ = propose(trainer, strategy, k, with_audits=False)
            snapshot = trainer.latest if asks and strategy.needs_model else trainer.fit()
        if strategy.score != "relevance":
            # Only the first few are assigned before the next refit, and a batch ends in its explorers.
            asks = [asks[at] for at in np.random.default_rng().permutation(len(asks))]
        if not (asks and snapshot) or snapshot.model is None:
            return list(map(Pick, asks))
        guesses = trainer.suggestions(snapshot, np.array([ask.row for ask in asks]))
        return [
            Pick(ask, some if ask.purpose == "train" else ())  # the others must be answered blind
            for ask, some in zip(asks, guesses, strict=True)
        ]

    def rows_in_bulk(self) -> list[tuple[int, np.ndarray]]:
        """`screenfuls`, by keys and positions, which renaming a class does not outdate."""
        with hushed():
            return bulk.screenfuls(self.trainer, bulk.SCREENFUL)

    def review(self) -> None:
        self.trainer.review()
        self.progress()  # it records the forecast

    def report_of(self, found: Figures, path: Path) -> None:
        report_on(self.ledger, found, path)

    def claim(self, target: float, above: float | None, start: bool) -> str:
        state = self.ledger.state
        accuracy, recall = (target, None) if state.sought is None else (None, target)
        terms = certifying.terms_of(state, accuracy, recall, above)
        if certifying.same_attempt(state, terms):
            raise NextlabelError("That claim is being tested already, or has been shown.")
        plan = certifying.plan(self.trainer, *terms)
        if start:
            certifying.start(self.ledger, plan)
        return str(plan)
