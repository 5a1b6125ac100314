"""Earlier models scored on today's audit, and from their trend whether to go on labelling.

It is advice: only a goal or `certify` shows that a target is met.
"""

from collections.abc import Iterator, Mapping
from math import log

import numpy as np

from nextlabel.errors import listed
from nextlabel.evaluation.audit import Sample, are_many_skipped
from nextlabel.evaluation.certificate import Certificate
from nextlabel.evaluation.figures import GO_ON, STOP, Advice, Baseline, Figures, Point
from nextlabel.evaluation.screening import WANTED_RECALL, Reading
from nextlabel.evaluation.statistics.intervals import Interval, proportion
from nextlabel.evaluation.statistics.sequential import OPEN
from nextlabel.notes import counted
from nextlabel.project import Fit, Ledger, State
from nextlabel.project.history import earlier_fits
from nextlabel.tasks.classification.estimate import Estimate
from nextlabel.tasks.classification.metrics import accuracy, classes_at, difference
from nextlabel.tasks.evaluator import is_own

REFITS = "refits"
STAGES = (0.06, 0.12, 0.25, 0.37, 0.5, 0.62, 0.75, 0.87)
"""The shares of today's labels at which the curve is drawn."""
Predictions = Mapping[int, int]
BASELINE = "baseline"
FEWEST_FOR_BASELINE = 30
NEXT_LABELS, SMALL_GAIN, FEWEST_TO_STOP = 100, 0.01, 50
HELD_READY = 3


def earlier_models(ledger: Ledger, fit: Fit, sample: Sample) -> dict[int, Predictions]:
    """By their number of labels, some that predicted all of the sample: fits, or a review's refits."""
    numbers = earlier_fits(ledger, fit)
    nearest = {
        min(numbers, key=lambda labels: abs(labels - stage * fit.labels))
        for stage in (STAGES if numbers else ())
    }
    models: list[tuple[int, Predictions]] = [
        (refit["labels"], dict(zip(refit["rows"], refit["classes"], strict=True)))
        for refit in ledger.state.findings.get(REFITS, ())
        if refit["labels"] < fit.labels and refit["model"] == fit.settings["model"]
    ]
    models += [(labels, ledger.fit(numbers[labels]).predictions) for labels in nearest]
    rows = set(sample.rows.tolist())
    return {labels: model for labels, model in models if rows <= model.keys()}


def near_share(models: Mapping[int, Predictions], labels: int, share: float) -> int | None:
    """The number of labels of the model that had about that share of today's, if there is one."""
    near = [size for size in models if 0.6 * share <= size / labels <= 1.5 * share]
    return min(near, key=lambda size: abs(size - share * labels), default=None)


def learning_curve(
    ledger: Ledger, fit: Fit, sample: Sample, earlier: Mapping[int, Predictions]
) -> list[Point]:
    state, models = ledger.state, {**earlier, fit.labels: fit.predictions}
    return [
        Point(labels, found)
        for labels in sorted(models)
        if (found := accuracy(sample, classes_at(state, models[labels], sample.rows)))
    ]


def recorded_baseline(state: State) -> Baseline | None:
    """The last one worked out, unless it was of other classes."""
    found = state.findings.get(BASELINE)
    if not found or found["basis"][1] != list(state.classes.names):
        return None
    intervals = (Interval(**found[name]) for name in ("active", "random", "lead"))
    return Baseline(found["labels"], found["imported"], *intervals)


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
        return Advice(GO_ON, "There is no earlier model to compare with. `report` fits one.")
    gain = expected_gain(state, fit, sample, half, earlier[half])
    forecast = (
        f"The next {NEXT_LABELS} training labels should add about {100 * gain.value:.1f} points "
        f"of accuracy, and probably no more than {100 * gain.high:.1f}. That is forecast from "
        f"the gain from {half:,} to {counted(fit.labels, 'label')}."
    )
    if flaw := _flaw(state, fit, estimate):
        return Advice(GO_ON, f"{flaw} {forecast}", gain)
    if gain.high >= SMALL_GAIN:
        return Advice(GO_ON, forecast, gain)
    if (short := FEWEST_TO_STOP - int(sample.known.sum())) > 0:
        steady = (
            "The guesses have stopped changing, but may still be wrong: the audit needs "
            f"{counted(short, 'more answer')}."
        )
        return Advice(GO_ON, f"{forecast} {steady}", gain)
    return Advice(STOP, f"{forecast} To show that a target is met, set a goal.", gain)


