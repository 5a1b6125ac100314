"""Keep a model fitted on the labels that it may see, pick questions with it, and predict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any
from zlib import crc32

import numpy as np

from nextlabel.data.containers import take
from nextlabel.data.duplicates import fingerprints
from nextlabel.data.labels import is_blank, objects
from nextlabel.data.pool import Pool
from nextlabel.errors import NextlabelError
from nextlabel.evaluation.audit import audit_gaps, closed_rows
from nextlabel.evaluation.hints import record_hints
from nextlabel.evaluation.rows import compare_new_rows
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.features.cache import digest
from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint
from nextlabel.models.held_out import folds_of
from nextlabel.models.validation import TooFewLabels, needs_features
from nextlabel.notes import counted, note
from nextlabel.project import Ask, Capability, Fit, State
from nextlabel.project.connection import Unwritable
from nextlabel.project.history import last_answered_at
from nextlabel.project.strong import strengthen_if_due
from nextlabel.project.sweeps import Guesses
from nextlabel.query.choose import choose
from nextlabel.query.registry import FEATURES
from nextlabel.query.round import Context, Round, Target
from nextlabel.query.strategy import NO_MODEL_YET, Strategy
from nextlabel.tasks.questions import Questions
from nextlabel.tasks.recent import recent_fit, remember_fit

AUDIT_LOOKAHEAD = 500
"""Reserved rows predicted beyond those asked so far, so that `status` can score later answers."""
FEWEST_FOR_A_PICK = 5
"""A batch is chosen from at least so many times its rows."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The training labels at one moment, and the model if they are enough for one."""

    corpus: Corpus
    rows: np.ndarray
    y: np.ndarray
    """Their labels, as the model takes them."""
    seed: int
    keys: Sequence[int] = ()
    names: Sequence[Any] = ()
    descriptions: Sequence[str | None] = ()
    version: tuple[int, ...] = ()
    task: Any = None
    judges: Sequence[Mapping[int, Any]] = ()
    """What each judge says of the rows that it read."""
    judged: Sequence[int] = ()
    """The rows whose label is a judge's."""
    model: Any = None
    record: Fit | None = None
    failure: str | None = None
    """Why the user's model could not be fitted on so few labels."""
    origins: np.ndarray | None = None
    """If the corpus is only a part of the project's, where its rows are in that."""
    reads_features: bool = True
    """Whether the model does, or else the rows as they are, which need no encoding."""
    stage: int | None = None
    """The corpus's, when a model that reads its features was fitted."""
    basis: str = ""
    """A digest of all else that the model rests on, in a project that has a cache."""

    @property
    def is_of_this_stage(self) -> bool:
        return self.stage is None or self.stage == self.corpus.stage

    def affordable(self, rows: int) -> int:
        """How many to predict of so many random rows."""
        return self.corpus.affordable(rows) if self.reads_features else rows

    def open_in_part(self, closed: np.ndarray, fewest: int) -> np.ndarray | None:
        return self.corpus.open_in_part(closed, fewest) if self.reads_features else None

    def within(self, kept: np.ndarray) -> "Snapshot":
        """With no model, and with no rows but those `kept`, which are in order."""
        places = {row: at for at, row in enumerate(kept.tolist())}
        is_kept = np.isin(self.rows, kept)
        return replace(
            self,
            corpus=self.corpus.subset(kept),
            rows=kept.searchsorted(self.rows[is_kept]),
            y=self.y[is_kept],
            judges=[{places[r]: one[r] for r in one if r in places} for one in self.judges],
            judged=[places[row] for row in self.judged if row in places],
            model=None,
            record=None,
            origins=kept,
        )

    def in_the_project(self, rows: np.ndarray) -> list[int]:
        """The ledger's numbers for some rows of the corpus."""
        return (rows if self.origins is None else self.origins[rows]).tolist()


