"""`simulate`: check what is asked, and replay each strategy and random in paired runs."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from nextlabel.data.containers import Rows, take
from nextlabel.data.ids import as_list
from nextlabel.data.labels import places_in
from nextlabel.errors import NextlabelError, number_within, one_of, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.features.features import Features
from nextlabel.features.strong import answers_before_strong, with_strong
from nextlabel.learner.learner import Learner, rows_and_labels
from nextlabel.models.training import View
from nextlabel.models.validation import needs_features, predicts_numbers, reads_text
from nextlabel.notes import hushed, progress
from nextlabel.project import Capability, Settings
from nextlabel.query.registry import FEATURES
from nextlabel.query.strategy import AUTO, Strategy, StrategyLike
from nextlabel.simulation.result import BASELINE, Simulation
from nextlabel.stream.learner import StreamLearner
from nextlabel.stream.scoring import Scorer
from nextlabel.stream.trainers import is_river
from nextlabel.tasks.base import new_task
from nextlabel.tasks.experiment import Experiment, KnownLabels, Schedule
from nextlabel.tasks.project import Project
from nextlabel.tasks.registry import implied_task

Replay = Callable[[Strategy, int], Iterable[float]]
"""The test score at each step, for a strategy and the number of a run."""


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
    hints: Any = None,
    encoder: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    stream: bool = False,
) -> Simulation:
    """Measure whether a strategy saves labels against random picks, on rows whose labels you know.

    It hides the labels and replays the labelling several times. Within a run, all strategies have
    the same model, test rows and first rows.

    Parameters
    ----------
    X, y
        The rows and their true labels.
    strategies
        One strategy or several. The default is "auto". Random picks always run too.
    model
        A scikit-learn estimator, in place of the default.
    test
        `(X, y)` to score on. By default each run holds out 30% of the rows, at most 5,000.
    first
        The rows to start from: a number of random rows, some ids, or a list of ids for each run.
        With 0, each strategy chooses its own.
    batch, budget, runs
        The rows in each round, the labels in each run, and the number of runs.
    target
        The score for which to report the labels needed. The default is random's last score.
    metric
        For classes, "accuracy", "balanced-accuracy" or "macro-f1". Numbers are scored by R squared.
    task, features, hints, encoder, seed
        As for a `Learner`. A regressor implies the task "number".
    pairs, group
        For preferences: pairs of ids, of which `y` gives the winners. The test holds out items, or
        their whole group.
    jobs
        The number of processes. The default is one for each core.
    stream
        Take the rows in order, with a `StreamLearner` that spreads the budget over them and gets
        its answers a `batch` at a time. The defaults are then "margin" and logistic regression.
    """
    kind = new_task(
        task or implied_task(has_pairs=pairs is not None, has_numbers=predicts_numbers(model))
    )
    metrics = list(kind.experiment_class.metrics)
    one_of("The metric", metric := metric or metrics[0], metrics)
    if pairs is not None or group is not None:
        kind.require(Capability.PAIRS, 'Only the task "preference" takes pairs or a group.')
    if stream:
        kind.require(Capability.STREAM)
    target = None if target is None else number_within("The target", target, 0, 1)
    model = model if stream and is_river(model) else kind.checked_model(model)
    strategies = ("margin" if stream else AUTO) if strategies is None else strategies
    named, runs = _named(strategies), whole_number("runs", runs, 1, 10_000)
    for strategy in named.values() if stream else ():
        Scorer(strategy)  # refuses one that needs a pool, before any work
    test = None if test is None else rows_and_labels(test, kind)
    encoder = encoder or ("none" if reads_text(model) else None)
    corpus = X if isinstance(X, Corpus) else Corpus.of(X, features, encoder=encoder)
    if hints is not None:
        corpus.choose_columns((), (), hints)
    if corpus.roles.hints:
        kind.require(Capability.HINTS)
        if stream:
            raise NextlabelError("A stream's model takes no hints. Leave out one or the other.")
    schedule = Schedule(first, batch, budget, runs, whole_number("seed", seed), metric)
    experiment = kind.experiment_class(
        kind, KnownLabels(corpus, as_list(kind.answers_in(y)), test, pairs, group), schedule
    )
    if model is None and not stream and kind.trainer_class.reads_strong:
        _strengthen(corpus, experiment.steps[-1])
    experiment.prepare(
        needs_features(model, corpus) or any(FEATURES in one.needs for one in named.values())
    )
    if stream:
        replay = partial(_replay_stream, experiment, model)
    else:
        replay = partial(experiment.replay, partial(_new_learner, kind.settings, model))
    scores = _scores(replay, named, runs, jobs)
    target = float(scores[BASELINE][:, -1].mean()) if target is None else target
    return Simulation(np.array(experiment.steps), scores, metric, experiment.test_rows, target)


def _strengthen(corpus: Corpus, budget: int) -> None:
    """Runs share their features, so they have the strong encoder throughout if it would come at all."""
    if (needed := answers_before_strong(corpus)) is not None and needed <= budget:
        corpus.recipe = with_strong(corpus) or corpus.recipe
        vars(corpus).pop("features", None)


def _new_learner(
    settings: Settings, model: Any, pool: Corpus, classes: Sequence[Any], seed: int
) -> Learner:
    return Learner(
        Project.in_memory(pool, replace(settings, seed=seed, roles=pool.roles), classes),
        model=model,
    )


def _curve(replay: Replay, strategy: Strategy, run: int) -> list[float]:
    with hushed(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a few labels are often separable
        return list(replay(strategy, run))


def _scores(
    replay: Replay, named: dict[str, Strategy], runs: int, jobs: int | None
) -> dict[str, np.ndarray]:
    work = [(strategy, run) for strategy in named.values() for run in range(runs)]
    processes, curves = -1 if jobs is None else whole_number("jobs", jobs, 1), []
    with progress("Simulating", len(work)) as advance:
        parallel = Parallel(processes, return_as="generator")
        for curve in parallel(delayed(_curve)(replay, *job) for job in work):
            curves.append(curve)
            advance(1)
    return dict(zip(named, np.reshape(curves, (len(named), runs, -1)), strict=True))


def _named(strategies: "StrategyLike | Iterable[StrategyLike]") -> dict[str, Strategy]:
    several = isinstance(strategies, Iterable) and not isinstance(strategies, str)
    given: Any = strategies if several else [strategies]
    named: dict[str, Strategy] = {}
    for strategy in dict.fromkeys(map(Strategy.of, [BASELINE, *given])):
        name = f"{strategy.name} ({len(named)})" if strategy.name in named else strategy.name
        named[name] = strategy
    return named


def _inputs(model: Any, corpus: Corpus) -> Rows:
    """Rows as a stream learner's model reads them."""
    is_raw = corpus.given is not None and model is not None
    is_raw = is_raw or not needs_features(model, corpus)
    return (View(False) if is_raw else View(True, Features.matrix)).of(corpus).take()


def _replay_stream(experiment: Experiment, model: Any, strategy: Any, run: int) -> Iterator[float]:
    """Each row is asked about or passed over as it comes, with the budget paced over them all."""
    pool, y, start, test, truth, seed = experiment.split(run)
    names, steps = experiment.names, experiment.steps
    rows, held = _inputs(model, pool), _inputs(model, test)
    coming, budget = np.setdiff1d(np.arange(len(y)), start), steps[-1] - len(start)
    learner = StreamLearner(
        LogisticRegression(max_iter=300) if model is None else model,
        classes=names,
        rate=budget / len(coming),
        budget=budget,
        strategy=strategy,
        seed=seed,
    )
    learner.teach(take(rows, start), [names[at] for at in y[start]])
    blocks, asked, spent = deque(np.array_split(coming, budget)), deque[int](), len(start)
    for step in steps:
        while blocks and spent + len(asked) < step:
            block = blocks.popleft()
            asked.extend(block[learner.offer_many(take(rows, block), ids=block).ask].tolist())
        while asked and spent < step:
            learner.tell(row := asked.popleft(), names[y[row]])
            spent += 1
        yield experiment.score(truth, places_in(names, learner.predict(held).tolist()))
