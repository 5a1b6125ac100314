from dataclasses import asdict, dataclass

import numpy as np

from nextlabel.data.labels import objects
from nextlabel.data.linalg import squared_distances
from nextlabel.evaluation.audit import NoEstimate, enough_answers, resolved_run
from nextlabel.evaluation.statistics.intervals import Interval, proportion
from nextlabel.tasks.evaluator import Evaluator
from nextlabel.tasks.forms import Form, Verdict, field_of, schema_of
from nextlabel.tasks.trainer import Trainer, as_predictions


class TagTrainer(Trainer):
    """A row gets the tags of the nearest labelled one."""

    def fit_model(self, snapshot):
        return snapshot.corpus.space.take(snapshot.rows) if len(snapshot.rows) else None

    def predictions(self, snapshot, corpus):
        def nearest(rows):
            places = squared_distances(rows, snapshot.model).argmin(axis=1)
            return as_predictions(snapshot.y[places], np.full(len(places), 0.75))

        return corpus.space.through(nearest)


@dataclass(frozen=True)
class TagEstimate:
    accuracy: Interval
    frozen: bool = False
    unmeasured: int = 0

    def to_json(self):
        return asdict(self)

    def sentences(self):
        return [f"All tags are right on {self.accuracy.spelt()} of the rows."]


class TagEvaluator(Evaluator):
    def measure(self, state, fit):
        enough_answers(state)
        if fit is None:
            raise NoEstimate("Not yet: no model is fitted.")
        sample = resolved_run(state, fit.predictions)
        said = (state.task.current(fit.predictions[row]) for row in sample.rows.tolist())
        right = int((objects(said) == sample.truth).sum())
        return TagEstimate(proportion(right, len(sample) - right))


class TagForm(Form):
    task = "Give the row every class that fits."
    instruction = 'Reply with only a JSON object, {"tags": [...]}.'
    schema = schema_of("tags", {"type": "array", "items": {"type": "string"}})

    def read(self, text, chance):
        said = field_of(text, "tags")
        return Verdict("unreadable") if self._task.find(said) is None else Verdict("answered", said)
