"""A simulation of classes."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, recall_score

from nextlabel.data.labels import class_name
from nextlabel.errors import NextlabelError
from nextlabel.project import LedgerTask
from nextlabel.tasks.experiment import Experiment


class ClassExperiment(Experiment):
    metrics = Experiment.metrics | {
        "balanced-accuracy": lambda truth, predicted: recall_score(
            truth, predicted, labels=np.unique(truth), average="macro"
        ),
        "macro-f1": partial(f1_score, average="macro"),
    }

    def classes_of(self, task: LedgerTask, labels: list[Any], test_labels: list[Any]) -> list[Any]:
        pool, test = ({*map(class_name, part)} for part in (labels, test_labels))
        names = super().classes_of(task, [*pool], [*test])
        if len(pool) < 2:
            raise NextlabelError("A simulation needs labels of at least two classes.")
        if test and test.isdisjoint(pool):
            raise NextlabelError("The test rows have none of the pool's classes.")
        return names