def _predicted_ahead(snapshot: Snapshot, asked: int) -> int:
    """How many reserved rows. It rises in steps, so that a few more asks need no new record."""
    # The audit is of the whole file, so its rows are encoded besides the part.
    ahead = snapshot.affordable(4 * AUDIT_LOOKAHEAD) // 4 if snapshot.stage else AUDIT_LOOKAHEAD
    step = ahead // 5 or 1
    return -(-asked // step) * step + ahead


def _round(
    strategy: Strategy,
    snapshot: Snapshot,
    context: Context,
    closed: np.ndarray,
    k: int,
    number: int,
) -> Round:
    """Among the rows that are encoded so far, if that is what the strategy reads."""
    corpus = snapshot.corpus
    reads = FEATURES in strategy.needs or (strategy.needs_model and snapshot.reads_features)
    rows = corpus.open_in_part(closed, FEWEST_FOR_A_PICK * k) if reads else None
    if rows is None:
        return Round.over(context, closed, k, snapshot.seed, number)
    if strategy.score == "relevance" and (rest := len(corpus) - len(closed) - len(rows)):
        note(
            f"These are the best of {len(rows):,} random rows. The other {rest:,} are not "
            "encoded yet, and will be ranked as you answer more rows."
        )
    return Round(context, rows, snapshot.seed, number)


def as_predictions(values: np.ndarray, certainty: np.ndarray) -> np.ndarray:
    """A record for each row. `certainty` is the value's probability, or as the kind says, or NaN."""
    found = np.empty(len(values), [("value", values.dtype), ("certainty", float)])
    found["value"], found["certainty"] = values, certainty
    return found


class Trainer(ABC):
    """A kind supplies `fit_model` and `predictions`, and the method of each capability that it has."""

    no_model = "There is no model yet: it needs more labels."
    reads_strong = True
    """Whether the kind's default model has a use for the strong encoder."""

    def __init__(self, questions: Questions, target: Target, estimator: Any = None) -> None:
        self.questions, self.target, self.estimator = questions, target, estimator
        self.store, self.ledger = questions.store, questions.ledger
        self.latest: Snapshot | None = None
        self.is_in_haste = False
        """Whether a fit must not wait for the strong encoder."""

    # Fitting

    @abstractmethod
    def fit_model(self, snapshot: Snapshot) -> Any:
        """None while the labels are too few."""

    def predictions(self, snapshot: Snapshot, corpus: Corpus) -> Pool:
        """A pool that reads as `as_predictions`. Its steps may be sent to other machines."""
        raise NotImplementedError("A kind that asks about single rows predicts them.")

    @staticmethod
    def targets(values: list[Any], keys: Iterable[Any]) -> np.ndarray:
        """Some values as the model takes them. `keys` are those of all the classes."""
        return objects(values)

    def snapshot(self) -> Snapshot:
        """Today's labels, with a model only if it is fitted already."""
        with self.ledger.reading() as state:
            version, classes, seed = self.ledger.version, state.classes, state.settings.seed
            latest = self.latest
            if latest and latest.version == version and latest.is_of_this_stage:
                return latest
            rows, keys = self.trainable(state), list(classes.names)
            y = self.targets([state.labels[row] for row in rows.tolist()], keys)
            about = list(map(classes.descriptions.get, keys))
            found = Snapshot(self.store.corpus, rows, y, seed, keys, classes.listed, about, version)
            judges = [dict(said) for said in state.consensus.judges.values() if said]
            found = replace(found, reads_features=needs_features(self.estimator, found.corpus))
            return replace(found, task=state.task, judges=judges, judged=[*state.consensus.judged])

    def prepare(self) -> None:
        """Record what fits and picks rest on, if it is not yet settled."""
        self.questions.prepare()
        self.store.prepare()

    @property
    def can_use_strong(self) -> bool:
        return self.reads_strong and self.estimator is None

    def strengthen(self) -> None:
        """Add the strong encoder if it is due. The page's worker does that in the background."""
        if self.can_use_strong and not (self.is_in_haste or self.store.is_live):
            self.store.keep_recipe()
            strengthen_if_due(self.store)

    def fit(self) -> Snapshot:
        """Fit and record a model, unless the ledger is as it was the last time.

        The default model is kept in the cache, so that time may have been in another process.
        """
        self.strengthen()
        self.prepare()
        with self.ledger.reading() as state:
            if (snapshot := self.snapshot()) is self.latest:
                return snapshot
            reserve, asked = state.reserve, len(state.audit.rows)
            last_answer, arrival = self.ledger.last_answer, len(state.arrivals)
            snapshot = replace(snapshot, basis=self._basis(snapshot))
        kept = self._kept("fit", snapshot)
        try:
            snapshot = replace(snapshot, model=kept or self.fit_model(snapshot))
        except TooFewLabels as error:
            snapshot = replace(snapshot, failure=str(error))
        self.store.keep_recipe()
        with_features = "features" in vars(corpus := snapshot.corpus)
        if with_features or kept:
            snapshot = replace(snapshot, stage=corpus.stage)
        if snapshot.model is not None:
            if not kept:
                self.questions.find_related(with_features=with_features)
            audited = reserve[: _predicted_ahead(snapshot, asked)]
            record = self.ledger.last_fit() if kept else None
            if not record or self._kept("record", snapshot) != [record.id, len(audited)]:
                record = self._record(snapshot, audited, last_answer, arrival)
            self.keep(snapshot := replace(snapshot, record=record))
            if self.estimator is None and self.ledger.version == snapshot.version:
                remember_fit(self.ledger, record, snapshot.basis, self._setup)
        self.latest = snapshot
        return snapshot

    def _record(self, snapshot: Snapshot, audited: np.ndarray, answer: int, arrival: int) -> Fit:
        name = "default" if self.estimator is None else " ".join(repr(self.estimator).split())
        said = self.predict_audit(snapshot, audited) if len(audited) else ({}, {})
        if len(audited) and snapshot.corpus.roles.hints:
            record_hints(self.ledger, snapshot.task.hints_of(snapshot.corpus), audited)
        settings = {"model": name, "seed": snapshot.seed}
        fit = self.ledger.add_fit(Fit(None, answer, len(snapshot.rows), settings, *said), arrival)
        if self._can_keep:
            snapshot.corpus.shelf.put("record", snapshot.basis, [fit.id, len(audited)])
        return fit

    # Keeping a fit

    @property
    def _can_keep(self) -> bool:
        """A user's model could be saved only as a pickle."""
        return self.estimator is None and self.store.folder is not None

    def turns(self, snapshot: Snapshot) -> np.ndarray:
        """They rise in the order in which the rows were asked for. Other labels come first."""
        last_ask = self.ledger.state.leases.last_ask
        return np.array([last_ask.get(row, -1) for row in snapshot.in_the_project(snapshot.rows)])

    def _basis(self, snapshot: Snapshot) -> str:
        """Besides the version, since a ledger that was restored from a backup can repeat one."""
        if self.store.folder is None:
            return ""
        classes, turns = (snapshot.names, snapshot.descriptions), crc32(self.turns(snapshot).data)
        when = snapshot.version, last_answered_at(self.ledger)
        return digest(when, self.ledger.state.settings, classes, turns)

    def shared(self, snapshot: Snapshot) -> dict[str, Any]:
        """What a model may hold that is no part of it, and so is not kept with it."""
        return {"corpus": snapshot.corpus, "task": snapshot.task}

    def _kept(self, name: str, snapshot: Snapshot) -> Any:
        if not self._can_keep:
            return None
        return snapshot.corpus.shelf.find(name, snapshot.basis, self.shared(snapshot))

    def keep(self, snapshot: Snapshot) -> None:
        """Put its model in the cache, or what the model has worked out since it was put there."""
        if self._can_keep and snapshot.basis and snapshot.is_of_this_stage:
            snapshot.corpus.shelf.put("fit", snapshot.basis, snapshot.model, self.shared(snapshot))

    def fit_for_the_audit(self) -> Snapshot:
        """Fit only if there is an audit to score the model."""
        return self.fit() if self.ledger.state.settings.audit else self.snapshot()

    def release_if_done(self) -> None:
        """Once only reserved rows are left, let the model have them. The one without is still scored."""

        def is_done(state: State) -> bool:
            if state.consensus.judged:
                return False  # a judge's word finishes no row, and only the audit can measure it
            reserved = len(state.reserve)
            if not reserved or len(state.consensus.votes) + reserved < state.questions:
                return False
            if state.leases.pending() or self.questions.count_open(closed_rows(state), 1):
                return False
            return not any(map(state.audit.awaits_answer, audit_gaps(state)))

        if not self.ledger.state.settings.only_estimates:
            self.release(is_done)

    def end_audit(self) -> None:
        if self.ledger.state.settings.only_estimates:
            raise NextlabelError(
                "An estimate has no audit to end: its model already learns from every answer."
            )
        self.release(lambda state: len(state.reserve) > 0)

    def release(self, is_due: Callable[[State], bool]) -> None:
        """End the audit, if that is due both before and after its last model is fitted."""
        self.questions.prepare()
        with self.ledger.reading() as state:
            if not is_due(state):
                return
        record = self.fit().record
        with suppress(Unwritable), self.ledger.writing() as state:
            if is_due(state):
                self.ledger.add_release(record and record.id)

    def final(self) -> Snapshot:
        """A model to hand results out from, or else the reason why there is none."""
        self.release_if_done()
        if (snapshot := self.fit()).model is None:
            raise NextlabelError(self.why_no_model(snapshot))
        return snapshot

    def why_no_model(self, snapshot: Snapshot) -> str:
        why = snapshot.failure or self.no_model
        if not (reserved := len(self.ledger.state.labels) - len(self.trainable(self.ledger.state))):
            return why
        return (
            f"{why.removesuffix('.')}, not counting {counted(reserved, 'label')} on audit rows, "
            "which the model does not learn from."
        )

    def trainable(self, state: State) -> np.ndarray:
        rows = np.sort(np.fromiter(state.labels, np.int64))
        if state.settings.only_estimates:  # its model is never scored
            return rows
        return rows[~np.isin(rows, state.withheld)]

    def predict_audit(
        self, snapshot: Snapshot, rows: np.ndarray
    ) -> tuple[dict[int, Any], dict[int, int]]:
        """The predictions for some reserved rows, and their confidence in percent."""
        found = self.predictions(snapshot, snapshot.corpus).subset(rows).map(np.asarray)
        values = dict(zip(rows.tolist(), found["value"].tolist(), strict=True))
        percent = np.rint(100 * self.confidence(found["certainty"])).astype(int).tolist()
        return values, dict(zip(values, percent, strict=False))

    def confidence(self, certainty: np.ndarray) -> np.ndarray:
        """As probabilities; empty if it gives none."""
        return certainty[~np.isnan(certainty)]

    def guesses(
        self, snapshot: Snapshot, rows: np.ndarray, labels: Mapping[int, Any]
    ) -> Guesses | None:
        """For some rows in order, the label if `labels` has one, or else the model's best value.

        Each doubt is from a model that did not train on the row. None without a model.
        """
        if snapshot.model is None:
            return None

        def predicted(by: Snapshot, some: np.ndarray) -> np.ndarray:
            if not len(some):
                return as_predictions(np.zeros(0, self.ledger.state.task.dtype), np.zeros(0))
            return self.predictions(by, by.corpus).subset(some).map(np.asarray)

        found, folds = predicted(snapshot, rows), folds_of(snapshot.rows, snapshot.seed)
        for fold in np.unique(folds[np.isin(snapshot.rows, rows)]):
            held, kept = np.isin(rows, snapshot.rows[folds == fold]), folds != fold
            other = replace(snapshot, rows=snapshot.rows[kept], y=snapshot.y[kept])
            with suppress(TooFewLabels):
                if (model := self.fit_model(other)) is not None:
                    found[held] = predicted(replace(other, model=model), rows[held])
        values, doubts = found["value"].copy(), np.nan_to_num(1 - found["certainty"], nan=0.5)
        are_labels, same = np.isin(rows, list(labels)), self.ledger.state.task.same
        for at in np.flatnonzero(are_labels).tolist():
            if not same(values[at], label := labels[rows.item(at)]):
                values[at], doubts[at] = label, 1 - doubts[at] / 2
        return Guesses(rows, values, doubts.astype(np.float32), are_labels)

    # Picking

    def pick(self, strategy: Strategy, closed: np.ndarray, k: int) -> list[Ask]:
        """Up to `k` questions besides those `closed`, best first. No audit is mixed in."""
        with self.ledger.reading() as state:
            pending = np.sort(np.array(state.leases.pending(), np.int64))
            pending, number = pending[~np.isin(pending, state.reserve)], state.leases.rounds
        return self.choose(strategy, closed, pending, k, number) if k else []

    def choose(
        self, strategy: Strategy, closed: np.ndarray, pending: np.ndarray, k: int, number: int
    ) -> list[Ask]:
        if len(closed) >= len(self.store.corpus):
            return []
        self.prepare()
        if not strategy.needs_model:
            snapshot = self.snapshot()
        else:
            snapshot, unseen = self._fit_to_pick(k)
            pending = np.append(pending, unseen)
        context = self.context(snapshot, self._identity(snapshot.corpus, strategy), pending)
        if strategy.needs_model and not strategy.can_read(context):
            strategy.check_target(self.target)
            strategy = self.stand_in(strategy, snapshot)
        rows, scores = choose(strategy, _round(strategy, snapshot, context, closed, k, number), k)
        self.store.keep_recipe()
        fit = snapshot.record.id if snapshot.record and strategy.needs_model else None
        return [
            Ask(row, "train", "explore")
            if score is None
            else Ask(row, "train", strategy.name, fit, score)
            for row, score in zip_longest(rows.tolist(), scores.tolist())
        ]

    def _fit_to_pick(self, k: int) -> tuple[Snapshot, np.ndarray]:
        """A model, and the labelled rows that came after it."""
        with self.ledger.reading():
            may_be_recent = self.estimator is None and not self.store.is_live
            recent = recent_fit(self.ledger, self._setup, k) if may_be_recent else None
            today = recent and self.snapshot()
        if not recent or not today:
            return self.fit(), np.arange(0)
        is_new, new = np.isin(today.rows, recent.new_rows), set(recent.new_rows)
        if not ((then := self.latest) and then.record and then.record.id == recent.record.id):
            then = replace(
                today,
                rows=today.rows[~is_new],
                y=today.y[~is_new],
                judges=[
                    some
                    for said in today.judges
                    if (some := {row: said[row] for row in said if row not in new})
                ],
                judged=[row for row in today.judged if row not in new],
                version=(),
                basis=recent.basis,
                record=recent.record,
            )
            self.latest = then = replace(
                then, model=self._kept("fit", then) or self.fit_model(then)
            )
            self.keep(then)
        return then, today.rows[is_new]

    @property
    def _setup(self) -> object:
        """What a fit rests on besides the answers."""
        *before, _, releases = self.ledger.version
        return *before, releases, self.store.corpus.stage

    def context(self, snapshot: Snapshot, identity: Pool, pending: np.ndarray) -> Context:
        """What a strategy is told. Without a model that it can read, it goes by the features."""
        corpus, covered = snapshot.corpus, np.append(snapshot.rows, pending)
        return Context(
            identity,
            lambda: (corpus.space, corpus.space.take(covered)),
            self.target,
            labels=len(snapshot.rows),
            classes=len(snapshot.names),
        )

    def identify(self, strategy: Strategy, asks: list[Ask]) -> list[Hashable]:
        """Values that are equal for asks about identical rows."""
        self.prepare()
        rows = np.array([ask.row for ask in asks], np.int64)
        return fingerprints(self._identity(self.store.corpus, strategy).take(rows))

    def _identity(self, corpus: Corpus, strategy: Strategy) -> Pool:
        """Features where they are in use anyway, as they leave out the id that tells copies apart."""
        if corpus.given is not None:
            return Pool(corpus.given)
        in_use = FEATURES in strategy.needs or (strategy.needs_model and self.estimator is None)
        return corpus.identity if in_use or corpus.from_file else Pool(corpus.rows)

    def stand_in(self, strategy: Strategy, snapshot: Snapshot) -> Strategy:
        """For a strategy that has no model to read."""
        if snapshot.model is None:
            note(
                f"No model is in use yet. {snapshot.failure}" if snapshot.failure else NO_MODEL_YET
            )
        return strategy.before_any_model()

    def suggestions(self, snapshot: Snapshot, rows: np.ndarray) -> list[list[Any]]:
        """For each row, the values that the page may offer first."""
        return [[] for _ in rows]

    # Predicting. `rows` are as a user gives them, and None is the whole pool.

    def decisions(self, snapshot: Snapshot, corpus: Corpus) -> np.ndarray:
        """The values alone."""
        return self.predictions(snapshot, corpus).map(np.asarray)["value"]

    def predict(self, rows: Any) -> np.ndarray:
        snapshot = self.final()
        values = self.decisions(snapshot, self.corpus_of(snapshot, rows))
        return objects(map(self.ledger.state.task.name_of, values.tolist()))

    def corpus_of(self, snapshot: Snapshot, rows: Any) -> Corpus:
        return snapshot.corpus if rows is None else snapshot.corpus.like(rows)

    def test_rows(self, snapshot: Snapshot, rows: Any, labels: list[Any]) -> Corpus:
        """A sample that the user drew, if it can measure the model."""
        pool, sample = snapshot.corpus, snapshot.corpus.like(rows)
        if len(labels) != len(sample) or not labels or any(map(is_blank, labels)):
            raise NextlabelError("test needs a label for each of its rows.")
        trained_on = {
            *fingerprints(take(pool.rows if pool.given is None else pool.given, snapshot.rows))
        }
        seen = sum(row in trained_on for row in fingerprints(sample.rows))
        if seen == len(sample) <= len(snapshot.rows):
            raise NextlabelError("The model trained on these rows, so they cannot measure it.")
        if seen >= len(trained_on):
            note(f"The model trained on {seen:,} of the test rows, so it looks better than it is.")
        return sample

    def review(self, *, briefly: bool = False) -> Snapshot:
        """Do and record the costly work behind the figures; `briefly`, only that behind the estimate."""
        if briefly:
            return self.fit_for_the_audit()
        snapshot = self.fit()
        if self.ledger.state.task.can(Capability.SECOND_LOOK):
            compare_new_rows(self.store)
            self.find_label_issues()
        return snapshot

    # Each of these is called only where the task has the capability.

    def probabilities(self, rows: Any) -> np.ndarray:
        raise NotImplementedError(Capability.PROBABILITIES)

    def chances_of(self, snapshot: Snapshot, hint: Hint) -> np.ndarray:
        """For each row of the pool, the probability that a parsed hint is right, or NaN."""
        return np.full(len(snapshot.corpus), np.nan)

    def deviations(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and how far from them a label is expected to lie."""
        raise NotImplementedError(Capability.DEVIATIONS)

    def ranking(self) -> dict[str, np.ndarray]:
        """Columns with a figure for each row."""
        raise NotImplementedError(Capability.RANKING)

    def standalone_model(self) -> Any:
        raise NotImplementedError(Capability.OWN_MODEL)

    def estimate_on_test(self, rows: Any, labels: list[Any]) -> Any:
        raise NotImplementedError(Capability.TEST_ROWS)

    def find_label_issues(self) -> None:
        """Record a `LabelIssue` for each label that a model without it disputes."""
        raise NotImplementedError(Capability.SECOND_LOOK)

    def freeze_labels(self, above: float | None) -> tuple[np.ndarray, Interval | None]:
        """What an export would say of each row that no person labelled, and how the audit rates it."""
        raise NotImplementedError(Capability.CERTIFY)
