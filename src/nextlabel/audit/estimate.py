"""How good a fit is, from the audit alone."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nextlabel.audit.reserve import reserve
from nextlabel.errors import NextlabelError
from nextlabel.ledger.records import Fit
from nextlabel.ledger.state import State
from nextlabel.notes import counted
from nextlabel.statistics.intervals import Interval, proportion

FEWEST_ANSWERS = 10


class NoEstimate(NextlabelError):
    """There is no random sample to estimate from, or not yet."""


@dataclass(frozen=True)
class Estimate:
    """Figures for one model. The intervals hold for one look, not for watching until they please."""

    accuracy: Interval
    labels: int
    """How many labels the model trained on."""
    rows: int
    """How many rows the figures describe."""
    frozen: bool = False
    """Whether this is the last estimate from before the reserve was released."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def resolved_run(state: State, fit: Fit | None = None) -> tuple[list[int], int]:
    """The longest answered run of keys, and the end of the rows that it samples.

    Added rows join once their own audit has caught up, which is when they make the run no shorter.
    With a fit, the run also ends at the first row that it did not predict.
    """
    order = reserve(state)
    answered = [row for row in state.audited if row in state.standing]
    answered = [row for row in answered if fit is None or row in fit.predictions]
    waiting = ~np.isin(order, answered)
    best: tuple[list[int], int] = [], state.rows
    for end in dict.fromkeys(arrival.total_rows for arrival in state.arrivals):
        within = order < end
        run = order[within][: int(np.append(waiting[within], True).argmax())]
        if len(run) >= len(best[0]):
            best = run.tolist(), end
    return best


def estimate_from_audit(state: State, fit: Fit | None) -> Estimate:
    try:
        return _running_estimate(state, fit)
    except NoEstimate:
        if (frozen := state.frozen_estimate) is None:
            raise
        return Estimate(Interval(**frozen["accuracy"]), frozen["labels"], frozen["rows"], True)


def _running_estimate(state: State, fit: Fit | None) -> Estimate:
    if state.sought is not None:
        raise NoEstimate("A screening project has no audit, which would hide what it looks for.")
    if not state.settings["audit"]:
        raise NoEstimate(
            "No rows are reserved for an audit, and labels that a model chose are no fair sample. "
            "Start with audit=0.15, or pass test=(X, y)."
        )
    if state.released_rows == state.rows > 0:
        raise NoEstimate("The reserve was released with too few audit answers for an estimate.")
    if len(order := reserve(state)) < FEWEST_ANSWERS:
        raise NoEstimate(
            f"There are too few unlabelled rows for an audit: {len(order)} are reserved."
        )
    run, _ = resolved_run(state)
    if (short := FEWEST_ANSWERS - sum(row in state.labels for row in run)) > 0:
        blocked = not state.audited.isdisjoint(state.pending())
        raise NoEstimate(
            f"Not yet: the audit needs {counted(short, 'more answer')}. "
            + ("Some of the pending rows count towards it." if blocked else "Keep labelling.")
        )
    if fit is None:
        raise NoEstimate("Not yet: no model is fitted. The next ask or export fits one.")
    run, end = resolved_run(state, fit)
    outcomes = [
        state.classes.current(fit.predictions[row]) == state.labels[row]
        if row in state.labels
        else None
        for row in run
    ]
    right, wrong = outcomes.count(True), outcomes.count(False)
    if right + wrong < FEWEST_ANSWERS:
        raise NoEstimate("Not yet: the last fit is older than the audit. Ask or export to refit.")
    start = state.released_rows
    described = end - start - sum(start <= row < end for row in state.imported)
    return Estimate(proportion(right, wrong, outcomes.count(None)), fit.labels, described)
