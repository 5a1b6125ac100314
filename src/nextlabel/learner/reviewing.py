"""The part of `Learner` that judges the work: figures, second looks and certificates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextlabel.errors import whole_number
from nextlabel.evaluation.certificate import Certificate, certificate_of, open_attempt
from nextlabel.evaluation.label_issues import label_issues
from nextlabel.evaluation.summary import Figures, figures
from nextlabel.learner import certify as certifying
from nextlabel.learner.diagnostics import find_label_issues, review
from nextlabel.learner.oracle import consult
from nextlabel.learner.priority import drawn_asks
from nextlabel.learner.relabel import request_rechecks
from nextlabel.learner.systems import read_systems
from nextlabel.notes import note
from nextlabel.project.ledger import Ledger
from nextlabel.project.store import Store
from nextlabel.stream.recorded import stream_estimate, with_stream
from nextlabel.tasks.fitting import Trainer

ORACLE_LEASE = 3600


class Reviewing:
    store: Store
    ledger: Ledger
    trainer: Trainer

    def figures(self, *, systems: Any = None) -> Figures:
        """The estimate, the random baseline, advice and notices. It may fit a dozen models."""
        scored = read_systems(self.store, systems)
        review(self.trainer)
        return with_stream(figures(self.ledger, scored), stream_estimate(self.ledger))

    def doubts(self) -> list[dict[str, Any]]:
        """Labels that a model without them disputes, least probable first."""
        find_label_issues(self.ledger, self.trainer.current())
        with self.ledger.reading() as state:
            found, names = label_issues(state), state.classes.names
            ids = self.store.corpus.ids.at([one.row for one in found]).tolist()
            return [
                {"id": i, "label": names[key], "chance": chance, "likelier": names[likelier]}
                for i, (_, key, chance, likelier, _) in zip(ids, found, strict=True)
            ]

    def recheck(self, which: str = "doubted", k: int | None = None) -> np.ndarray:
        """Put rows first in the next asks, and return their ids.

        They are the 20 most "doubted" labels; all that a shift in the answers touches, on its
        "earlier" or "later" side; or 20 of the rows last "added".
        """
        k = None if k is None else whole_number("k", k)
        if which == "doubted":
            find_label_issues(self.ledger, self.trainer.current())
        elif self.ledger.state.settings["audit"]:
            self.trainer.current()
        return self.store.corpus.ids.at(request_rechecks(self.ledger, which, k))

    def certify_cost(
        self,
        accuracy: float | None = None,
        *,
        recall: float | None = None,
        above: float | None = None,
    ) -> certifying.Plan:
        """What `certify` would claim and cost. It draws nothing, and is no attempt."""
        terms = certifying.terms_of(self.ledger.state, accuracy, recall, above)
        return certifying.plan(self.trainer, *terms)

    def certify(
        self,
        accuracy: float | None = None,
        *,
        recall: float | None = None,
        above: float | None = None,
        oracle: Callable[[Any], Any] | None = None,
        budget: int | None = None,
    ) -> Certificate:
        """Freeze the labels that no person gave, and test on random rows that enough are right.

        With `above`, only those of that confidence or more. `recall` is for screening. The rows come
        first in every ask until there is a verdict. Given an `oracle`, it is shown them one by one,
        `budget` at most. The same call goes on with an open attempt.
        """
        budget = None if budget is None else whole_number("budget", budget)
        terms = certifying.terms_of(self.ledger.state, accuracy, recall, above)
        with self.ledger.reading() as state:
            found = certifying.same_attempt(state, terms)
        if found is None:
            note(str(plan := certifying.plan(self.trainer, *terms)))
            found = certifying.start(self.ledger, plan)
        for _ in range(found.rows if budget is None else budget):
            if oracle is None or (row := self._lease_next()) is None:
                break
            consult(self.store, [row], oracle, None)
        with self.ledger.reading() as state:
            return certificate_of(state, state.attempts[found.attempt - 1])

    def _lease_next(self) -> int | None:
        """The row that the verdict waits for, even if it is out on a sheet."""
        with self.ledger.writing() as state:
            if (attempt := open_attempt(state)) is None:
                return None
            ask = next(drawn_asks(state, attempt))
            self.ledger.add_asks([ask], None, ORACLE_LEASE)
            return ask.row

    @property
    def certificate(self) -> Certificate | None:
        """Where the latest attempt to certify stands."""
        with self.ledger.reading() as state:
            return certificate_of(state, state.attempts[-1]) if state.attempts else None

    def drop_certificate(self) -> None:
        """End the open attempt, or else give up the last success and its frozen labels."""
        certifying.drop(self.ledger)
