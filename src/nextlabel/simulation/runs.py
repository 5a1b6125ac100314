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
from sklearn.metrics import f1_score, r2_score, recall_score

from nextlabel.errors import NextlabelError, choices, quoted, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.learner import Learner
from nextlabel.loop.fitters import checked_model
from nextlabel.loop.testing import rows_and_labels
from nextlabel.models.accept import predicts_numbers
from nextlabel.models.training import needs_features, reads_text
from nextlabel.notes import hushed, progress
from nextlabel.pools.ids import as_list
from nextlabel.simulation.pairs import Comparisons, outcome_keys
from nextlabel.simulation.result import BASELINE, Simulation
from nextlabel.simulation.streams import replay_stream, stream_inputs
from nextlabel.statistics import keys
from nextlabel.statistics.keys import sample_rows
from nextlabel.store.groups import first_rows, grouping
from nextlabel.store.pairs import item_positions
from nextlabel.store.store import Store
from nextlabel.strategies.registry import FEATURES
from nextlabel.strategies.strategy import AUTO, Strategy, StrategyLike
from nextlabel.stream.scoring import Scorer
from nextlabel.stream.trainers import is_river
from nextlabel.tasks.classes import class_name, declared, is_blank, places_in
from nextlabel.tasks.kinds import CLASSES, NUMBER, PREFERENCE, task_settings
from nextlabel.tasks.numbers import Numbers

TEST_SHARE, MOST_TEST_ROWS = 0.3, 5000
METRICS: dict[str, Callable[..., float]] = {
    "accuracy": lambda truth, predicted: float(np.mean(truth == predicted)),
    "balanced-accuracy": lambda truth, predicted: recall_score(
        truth, predicted, labels=np.unique(truth), average="macro"
    ),
    "macro-f1": partial(f1_score, average="macro"),
    "r2": r2_score,
}
METRICS_OF = {CLASSES: list(METRICS)[:3], NUMBER: ["r2"], PREFERENCE: ["accuracy"]}
Replay = Callable[[Strategy, int], list[float]]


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
            Store.in_memory(pool, self.names, 0.0, seed, task=CLASSES if self.names else NUMBER),
            model=self.model,
            strategy=strategy,
        )
        spent = 0
        for step in self.steps:
            rows = start if len(start) and not spent else learner.ask(step - spent)
            learner.tell(rows, [self.names[at] for at in y[rows]] if self.names else y[rows])
            spent, snapshot = step, learner.fitter.current()
            if snapshot.trained is None:
                yield np.full(len(test), snapshot.y[0])
            else:
                yield learner.fitter.verdicts(snapshot, test).map(np.asarray)[:, 0]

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
    metric: str | None = None,
    task: str | None = None,
    pairs: Any = None,
    group: Any = None,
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

    With `task="number"`, or a regressor, the metric is R squared. With `pairs` of ids, `y` says
    which item of each won, and the test holds out items, or their whole `group`.
    """
    task = task or (
        PREFERENCE if pairs is not None else NUMBER if predicts_numbers(model) else CLASSES
    )
    task_settings(task, None, has_classes=False)
    if (metric := metric or METRICS_OF[task][0]) not in METRICS_OF[task]:
        raise NextlabelError(
            f"The metric cannot be {quoted(metric)}. {choices(metric, METRICS_OF[task])}"
        )
    if (task == PREFERENCE) != (pairs is not None) or (group is not None and pairs is None):
        raise NextlabelError(
            'The task "preference" needs pairs, and only it takes pairs or a group.'
        )
    if task != CLASSES and (
        stream or (task == PREFERENCE and (test or not isinstance(first, int)))
    ):
        raise NextlabelError(
            "A stream is of classes, and pairs take neither test= nor ids to start from."
        )
    if target is not None and not 0 <= target <= 1:
        raise NextlabelError(f"The target is a score from 0 to 1: got {quoted(target)}.")
    model = model if stream and is_river(model) else checked_model(model, task)
    strategies = ("margin" if stream else AUTO) if strategies is None else strategies
    named, runs = _named(strategies), whole_number("runs", runs, 1)
    for strategy in named.values() if stream else ():
        Scorer(strategy)  # refuses one that needs a pool, before any work
    test = None if test is None else rows_and_labels(test)
    encoder = encoder or ("none" if reads_text(model) else None)
    corpus = X if isinstance(X, Corpus) else Corpus.of(X, features, encoder=encoder)
    if pairs is not None:
        replay, steps, tested = _of_pairs(corpus, pairs, y, group, first, batch, budget, runs, seed)
        return _run(replay, named, runs, jobs, steps, metric, tested, target)
    names, codes, test_codes = _coded(as_list(y), [] if test is None else test[1], task)
    held = None if test is None else (corpus.like(test[0]), test_codes)
    if len(corpus) != len(codes) or (held and len(held[0]) != len(test_codes)):
        raise NextlabelError("There must be one label for each row.")
    corpus.classes, corpus.labels = names, pl.Series(np.unique(codes, return_inverse=True)[1])
    start = _start(first, corpus, runs)
    test_rows = len(test_codes) if held else held_out_rows(len(corpus))
    steps = _steps(start, batch, budget, len(corpus) - (0 if held else test_rows))
    if needs_features(model, corpus) or any(FEATURES in one.needs for one in named.values()):
        for part in (corpus, held and held[0]):
            _ = part and part.features  # once, before the workers start
    experiment = Experiment(
        corpus, codes, held, names, model, start, steps, metric, whole_number("seed", seed), stream
    )
    return _run(experiment.replay, named, runs, jobs, steps, metric, test_rows, target)


def _of_pairs(
    corpus: Corpus,
    pairs: Any,
    y: Any,
    group: Any,
    first: int,
    batch: int,
    budget: int,
    runs: int,
    seed: int,
) -> tuple[Replay, list[int], int]:
    pairs, keys, groups = (
        item_positions(corpus.ids, pairs),
        outcome_keys(as_list(y)),
        grouping(corpus, group),
    )
    if len(pairs) != len(keys):
        raise NextlabelError("There must be one label for each pair.")
    units = np.arange(len(corpus)) if groups is None else first_rows(groups)
    comparisons = Comparisons(corpus, pairs, keys, units, whole_number("seed", seed))
    sizes = np.array([list(map(len, comparisons.split(run))) for run in range(runs)])
    _ = corpus.features  # once, before the workers start
    steps = _steps(whole_number("first", first), batch, budget, int(sizes[:, 0].min()))
    return partial(comparisons.replay, first, steps), steps, round(sizes[:, 1].mean())


def _run(
    replay: Replay,
    named: dict[str, Strategy],
    runs: int,
    jobs: int | None,
    steps: list[int],
    metric: str,
    test_rows: int,
    target: float | None,
) -> Simulation:
    work = [(strategy, run) for strategy in named.values() for run in range(runs)]
    curves = []
    with progress("Simulating", len(work)) as advance:
        parallel = Parallel(
            -1 if jobs is None else whole_number("jobs", jobs, 1), return_as="generator"
        )
        for curve in parallel(delayed(replay)(*job) for job in work):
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


def _steps(start: int | np.ndarray, batch: int, budget: int, rows: int) -> list[int]:
    batch, budget = whole_number("batch", batch, 1), min(whole_number("budget", budget, 1), rows)
    opening = start if isinstance(start, int) else start.shape[1]
    if opening >= budget:
        raise NextlabelError(
            f"The start of {opening} rows leaves nothing to choose: the budget or the pool is {budget}."
        )
    return [*range(opening or batch, budget, batch), budget]