def _flaw(state: State, fit: Fit, estimate: Estimate) -> str | None:
    """Why a flat curve would not mean that the model is done."""
    counts = state.consensus.class_counts()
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


def _advise_screening(state: State) -> Advice:
    """By the ranked recall test, which takes the ranking to be no worse than random."""
    reading = Reading.of(state)
    found, dry = reading.found, reading.dry
    if len(state.labels) == state.rows and not state.consensus.judged:
        return Advice(STOP, "Every row has been read.")
    if not found:
        return Advice(GO_ON, "Nothing has been found yet.")
    outlook, wanted = reading.outlook(), f"{WANTED_RECALL:.0%}"
    if not outlook.rows_to_stop:
        proof = f"That is an estimate. For a guarantee, set a goal of {WANTED_RECALL}."
        return Advice(STOP, f"It is likely that {wanted} or more have been found. {proof}")
    so_far = f"{found:,} found" + f", none of them in the last {dry:,} read" * bool(dry)
    likely = outlook.likely_missing
    missing = "too early to say" if likely is None else f"about {likely:,}"
    return Advice(
        GO_ON,
        f"{so_far}. Still missing: {missing}. After {counted(outlook.rows_to_stop, 'more row')} "
        f"with no relevant one, it is likely that {wanted} have been found.",
    )


def final_advice(state: State, found: Figures) -> Advice:
    """A certificate, a screening or a fully labelled file overrules the forecast."""
    advice, covering = found.advice, None
    shown = next((one for one in found.certificates if one.shown), None)
    if any(one.state == OPEN or one.awaits_skipped for one in found.certificates):
        return Advice(GO_ON, "An attempt to certify awaits answers.")
    if shown and shown.above is not None and shown.rest:
        return Advice(GO_ON, "Some rows are too doubtful to be covered by the certificate.")
    if shown and (shown.above is not None or not shown.has_newer_rows):
        advice, covering = Advice(STOP, "The target is certified."), shown
    elif state.sought is not None:
        advice = _advise_screening(state)
    elif len(state.labels) == state.rows and not state.consensus.judged:
        advice = Advice(STOP, "Every row has a label.")
    if advice.action != STOP:
        return advice
    if not (reasons := [*found.unchecked, *_reasons_to_go_on(state, found.estimate, covering)]):
        return advice
    return Advice(GO_ON, reasons[0], advice.gain)


def _reasons_to_go_on(
    state: State, estimate: Estimate | None, certificate: Certificate | None
) -> Iterator[str]:
    """What no figure speaks for. A certificate that is shown does, for its rows."""
    if state.consensus.conflicts:
        yield (
            f"People disagree on {counted(len(state.consensus.conflicts), 'row')}: see `ask "
            "--conflicts`."
        )
    if certificate is not None:
        return
    if state.sought is not None and (unread := _passed_over(state)):
        yield (
            f"{counted(unread, 'row')} that ranked high were skipped or left blank, and may be "
            "relevant: see `ask --skipped` and `ask --pending`."
        )
    if estimate and estimate.unmeasured:
        yield f"The audit has not yet reached the {counted(estimate.unmeasured, 'added row')}."
    if estimate and are_many_skipped(estimate.skipped, estimate.accuracy.n):
        yield f"{counted(estimate.skipped, 'audit row')} were skipped: see `ask --skipped`."
    is_scored = estimate and any(map(is_own, estimate.systems))
    if (judged := len(state.consensus.judged & state.labels.keys())) and not is_scored:
        yield f"Nothing has measured the judge, which alone has labelled {counted(judged, 'row')}."


def _passed_over(state: State) -> int:
    """How many rows that were asked for lack a label, but for the few that a page holds ready."""
    reached = max(
        (ask for row, ask in state.leases.last_ask.items() if row in state.labels), default=0
    )
    blank = {row for row in state.leases.until if state.leases.last_ask[row] < reached - HELD_READY}
    return len((blank | state.consensus.skipped) - state.labels.keys())
