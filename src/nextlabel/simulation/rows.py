"""Replay rows with known classes or numbers, and test on rows held out from them."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, r2_score, recall_score

from nextlabel.data.ids import as_list
from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.learner.learner import Learner
from nextlabel.models.training import needs_features
from nextlabel.notes import hushed
from nextlabel.project.store import Store
from nextlabel.query.registry import FEATURES
from nextlabel.query.strategy import Strategy
from nextlabel.simulation.streams import replay_stream, stream_inputs
from nextlabel.simulation.trial import MOST_TESTED, TEST_SHARE, Schedule, Trial, seed_of_run
from nextlabel.tasks.classification.classes import class_name, declared, is_blank, places_in
from nextlabel.tasks.kinds import CLASSES, NUMBER
from nextlabel.tasks.regression.answers import Numbers

METRICS: dict[str, Callable[..., float]] = {
    "accuracy": lambda truth, predicted: float(np.mean(truth == predicted)),
    "balanced-accuracy": lambda truth, predicted: recall_score(
        truth, predicted, labels=np.unique(truth), average="macro"
    ),
    "macro-f1": partial(f1_score, average="macro"),
    "r2": r2_score,
}


class Split(NamedTuple):
    """One run's rows."""

    pool: Corpus
    y: np.ndarray
    start: np.ndarray
    test: Corpus
    truth: np.ndarray
    seed: int


@dataclass(frozen=True, eq=False)
class Experiment:
    """What every strategy shares. Classes are given as places in `names`; numbers have no names."""

    corpus: Corpus
    y: np.ndarray
    test: tuple[Corpus, np.ndarray] | None
    names: list[Any]
    model: Any
    first: int | np.ndarray
    steps: list[int]
    metric: str
    seed: int
    is_stream: bool

    def replay(self, strategy: Strategy, run: int) -> list[float]:
        split, score = self._split(run), METRICS[self.metric]
        predictions = self._from_stream if self.is_stream else self._from_pool
        with hushed(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a few labels are often separable
            return [score(split.truth, predicted) for predicted in predictions(strategy, split)]

    def _from_pool(self, strategy: Strategy, split: Split) -> Iterator[np.ndarray]:
        pool, y, start, test, _, seed = split
        store = Store.in_memory(pool, self.names, 0.0, seed, task=CLASSES if self.names else NUMBER)
        learner, spent = Learner(store, model=self.model, strategy=strategy), 0
        for step in self.steps:
            rows = start if len(start) and not spent else learner.ask(step - spent)
            learner.tell(rows, [self.names[at] for at in y[rows]] if self.names else y[rows])
            spent, snapshot = step, learner.trainer.current()
            if snapshot.trained is None:
                yield np.full(len(test), snapshot.y[0])
            elif self.names:
                yield snapshot.trained.decisions(test)
            else:
                yield learner.trainer.verdicts(snapshot, test).map(np.asarray)[:, 0]

    def _from_stream(self, strategy: Strategy, split: Split) -> Iterator[np.ndarray]:
        pool, y, start, test, _, seed = split
        model, names = self.model, self.names
        rows, held = stream_inputs(model, pool), stream_inputs(model, test)
        for learner in replay_stream(model, strategy, rows, y, names, start, self.steps, seed):
            yield places_in(names, learner.predict(held).tolist())

    def _split(self, run: int) -> Split:
        """Without given test rows each run holds out its own, so intervals span that choice too."""
        given = np.arange(0) if isinstance(self.first, int) else self.first[run % len(self.first)]
        rows, test, seed = np.arange(len(self.y)), self.test, seed_of_run(self.seed, run)
        if test is None:
            others = np.setdiff1d(rows, given)
            held = others[sample_rows(len(others), _held_out_rows(len(rows)), seed, "test")]
            rows, test = np.setdiff1d(rows, held), (self.corpus.subset(held), self.y[held])
        start = (
            sample_rows(len(rows), self.first, seed, "first")
            if isinstance(self.first, int)
            else np.searchsorted(rows, given)
        )
        return Split(self.corpus.subset(rows), self.y[rows], start, *test, seed)


def trial_of_rows(
    corpus: Corpus,
    y: Any,
    test: tuple[Any, list[Any]] | None,
    task: str,
    model: Any,
    strategies: Iterable[Strategy],
    metric: str,
    schedule: Schedule,
    is_stream: bool,
) -> Trial:
    names, codes, test_codes = _coded(as_list(y), [] if test is None else test[1], task)
    held = None if test is None else (corpus.like(test[0]), test_codes)
    if len(corpus) != len(codes) or (held and len(held[0]) != len(test_codes)):
        raise NextlabelError("There must be one label for each row.")
    corpus.classes, corpus.labels = names, pl.Series(np.unique(codes, return_inverse=True)[1])
    start = _start(schedule.first, corpus, schedule.runs)
    test_rows = len(test_codes) if held else _held_out_rows(len(corpus))
    opening = start if isinstance(start, int) else start.shape[1]
    steps = schedule.steps(opening, len(corpus) - (0 if held else test_rows))
    if needs_features(model, corpus) or any(FEATURES in one.needs for one in strategies):
        for part in filter(None, (corpus, held and held[0])):
            _ = part.features  # once, before the workers start
    experiment = Experiment(
        corpus, codes, held, names, model, start, steps, metric, schedule.seed, is_stream
    )
    return Trial(experiment.replay, steps, test_rows)


def _held_out_rows(rows: int) -> int:
    return min(max(round(TEST_SHARE * rows), 1), MOST_TESTED)


def _coded(
    labels: Sequence[Any], test_labels: Sequence[Any], task: str
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    if blank := sum(map(is_blank, [*labels, *test_labels])):
        raise NextlabelError(f"A simulation needs every row's label, but {blank:,} are blank.")
    if task == NUMBER:
        numbers = [np.array(list(map(Numbers().parse, part))) for part in (labels, test_labels)]
        return [], numbers[0], numbers[1]
    pool, test = ([class_name(label) for label in part] for part in (labels, test_labels))
    names = declared(sorted({*pool, *test}, key=lambda name: (isinstance(name, str), name)))
    if len(set(pool)) < 2:
        raise NextlabelError("A simulation needs labels of at least two classes.")
    if test and set(test).isdisjoint(pool):
        raise NextlabelError("The test rows have none of the pool's classes.")
    return names, places_in(names, pool), places_in(names, test)


def _start(first: Any, corpus: Corpus, runs: int) -> int | np.ndarray:
    if not isinstance(first, Iterable):
        return whole_number("first", first)
    first = as_list(first)
    lists = first if first and isinstance(first[0], list | np.ndarray) else [first]
    rows = [np.unique(corpus.ids.positions(ids)) for ids in lists]
    if len({len(some) for some in rows}) > 1 or len(rows) not in (1, runs):
        raise NextlabelError("first takes a number, some ids, or equally many ids for each run.")
    return np.array(rows)
