"""The slow work of a live project. It runs in the worker's process."""

from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.io.write import write_table
from nextlabel.learner import bulk, learner
from nextlabel.learner import certify as certifying
from nextlabel.learner.ask import propose
from nextlabel.learner.export import export
from nextlabel.notes import hushed
from nextlabel.web.task_queue import Pick

EXAMPLES = 8


class Jobs:
    def __init__(self, folder: Path, strategy: str | None) -> None:
        self.learner = learner.open(folder, strategy=strategy)

    def prepare(self) -> None:
        self.learner.project.store.prepare_features()

    def pick(self, k: int) -> list[Pick]:
        """Refit, and choose rows without leasing them."""
        trainer, strategy = self.learner.trainer, self.learner.strategy
        with hushed():
            trainer.release_if_done()
            asks, _ = propose(trainer, strategy, k, with_audits=False)
            snapshot = trainer.latest if asks and strategy.needs_model else trainer.fit()
        if strategy.score != "relevance":
            # Only the first few are assigned before the next refit, and a batch ends in its explorers.
            asks = [asks[at] for at in np.random.default_rng().permutation(len(asks))]
        if not (asks and snapshot and snapshot.model):
            return list(map(Pick, asks))
        return list(
            map(Pick, asks, trainer.suggestions(snapshot, np.array([ask.row for ask in asks])))
        )

    def export(self, path: Path, ranking: bool) -> None:
        write_table(export(self.learner.project, ranking=ranking).frames, path)

    def explore(self, groups: int | None, split: Any, new: bool) -> list[dict[str, Any]]:
        """As the fields of each group, with rows for ids."""
        rows_of = self.learner.questions.numbers
        return [
            vars(one) | {"ids": rows_of(one.ids[:EXAMPLES]), "typical": rows_of(one.typical)}
            for one in self.learner.explore(groups, split=split, new=new)
        ]

    def screenfuls(self) -> list[tuple[int, np.ndarray]]:
        with hushed():
            return bulk.screenfuls(self.learner.trainer, bulk.SCREENFUL)

    def review(self) -> None:
        self.learner.trainer.review()

    def recheck(self, which: str) -> int:
        return len(self.learner.recheck(which))

    def certify(self, target: float, above: float | None, start: bool) -> str:
        state = self.learner.ledger.state
        accuracy, recall = (target, None) if state.sought is None else (None, target)
        terms = certifying.terms_of(state, accuracy, recall, above)
        if certifying.same_attempt(state, terms):
            raise NextlabelError("That claim is being tested already, or has been shown.")
        plan = certifying.plan(self.learner.trainer, *terms)
        if start:
            certifying.start(self.learner.ledger, plan)
        return str(plan)

    def drop_certificate(self) -> None:
        self.learner.drop_certificate()

    def report(self, path: Path) -> None:
        self.learner.report(path)
