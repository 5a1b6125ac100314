"""Screening, where the aim is to find every member of one class."""

from typing import Any

import numpy as np

from nextlabel.data.labels import loose
from nextlabel.errors import NextlabelError, choices, quoted
from nextlabel.models.fitted import KernelClassifier
from nextlabel.query.auto import surrogate_of
from nextlabel.query.registry import PROBABILITIES, SCORES, register
from nextlabel.query.round import Round


@register(SCORES, "relevance", PROBABILITIES, cost="one pass", by_row=True)
def relevance(round_: Round, options: Any) -> np.ndarray:
    """How likely the row is to be of the class that is sought."""
    if not round_.has_model:  # every label so far is of that class
        surrogate, labels = surrogate_of(round_), round_.context.labels
        examples = surrogate.known.take(slice(labels))
        likeness = surrogate.rows.map(lambda rows: surrogate.kernel(rows, examples).mean(1), labels)
        return likeness.clip(0)
    if round_.context.hinted is not None:
        hinted = _sought(options.find, list(round_.context.names))
        return round_.beliefs.map(lambda proba: proba[:, hinted])
    estimator = round_.context.model and round_.context.model.estimator
    width = round_.proba.take(slice(1)).shape[1]
    names = np.asarray(getattr(estimator, "classes_", range(width))).tolist()
    column = _sought(options.find, names)
    if (
        isinstance(estimator, KernelClassifier)
        and (own := estimator.relevance(round_.inputs, column)) is not None
    ):
        return own
    return round_.proba.map(lambda proba: proba[:, column])


def _sought(find: Any, names: list[Any]) -> int:
    spellings = [loose(name) for name in names]
    if find is None and sorted(spellings) != ["0", "1"]:
        raise NextlabelError("relevance needs the class to look for, as in relevance,find=spam.")
    if find in names:
        return names.index(find)
    if (wanted := loose(1 if find is None else find)) not in spellings:
        raise NextlabelError(f"The model has no class {quoted(find)}. {choices(find, names)}")
    return spellings.index(wanted)
