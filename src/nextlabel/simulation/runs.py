"""Replay the loop on labelled rows, for each strategy and for random, in paired runs."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, recall_score

from nextlabel.errors import NextlabelError, choices, quoted, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.learner import Learner
from nextlabel.loop.fitting import likeliest
from nextlabel.loop.testing import rows_and_labels
from nextlabel.models.accept import as_estimator
from nextlabel.models.training import needs_features, reads_text
from nextlabel.notes import hushed, progress
from nextlabel.pools.ids import as_list
from nextlabel.simulation.result import BASELINE, Simulation
from nextlabel.simulation.streams import replay_stream, stream_inputs
from nextlabel.statistics import keys
from nextlabel.statistics.keys import sample_rows
from nextlabel.store.store import Store
from nextlabel.strategies.registry import FEATURES
from nextlabel.strategies.strategy import AUTO, Strategy, StrategyLike
from nextlabel.stream.scoring import Scorer
from nextlabel.stream.trainers import is_river
from nextlabel.tasks.classes import class_name, declared, is_blank, places_in

TEST_SHARE, MOST_TEST_ROWS = 0.3, 5000
METRICS: dict[str, Callable[..., float]] = {
    "accuracy": lambda truth, predicted: float(np.mean(truth == predicted)),
    "balanced-accuracy": lambda truth, predicted: recall_score(
        truth, predicted, labels=np.unique(truth), average="macro"
    ),
    "macro-f1": partial(f1_score, average="macro"),
}


@dataclass(frozen=True, eq=False)
class Experiment:
    """What every strategy shares. Classes are given as places in `names`."""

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
        """The test score at each step of one run."""
        seed = keys.stream(self.seed, "run", run) % 2**32
        pool, y, (test, truth), start = self._split(run, seed)
        predictions = self._from_stream if self.is_stream else self._from_pool
        with hushed(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a few labels are often separable
            return [
                METRICS[self.metric](truth, predicted)
                for predicted in predictions(strategy, pool, y, start, test, seed)
            ]

    def _from_pool(
        self,
        strategy: Strategy,
        pool: Corpus,
        y: np.ndarray,
        start: np.ndarray,
        test: Corpus,
        seed: int,
    ) -> Iterator[np.ndarray]:
        learner = Learner(
            Store.in_memory(pool, self.names, 0.0, seed), model=self.model, strategy=strategy
        )
        spent = 0
        for step in self.steps:
            rows = start if len(start) and not spent else learner.ask(step - spent)
            learner.tell(rows, [self.names[at] for at in y[rows]])
            spent, snapshot = step, learner.fitter.current()
            trained = snapshot.trained
            yield likeliest(trained, test)[0] if trained else np.full(len(test), snapshot.y[0])

    def _from_stream(
        self,
        strategy: Strategy,
        pool: Corpus,
        y: np.ndarray,
        start: np.ndarray,
        test: Corpus,
        seed: int,
    ) -> Iterator[np.ndarray]:
        model, names = self.model, self.names
        rows, held = stream_inputs(model, pool), stream_inputs(model, test)
        for learner in replay_stream(model, strategy, rows, y, names, start, self.steps, seed):
            yield places_in(names, learner.predict(held).tolist())

    def _split(
        self, run: int, seed: int
    ) -> tuple[Corpus, np.ndarray, tuple[Corpus, np.ndarray], np.ndarray]:
        """Without given test rows each run holds out its own, so intervals span that choice too."""
        given = np.arange(0) if isinstance(self.first, int) else self.first[run % len(self.first)]
        rows, test = np.arange(len(self.y)), self.test
        if test is None:
            others = np.setdiff1d(rows, given)
            held = others[sample_rows(len(others), held_out_rows(len(rows)), seed, "test")]
            rows, test = np.setdiff1d(rows, held), (self.corpus.subset(held), self.y[held])
        start = (
            sample_rows(len(rows), self.first, seed, "first")
            if isinstance(self.first, int)
            else np.searchsorted(rows, given)
        )
        return self.corpus.subset(rows), self.y[rows], test, start


def held_out_rows(rows: int) -> int:
    return min(max(round(TEST_SHARE * rows), 1), MOST_TEST_ROWS)


def simulate(
    X: Any,
    y: Any,
    *,
    strategies: "StrategyLike | Iterable[StrategyLike] | None" = None,
    model: Any = None,
    test: tuple[Any, Any] | None = None,
    first: Any = 20,
    batch: int = 10,
    budget: int = 300,
    runs: int = 15,
    target: float | None = None,
    metric: str = "accuracy",
    features: Any = None,
    encoder: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    stream: bool = False,
) -> Simulation:
    """Measure whether each strategy saves labels against random sampling, on rows with known labels.

    Within a run, all share the model, the test rows and the start. `first` is a number of random
    rows, some ids, or a list of ids for each run; 0 lets each strategy start for itself. Without
    `test`, each run holds out 30% of the rows, at most 5,000. `target` defaults to random's last
    score. `jobs` is the number of processes, by default one for each core. The strategy is
    `auto` unless given.

    With `stream`, the rows arrive in their order and a `StreamLearner` paces the budget over them,
    hearing its answers a `batch` at a time. The defaults are then `margin` and logistic regression.
    """
    if metric not in METRICS:
        raise NextlabelError(f"There is no metric {quoted(metric)}. {choices(metric, METRICS)}")
    if target is not None and not 0 <= target <= 1:
        raise NextlabelError(f"The target is a score from 0 to 1: got {quoted(target)}.")
    model = model if stream and is_river(model) else as_estimator(model, to_refit=True)
    strategies = ("margin" if stream else AUTO) if strategies is None else strategies
    named, runs = _named(strategies), whole_number("runs", runs, 1)
    for strategy in named.values() if stream else ():
        Scorer(strategy)  # refuses one that needs a pool, before any work
    test = None if test is None else rows_and_labels(test)
    names, codes, test_codes = _coded(as_list(y), [] if test is None else test[1])
    encoder = encoder or ("none" if reads_text(model) else None)
    corpus = X if isinstance(X, Corpus) else Corpus.of(X, features, encoder=encoder)
    held = None if test is None else (corpus.like(test[0]), test_codes)
    if len(corpus) != len(codes) or (held and len(held[0]) != len(test_codes)):
        raise NextlabelError("There must be one label for each row.")
    corpus.classes, corpus.labels = names, pl.Series(codes)
    start = _start(first, corpus, runs)
    test_rows = len(test_codes) if held else held_out_rows(len(corpus))
    steps = _steps(start, batch, budget, len(corpus) - (0 if held else test_rows))
    if needs_features(model, corpus) or any(FEATURES in one.needs for one in named.values()):
        for part in (corpus, held and held[0]):
            _ = part and part.features  # once, before the workers start
    experiment = Experiment(
        corpus, codes, held, names, model, start, steps, metric, whole_number("seed", seed), stream
    )
    work = [(strategy, run) for strategy in named.values() for run in range(runs)]
    curves = []
    with progress("Simulating", len(work)) as advance:
        parallel = Parallel(
            -1 if jobs is None else whole_number("jobs", jobs, 1), return_as="generator"
        )
        for curve in parallel(delayed(experiment.replay)(*job) for job in work):
            curves.append(curve)
            advance(1)
    scores = dict(zip(named, np.reshape(curves, (len(named), runs, -1)), strict=True))
    target = float(scores[BASELINE][:, -1].mean()) if target is None else target
    return Simulation(np.array(steps), scores, metric, test_rows, target)


def _named(strategies: "StrategyLike | Iterable[StrategyLike]") -> dict[str, Strategy]:
    several = isinstance(strategies, Iterable) and not isinstance(strategies, str)
    given: Any = strategies if several else [strategies]
    named: dict[str, Strategy] = {}
    for strategy in dict.fromkeys(map(Strategy.of, [BASELINE, *given])):
        named[f"{strategy.name} ({len(named)})" if strategy.name in named else strategy.name] = (
            strategy
        )
    return named


def _coded(
    labels: Sequence[Any], test_labels: Sequence[Any]
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    if blank := sum(map(is_blank, [*labels, *test_labels])):
        raise NextlabelError(f"A simulation needs every row's label, but {blank:,} are blank.")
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


def _steps(start: int | np.ndarray, batch: int, budget: int, rows: int) -> list[int]:
    batch, budget = whole_number("batch", batch, 1), min(whole_number("budget", budget, 1), rows)
    opening = start if isinstance(start, int) else start.shape[1]
    if opening >= budget:
        raise NextlabelError(
            f"The start of {opening} rows leaves nothing to choose: the budget or the pool is {budget}."
        )
    return [*range(opening or batch, budget, batch), budget]
