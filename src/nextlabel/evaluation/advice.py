"""Whether to go on labelling. It is advice: only `certify` shows that a target is met."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from math import log
from operator import not_

import numpy as np

from nextlabel.errors import listed
from nextlabel.evaluation.estimate import Estimate
from nextlabel.evaluation.learning_curve import Predictions, near_share
from nextlabel.evaluation.metrics import difference
from nextlabel.evaluation.sample import Sample, classes_at
from nextlabel.evaluation.statistics.intervals import Interval, proportion
from nextlabel.evaluation.statistics.recall import chance_of_missing
from nextlabel.notes import counted
from nextlabel.project.records import Fit
from nextlabel.project.state import State

GO_ON, STOP = "go on", "stop"
NEXT_LABELS, SMALL_GAIN, FEWEST_TO_STOP = 100, 0.01, 50
WANTED_RECALL, UNLIKELY = 0.95, 0.05


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    gain: Interval | None = None
    """The accuracy that the next 100 training labels may add: a forecast, and a range for it."""


def expected_gain(
    state: State, fit: Fit, sample: Sample, labels: int, earlier: Predictions
) -> Interval:
    """From the gain since a model of fewer `labels`, as if every doubling of labels gave the same.

    No gain can exceed the share of predictions that changed, which is known from many more rows
    than are audited.
    """
    both = np.array([row for row in fit.predictions if row in earlier])
    changes = int(
        (classes_at(state, fit.predictions, both) != classes_at(state, earlier, both)).sum()
    )
    changed = proportion(changes, len(both) - changes)
    now, then = (classes_at(state, model, sample.rows) for model in (fit.predictions, earlier))
    lead, seen = difference(sample, now, then), int((now != then).sum())
    # Few audited predictions change, so lean on a prior that 5 in 8 changes are for the better.
    value = changed.value * max(lead.value * lead.n + 2, 0) / (seen + 8)
    scale = log(1 + NEXT_LABELS / fit.labels) / log(fit.labels / labels)
    right = int((now == sample.truth).sum())
    room = proportion(len(sample) - right, right)
    value = min(scale * value, (room.value + 1 / room.n) / 2)
    low, high = scale * max(lead.low, -changed.high), scale * min(lead.high, changed.high)
    return Interval(value, max(min(low, value), -1), max(min(high, room.high), value), len(sample))


def advise(
    state: State, fit: Fit, sample: Sample, estimate: Estimate, earlier: Mapping[int, Predictions]
) -> Advice:
    if (half := near_share(earlier, fit.labels, 0.5)) is None:
        return Advice(GO_ON, "No earlier model is on record to show a trend. `report` fits one.")
    gain = expected_gain(state, fit, sample, half, earlier[half])
    forecast = (
        f"The next {NEXT_LABELS} training labels should add about {100 * gain.value:.1f} points of "
        f"accuracy, and hardly over {100 * gain.high:.1f}, to judge by the gain from {half:,} to "
        f"{counted(fit.labels, 'label')}."
    )
    if flaw := _flaw(state, fit, estimate):
        return Advice(GO_ON, f"{flaw} {forecast}", gain)
    if gain.high >= SMALL_GAIN:
        return Advice(GO_ON, forecast, gain)
    if (short := FEWEST_TO_STOP - int(sample.known.sum())) > 0:
        steady = (
            f"Steady is not the same as right: the audit needs {counted(short, 'more answer')}."
        )
        return Advice(GO_ON, f"{forecast} {steady}", gain)
    return Advice(STOP, f"{forecast} To show that a target is met, use `certify`.", gain)


def _flaw(state: State, fit: Fit, estimate: Estimate) -> str | None:
    """Why a flat curve would not mean that the model is done."""
    counts = state.class_counts()
    given = {state.classes.current(key) for key in set(fit.predictions.values())}
    if unseen := [one.name for one in estimate.classes if not counts[one.key]]:
        return f"No row has the label {listed(unseen)} yet: search for some."
    missed = [
        one.name
        for one in estimate.classes
        if one.recall and (one.recall.high < 0.5 or one.key not in given)
    ]
    if missed:
        return f"The model misses most rows of {listed(missed)}: search for more examples."
    commonest = max((one.recall.n for one in estimate.classes if one.recall), default=0)
    accuracy = estimate.accuracy
    if accuracy.value < 1 and accuracy.value * accuracy.n <= commonest:
        return "The model is no more accurate than always naming the commonest class."
    return None


def finds_in_order(state: State, arrival: int = 0) -> list[bool]:
    """For each row that was asked for since some arrival, whether it is of the class that is sought."""
    sought, asked = state.classes.current(state.settings["find"]), state.asked_as
    rows = (row for row in state.labels if row in asked and asked[row].arrival >= arrival)
    return [state.labels[row] == sought for row in rows]


def advise_screening(state: State) -> Advice:
    """By the ranked recall test, which takes the ranking to be no worse than random."""
    sought = state.classes.current(state.settings["find"])
    asked = finds_in_order(
        state, len(state.arrivals)
    )  # earlier reads ranked none of the added rows
    found, total = state.class_counts()[sought or 0], state.rows - len(state.labels) + len(asked)
    if len(state.labels) == state.rows and not state.judged:
        return Advice(STOP, "Every row has been read.")
    if not found:
        return Advice(GO_ON, "Nothing has been found yet.")
    chance = chance_of_missing(np.array(asked, bool), total, WANTED_RECALL, found - sum(asked))
    test = f"The ranked recall test, which is advice and no proof, gives p = {chance:.2g}"
    if chance < UNLIKELY:
        proof = f"For a proof, use `certify --recall {WANTED_RECALL}`."
        return Advice(STOP, f"{test}: recall is likely to be {WANTED_RECALL:.0%} or more. {proof}")
    dry = len(list(takewhile(not_, reversed(asked))))
    so_far = f"{found:,} found" + f", none of them in the last {dry:,} read" * bool(dry)
    doubt = f"recall may be under {WANTED_RECALL:.0%} until it is below {UNLIKELY}"
    return Advice(GO_ON, f"{so_far}. {test}: {doubt}.")
