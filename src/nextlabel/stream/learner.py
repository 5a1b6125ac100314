"""Importance-weighted active learning on a stream (Beygelzimer, Dasgupta and Langford, 2009)."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows, as_rows, count, is_frame, is_series, is_sparse, take
from nextlabel.data.ids import id_text
from nextlabel.data.labels import name_array
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.models.training import as_targets
from nextlabel.stream.figures import StreamEstimate
from nextlabel.stream.sampler import Decision, Decisions, StreamSampler
from nextlabel.stream.scoring import RANDOM
from nextlabel.stream.tally import MOST_PENDING
from nextlabel.stream.trainers import ModelSelector, Refitted

EXPLORE, FOCUS, MEMORY = 0.4, 4.0, 2000
"""A learner spreads its asks more widely than a sampler, which keeps the weights moderate."""


class StreamLearner:
    """A `StreamSampler` with a model of its own, which it trains on the answers.

    Each answer is weighted by one over its chance of being asked for, so that asking mostly about
    hard rows does not bias the model.

    Parameters
    ----------
    model
        A river classifier, or any scikit-learn classifier or pipeline. It is copied, not changed.
    classes
        The classes' names.
    weighted
        True or False trains just one copy of the model, with weights or without. By default both
        are trained, and the one that errs less is used.
    memory
        A model that cannot learn one row at a time is refitted on this many of the latest answers.
    explore, focus, seed, **sampling
        As for a `StreamSampler`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> learner = StreamLearner(LogisticRegression(), classes=["low", "high"], rate=0.1)
    >>> for x in np.random.default_rng(0).normal(size=(300, 1)):
    ...     if decision := learner.offer(x):
    ...         learner.tell(decision.id, "high" if x[0] > 0 else "low")
    >>> learner.predict([[-2], [2]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        model: Any,
        *,
        classes: Iterable[Any],
        weighted: bool | None = None,
        memory: int = MEMORY,
        explore: float = EXPLORE,
        focus: float | None = FOCUS,
        seed: int = 0,
        **sampling: Any,
    ) -> None:
        self.sampler = StreamSampler(
            classes=classes, explore=explore, focus=focus, seed=seed, **sampling
        )
        self.classes = self.sampler.names.columns or []
        if len(self.classes) < 2:
            raise NextlabelError("A stream learner needs at least two classes.")
        if self.sampler.scorer.needs_committee:
            raise NextlabelError("A stream learner has one model, so its score takes no committee.")
        memory = whole_number("memory", memory, 2)
        if self.sampler.scorer.name == RANDOM:
            weighted = False  # its asks are a fair sample as they are
        self._selector = ModelSelector(model, as_targets(self.classes), seed, memory, weighted)
        self._rows: OrderedDict[int, Rows] = OrderedDict()
        """The row of each open ask, by its place in the stream."""
        self._counts = np.zeros(len(self.classes))

    def offer(self, row: Any, *, id: Any = None, at: Any = None) -> Decision:
        """Decide on one row: its features, a text, a one-row frame, or a mapping for river."""
        rows = _as_block(row)
        with self.sampler.lock:
            if decision := self.sampler.offer(self._proba(rows)[0], id=id, at=at):
                self._keep(self.sampler.seen, rows)
        return decision

    def offer_many(self, rows: Any, *, ids: Any = None, at: Any = None) -> Decisions:
        """Decide on a block of rows with the model as it stands."""
        rows = _plain(rows)
        with self.sampler.lock:
            start = self.sampler.seen
            decisions = self.sampler.offer_many(self._proba(rows), ids=ids, at=at)
            for place in np.flatnonzero(decisions.ask).tolist():
                self._keep(start + place + 1, take(rows, np.array([place])))
        return decisions

    def _keep(self, place: int, row: Rows) -> None:
        self._rows[place] = deepcopy(row)  # the caller may reuse its buffer
        if len(self._rows) > MOST_PENDING:
            self._rows.popitem(last=False)

    def tell(self, id: Any, label: Any) -> None:
        """Record a row's label, however late. None skips it. A correction is not trained on."""
        sampler = self.sampler
        with sampler.lock:
            asks, key = sampler.tally.asks_of(id_text(id)), sampler.names.key_of(label)
            for ask in asks:
                if key is not None and ask.mark.rows in self._rows:
                    row, weight = self._rows[ask.mark.rows], self._usual_chance / ask.chance
                    self._selector.evaluate(row, key, weight)
                    self._learn(row, key, weight)
                self._rows.pop(ask.mark.rows, None)
            sampler.tally.answer(asks, key)

    @property
    def _usual_chance(self) -> float:
        """Scales the weights to a mean of 1, which learning rates and penalties are set for."""
        return self.sampler.asked / (self.sampler.seen - self.sampler.pace.mark.uncovered)

    def teach(self, rows: Any, labels: Any) -> None:
        """Train on rows that were not asked about, such as a first random few, with weight 1."""
        rows = _plain(rows)
        with self.sampler.lock:
            keys = [self.sampler.names.key_of(label) for label in labels]
            if len(keys) != count(rows):
                raise NextlabelError("There must be one label for each row.")
            for place, key in enumerate(keys):
                if key is not None:
                    self._learn(deepcopy(take(rows, np.array([place]))), key, 1.0)

    def _learn(self, row: Rows, key: int, weight: float) -> None:
        self._selector.learn(row, key, weight)
        self._counts[key] += weight

    def _proba(self, rows: Rows) -> np.ndarray:
        """Until the model can say, every row gets the classes' shares so far."""
        proba = self._selector.best.proba(rows) if count(rows) else None
        if proba is None:
            return np.tile((self._counts + 1) / (self._counts + 1).sum(), (count(rows), 1))
        return proba

    def predict_proba(self, rows: Any) -> np.ndarray:
        """Probabilities, with a column for each of `classes`, in that order."""
        model = self._selector.best.model
        if not (hasattr(model, "predict_proba") or hasattr(model, "predict_proba_one")):
            raise NextlabelError("This model gives decision scores, which are not probabilities.")
        with self.sampler.lock:
            return self._proba(_plain(rows))

    def predict(self, rows: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        with self.sampler.lock:
            return name_array(self.classes)[self._proba(_plain(rows)).argmax(axis=1)]

    @property
    def model(self) -> Any:
        """The copy that is in use, brought up to the latest answer."""
        with self.sampler.lock:
            if isinstance(best := self._selector.best, Refitted):
                best.catch_up()
            return best.model

    def estimate(self) -> StreamEstimate:
        """Like a sampler's. The accuracy is that of each guess before its row was learnt from."""
        return self.sampler.estimate()


def _plain(rows: Any) -> Rows:
    rows = as_rows(rows)
    return list(rows) if is_series(rows) else rows


def _as_block(row: Any) -> Rows:
    if isinstance(row, str | Mapping):
        return [row]
    if hasattr(row, "to_frame") and hasattr(row, "iloc"):
        return row.to_frame().T.infer_objects()
    if is_sparse(row):
        row = row.reshape(-1, row.shape[-1]).tocsr()
    elif not is_frame(row):
        row = np.atleast_2d(row)
    if count(row) != 1:
        raise NextlabelError("offer takes one row. For a block of rows, use offer_many.")
    return row
