"""`simulate`: check what is asked, and replay each strategy and random in paired runs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from nextlabel.errors import NextlabelError, choices, quoted, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.learner.holdout import rows_and_labels
from nextlabel.models.training import reads_text
from nextlabel.models.validation import predicts_numbers
from nextlabel.notes import progress
from nextlabel.query.strategy import AUTO, Strategy, StrategyLike
from nextlabel.simulation.result import BASELINE, Simulation
from nextlabel.simulation.rows import trial_of_rows
from nextlabel.simulation.trial import Schedule, Trial
from nextlabel.stream.scoring import Scorer
from nextlabel.stream.trainers import is_river
from nextlabel.tasks.fitters import checked_model
from nextlabel.tasks.kinds import CLASSES, NUMBER, PREFERENCE, task_settings
from nextlabel.tasks.preference.simulation import trial_of_pairs

METRICS_OF = {
    CLASSES: ["accuracy", "balanced-accuracy", "macro-f1"],
    NUMBER: ["r2"],
    PREFERENCE: ["accuracy"],
}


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
    named, runs = _named(strategies), whole_number("runs", runs, 1, 10_000)
    for strategy in named.values() if stream else ():
        Scorer(strategy)  # refuses one that needs a pool, before any work
    test = None if test is None else rows_and_labels(test)
    encoder = encoder or ("none" if reads_text(model) else None)
    corpus = X if isinstance(X, Corpus) else Corpus.of(X, features, encoder=encoder)
    schedule = Schedule(first, batch, budget, runs, whole_number("seed", seed))
    if pairs is not None:
        trial = trial_of_pairs(corpus, pairs, y, group, schedule)
    else:
        trial = trial_of_rows(
            corpus, y, test, task, model, named.values(), metric, schedule, stream
        )
    scores = _scores(trial, named, runs, jobs)
    target = float(scores[BASELINE][:, -1].mean()) if target is None else target
    return Simulation(np.array(trial.steps), scores, metric, trial.test_rows, target)


def _scores(
    trial: Trial, named: dict[str, Strategy], runs: int, jobs: int | None
) -> dict[str, np.ndarray]:
    work = [(strategy, run) for strategy in named.values() for run in range(runs)]
    processes, curves = -1 if jobs is None else whole_number("jobs", jobs, 1), []
    with progress("Simulating", len(work)) as advance:
        parallel = Parallel(processes, return_as="generator")
        for curve in parallel(delayed(trial.replay)(*job) for job in work):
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
