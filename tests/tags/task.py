import json
from collections import Counter
from contextlib import suppress

from nextlabel.errors import NextlabelError, quoted
from nextlabel.project.task import Capability
from nextlabel.tasks.base import Task, lazy


class Tags(Task):
    """An answer is a list of names, or that as JSON. Its value is `[{"class": key}, ...]`."""

    capabilities = frozenset({Capability.CLASS_CHANGES, Capability.PREDICT_FILE, Capability.SEARCH})
    examples = ["red", "blue"], []
    trainer_class = lazy(".parts", "TagTrainer")
    evaluator_class = lazy(".parts", "TagEvaluator")
    form_class = lazy(".parts", "TagForm")

    def names_in(self, answer):
        with suppress(ValueError):
            answer = json.loads(answer) if isinstance(answer, str) else answer
        if not isinstance(answer, list):
            raise NextlabelError(f"{quoted(answer)} is not a list of classes.")
        return answer

    def parse(self, answer):
        return as_value(map(self.classes.parse, self.names_in(answer)))

    def check(self, value):
        known = as_value(range(self.classes.next_key))
        if not isinstance(value, list) or any(tag not in known for tag in value):
            raise NextlabelError(f"{quoted(value)} is not a list of tags.")
        return self.current(value)

    def classes_in(self, value):
        return [tag["class"] for tag in value]

    def name_of(self, value):
        return list(map(self.classes.name_of, self.classes_in(value)))

    def current(self, value):
        return as_value(set(map(self.classes.current, self.classes_in(value))) - {None})

    def merge(self, values):
        votes = Counter(key for value in values for key in self.classes_in(value))
        return as_value(key for key, times in votes.items() if 2 * times >= len(values))


def as_value(keys):
    return [{"class": key} for key in sorted(set(keys))]
