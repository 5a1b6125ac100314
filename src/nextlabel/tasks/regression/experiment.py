"""A simulation of numbers."""

from typing import ClassVar

from sklearn.metrics import r2_score

from nextlabel.tasks.experiment import Experiment


class NumberExperiment(Experiment):
    metrics: ClassVar = {"r2": r2_score}
