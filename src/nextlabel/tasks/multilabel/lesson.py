"""A shipped model of several classes for a row."""

from itertools import compress
from typing import Any

import numpy as np

from nextlabel.features.corpus import Corpus
from nextlabel.runner.model import Model
from nextlabel.runner.reader import Read
from nextlabel.tasks.lesson import Lesson
from nextlabel.tasks.multilabel.decision import chance_of
from nextlabel.tasks.trainer import Snapshot


def sigmoid(outputs: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(outputs / 2)) / 2


class SetsModel(Model):
    def decode(self, outputs: np.ndarray, read: Read) -> dict[str, list[Any]]:
        answers = (proba := sigmoid(outputs.astype(float))) > self.about["least_chance"]
        return {
            "label": [list(compress(self.about["classes"], row)) for row in answers.tolist()],
            "confidence": chance_of(answers, proba).round(6).tolist(),
        }


class MultiLabelLesson(Lesson):
    runner = SetsModel
    claim = "of the answers that it gives are wholly right, with no class missing or extra"

    def targets(self, snapshot: Snapshot, corpus: Corpus, read: Read | None = None) -> np.ndarray:
        model = snapshot.model
        said = model.proba(corpus) if model.gives_probabilities else model.answers(corpus)
        return np.nan_to_num(said.map(np.asarray))

    link = staticmethod(sigmoid)

    def terms(self, snapshot: Snapshot, outputs: np.ndarray) -> dict[str, Any]:
        least = snapshot.model.threshold if snapshot.model.gives_probabilities else 0.5
        return {"classes": list(snapshot.names), "least_chance": float(least)}
