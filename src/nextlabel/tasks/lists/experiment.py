"""A simulation of answers that are lists."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from nextlabel.evaluation.statistics.matches import f1_of
from nextlabel.tasks.experiment import Experiment
from nextlabel.tasks.lists.estimate import Matches


def micro_f1(matches: Matches) -> float:
    return f1_of(*matches.by_row().sum(axis=1).tolist())


def macro_f1(matches: Matches) -> float:
    """Over the classes that are in the truth or in the predictions."""
    scores = [f1_of(*matches.by_row(key).sum(axis=1).tolist()) for key in matches.keys]
    return float(np.mean(scores or 1))


def accuracy(matches: Matches) -> float:
    """The share of rows whose whole answer is right."""
    return float(np.mean(~matches.by_row()[1:].any(axis=0)))


class ListExperiment(Experiment):
    metrics: ClassVar[dict[str, Callable[..., float]]] = {
        "micro-f1": micro_f1,
        "macro-f1": macro_f1,
        "accuracy": accuracy,
    }

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        task: Any = self.task
        return self.metrics[self.schedule.metric](Matches(task, truth.tolist(), predicted.tolist()))
