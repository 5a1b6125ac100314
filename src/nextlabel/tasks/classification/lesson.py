"""A shipped model of classes."""

from typing import Any

import numpy as np

from nextlabel.data.softmax import softmax
from nextlabel.features.corpus import Corpus
from nextlabel.runner.model import Model
from nextlabel.runner.reader import Read
from nextlabel.tasks.lesson import Lesson
from nextlabel.tasks.trainer import Snapshot

DOMINANT, LARGEST_OFFSET = 0.75, 3


class ClassModel(Model):
    def decode(self, outputs: np.ndarray, read: Read) -> dict[str, list[Any]]:
        places, names = (outputs + self.about["offsets"]).argmax(axis=1), self.about["classes"]
        proba = softmax(outputs.astype(float), axis=1)[np.arange(len(places)), places]
        return {
            "label": [names[place] for place in places.tolist()],
            "confidence": proba.round(6).tolist(),
        }


class ClassLesson(Lesson):
    runner = ClassModel

    def targets(self, snapshot: Snapshot, corpus: Corpus, read: Read | None = None) -> np.ndarray:
        if snapshot.model.gives_probabilities:
            return snapshot.model.proba(corpus).map(np.asarray)
        return np.eye(len(snapshot.names))[snapshot.model.decisions(corpus)]

    @staticmethod
    def link(outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs.copy(), axis=1)

    def terms(self, snapshot: Snapshot, outputs: np.ndarray) -> dict[str, Any]:
        """Where one class dominates, the teacher favours the others. So does its student, as much."""
        offsets = np.zeros(len(snapshot.names))
        shares = np.bincount(snapshot.model.decisions(snapshot.corpus)) / len(outputs)
        if DOMINANT < shares[top := shares.argmax()] < 1:
            leads = outputs[:, top] - np.delete(outputs, top, axis=1).max(axis=1)
            offsets[top] = -np.quantile(leads, 1 - shares[top]).clip(0, LARGEST_OFFSET)
        return {"classes": list(snapshot.names), "offsets": offsets.tolist()}
