"""A shipped model of numbers. Its promise is a prediction interval, of so many deviations each way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.features.corpus import Corpus
from nextlabel.runner.model import Model
from nextlabel.runner.reader import Read
from nextlabel.tasks.lesson import SLIPS, Lesson, Levels, Said
from nextlabel.tasks.regression.evaluator import error_of
from nextlabel.tasks.trainer import Snapshot

WIDTHS = np.geomspace(100, 0.01, 400)
LEAST_DEVIATION, DEVIATION_WEIGHT = 0.01, 0.3
"""As a share of the labels' spread, and beside the number in the student's loss."""


class NumberModel(Model):
    def decode(self, outputs: np.ndarray, read: Read) -> dict[str, list[Any]]:
        about, (standard, logs) = self.about, outputs.astype(float).T
        ends = about["scale"] or (-np.inf, np.inf)
        values = (about["centre"] + about["spread"] * standard).clip(*ends)
        deviations = about["spread"] * np.exp((logs / DEVIATION_WEIGHT).clip(-10, 10))
        said = {"label": values, "deviation": deviations}
        if width := about.get("width"):
            said["low"] = (values - width * deviations).clip(*ends)
            said["high"] = (values + width * deviations).clip(*ends)
        found = {name: column.tolist() for name, column in said.items()}
        return found | {"confidence": [about["precision"]] * len(values)}


class NumberLesson(Lesson):
    runner, level = NumberModel, "width"
    claim = "of the intervals that it gives hold the number that a person would give"
    scored, figure = "the mean absolute error was {}", "{:.4g}"

    def targets(self, snapshot: Snapshot, corpus: Corpus, read: Read | None = None) -> np.ndarray:
        found = self.trainer.predictions(snapshot, corpus).map(np.asarray)
        deviations = np.nan_to_num(found["certainty"] / (spread := snapshot.y.std()), nan=1)
        logs = DEVIATION_WEIGHT * np.log(deviations.clip(LEAST_DEVIATION))
        return np.column_stack([(found["value"] - snapshot.y.mean()) / spread, logs])

    @staticmethod
    def link(outputs: np.ndarray) -> np.ndarray:
        return outputs

    @staticmethod
    def unbounded(targets: np.ndarray) -> np.ndarray:
        return targets

    def terms(self, snapshot: Snapshot, outputs: np.ndarray) -> dict[str, Any]:
        y = snapshot.y
        return {"centre": y.mean(), "spread": y.std(), "scale": self.task.settings.scale}

    def levels(self, said: Said, guesses: np.ndarray, allowed: float) -> Levels:
        """Every width is tested on every row, so the widest is the quickest to prove."""
        shares = [1.0] + [0.0] * (len(WIDTHS) - 1)
        return Levels(WIDTHS.tolist(), shares, [SLIPS * allowed] * len(WIDTHS))

    def trials(
        self, said: Said, truths: Sequence[Any], levels: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        values, deviations = (_column(said, name) for name in ("label", "deviation"))
        holds = abs(np.array(truths, float) - values) <= np.outer(levels, deviations)
        given = np.broadcast_to(~np.isnan(values), holds.shape)
        return given, given & ~holds

    def score(
        self, said: Said, truths: Sequence[Any], groups: np.ndarray | None = None
    ) -> Interval:
        return error_of(np.array(truths, float), _column(said, "label"), groups)

    def remarks(self, said: Said) -> list[str]:
        """Any promise can be kept with intervals that are wide enough."""
        if not said or "low" not in said[0]:
            return []
        width = np.median(_column(said, "high") - _column(said, "low"))
        return [f"The median interval is {width:.4g} wide."]

    def likeness(self, said: Said, guesses: Sequence[Any]) -> str:
        apart = abs(np.array(guesses, float) - _column(said, "label")).mean()
        return f"the two differed by {apart:.4g} on average"


def _column(said: Said, name: str) -> np.ndarray:
    return np.array([one[name] for one in said], float)
