"""Every figure, from the ledger alone. Nothing here fits a model or reads a row."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from nextlabel.errors import quoted
from nextlabel.evaluation import wording
from nextlabel.evaluation.advice import GO_ON, STOP, Advice, advise, advise_screening
from nextlabel.evaluation.baseline import FEWEST_FOR_BASELINE, Baseline, recorded_baseline
from nextlabel.evaluation.certificate import (
    Certificate,
    certificate_of,
    exported_attempt,
    shown_attempt,
)
from nextlabel.evaluation.cost import Cost, cost
from nextlabel.evaluation.drift import ADDED, NEW_ROWS, Shift, audit_shifts
from nextlabel.evaluation.estimate import Estimate, Systems, estimate_from_audit, scored_sample
from nextlabel.evaluation.label_issues import label_issues
from nextlabel.evaluation.learning_curve import Point, earlier_models, learning_curve
from nextlabel.evaluation.sample import NoEstimate, classes_at
from nextlabel.evaluation.statistics.sequential import OPEN
from nextlabel.evaluation.unmeasured import EARLY, reasons_to_go_on, unchecked_labels
from nextlabel.notes import counted
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Fit
from nextlabel.project.state import State
from nextlabel.tasks.kinds import CLASSES, PREFERENCE
from nextlabel.tasks.other_kinds import other_estimate
from nextlabel.tasks.preference.estimate import judges_bias


@dataclass(frozen=True)
class Notice:
    kind: str
    """time, guidelines, added or classes."""
    text: str
    remedies: list[str]
    """What to give `Learner.recheck`."""


@dataclass(repr=False)
class Figures:
    cost: Cost
    advice: Advice
    estimate: Estimate | None = None
    no_estimate: str | None = None
    answers_needed: int | None = None
    """How many more audit answers an estimate takes, where that is all that it takes."""
    curve: list[Point] = field(default_factory=list)
    baseline: Baseline | None = None
    certificates: list[Certificate] = field(default_factory=list)
    """The success that stands, if any, and then the latest attempt if that is another."""
    shifts: list[Shift] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    doubts: int = 0
    """How many labels the model strongly doubts, which do not yet wait for a second look."""
    unchecked: list[str] = field(default_factory=list)
    """Labels that no figure speaks for, in words."""
    sentences: dict[str, list[str]] = field(default_factory=dict)
    """All of it in words, by topic, in the order in which to show them."""

    def to_json(self) -> dict[str, Any]:
        found = asdict(self)
        if self.baseline:
            found["baseline"]["verdict"] = self.baseline.verdict
        has_classes = isinstance(self.estimate, Estimate) and self.estimate.classes
        found["class_table"] = (
            wording.class_table(self.estimate) if self.estimate and has_classes else []
        )
        return found

    def __repr__(self) -> str:
        return "\n".join(
            line for topic, lines in self.sentences.items() for line in lines if topic != "classes"
        )


def figures(ledger: Ledger, systems: Systems | None = None) -> Figures:
    with ledger.reading() as state:
        fit = ledger.last_fit()
        found = Figures(cost(ledger), Advice(GO_ON, "There is no estimate to judge by."))
        found.unchecked = unchecked_labels(state)
        if state.kind != CLASSES:
            return _without_classes(found, ledger, fit)
        try:
            found.estimate, audit, scored = estimate_from_audit(ledger, fit, systems)
        except NoEstimate as reason:
            found.no_estimate, found.answers_needed = str(reason), reason.needed
        else:
            assert scored is not None
            sample = scored_sample(audit, scored)
            earlier = earlier_models(ledger, scored, sample)
            found.curve = learning_curve(ledger, scored, sample, earlier)
            if not found.estimate.frozen:
                found.advice = advise(state, scored, sample, found.estimate, earlier)
                predicted = classes_at(state, scored.predictions, sample.rows)
                found.shifts = audit_shifts(ledger, sample, predicted)
        attempts = dict.fromkeys(filter(None, [shown_attempt(state), *state.attempts[-1:]]))
        found.certificates = [certificate_of(state, attempt) for attempt in attempts]
        found.advice = _final_advice(state, found)
        found.baseline, found.notices = recorded_baseline(state), _notices(state, found.shifts)
        early = (text for text in found.unchecked if EARLY in text and "recheck" in text)
        found.notices += [Notice(CLASSES, text, ["earlier"]) for text in early]
        found.doubts = sum(
            one.is_grave and one.row not in state.requests for one in label_issues(state)
        )
        found.sentences = _sentences(found, state, fit, ledger.last_answer)
    return found


def _without_classes(found: Figures, ledger: Ledger, fit: Fit | None) -> Figures:
    state = ledger.state
    try:
        estimate: Any = other_estimate(ledger, fit)
        found.estimate, found.sentences["accuracy"] = estimate, estimate.sentences()
    except NoEstimate as reason:
        found.no_estimate, found.answers_needed = str(reason), reason.needed
        found.sentences["accuracy"] = [f"How good the model is: unknown. {reason}"]
    found.sentences["accuracy"] += found.unchecked
    found.sentences["systems"] = judges_bias(state) if state.kind == PREFERENCE else []
    found.advice = Advice(GO_ON, "Advice is given only for classes.")
    return found


def _final_advice(state: State, found: Figures) -> Advice:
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
        advice = advise_screening(state)
    elif len(state.labels) == state.rows and not state.judged:
        advice = Advice(STOP, "Every row has a label.")
    if advice.action != STOP:
        return advice
    if not (reasons := [*found.unchecked, *reasons_to_go_on(state, found.estimate, covering)]):
        return advice
    return Advice(GO_ON, reasons[0], advice.gain)


def _notices(state: State, shifts: list[Shift]) -> list[Notice]:
    remedies = {"time": ["earlier", "later"], "guidelines": ["earlier"], ADDED: ["added"]}
    notices = [Notice(one.kind, wording.of_shift(one, state), remedies[one.kind]) for one in shifts]
    if (text := new_rows_notice(state)) is not None:
        notices.append(Notice(ADDED, text, ["added"]))
    return notices


def new_rows_notice(state: State) -> str | None:
    """It stands until the new rows have been asked for as much as the old, or 50 times."""
    found = state.findings.get(NEW_ROWS)
    if not found or not found["differ"] or found["end"] != state.rows:
        return None
    start, is_new = found["start"], np.fromiter(state.labels, np.int64) >= found["start"]
    if is_new.sum() >= min(50, state.rows - start) and is_new.mean() >= 1 - start / state.rows:
        return None
    return (
        f"The {counted(state.rows - start, 'row')} added from {quoted(found['origin'])} differ from "
        "earlier ones, so the model may do worse on them. Label some with `recheck --added`."
    )


def _sentences(
    found: Figures, state: State, fit: Fit | None, last_answer: int
) -> dict[str, list[str]]:
    estimate, advice = found.estimate, found.advice
    accuracy = [f"Accuracy: unknown. {found.no_estimate}"]
    baseline = [wording.of_baseline(found.baseline)] if found.baseline else []
    if estimate:
        accuracy = [
            *wording.of_accuracy(estimate, state),
            *_caveats(state, estimate, fit, last_answer),
        ]
    if estimate and not estimate.frozen and not baseline:
        short = FEWEST_FOR_BASELINE - estimate.accuracy.n
        why = "`report` works it out, from rows that a strategy chose."
        why = f"not yet. The audit needs {counted(short, 'more answer')}." if short > 0 else why
        baseline = [f"Against random picks: {why}"]
    said = {advice.reason, *(notice.text for notice in found.notices)}
    doubts = f"The model strongly doubts {counted(found.doubts, 'label')}: see `recheck`."
    return {
        "accuracy": accuracy + [one for one in found.unchecked if one not in said],
        "classes": [wording.of_classes(estimate, state.rows)] if estimate else [],
        "systems": wording.of_systems(estimate) if estimate else [],
        "baseline": baseline,
        "certificate": [wording.of_certificate(one) for one in found.certificates],
        "advice": [f"Advice: {advice.action}. {advice.reason}"],
        "notices": [one.text for one in found.notices if one.text != advice.reason],
        "doubts": [doubts] if found.doubts else [],
    }


def _caveats(state: State, estimate: Estimate, fit: Fit | None, last_answer: int) -> list[str]:
    """Where an export's labels are not those of the model that was scored."""
    caveats = []
    if attempt := exported_attempt(state):
        caveats.append(
            f"An export has the labels frozen by attempt {attempt.number}, not this model's."
        )
    elif fit and not estimate.frozen and fit.settings["model"] != "default":
        model = fit.settings["model"]
        caveats.append(
            f"That model was fitted in Python, and is not the one that export uses: {model}"
        )
    elif fit and not estimate.frozen and fit.last_answer < last_answer:
        caveats.append("Newer answers reach the model at the next ask or export.")
    if judged := sum(source == "judge" for source in state.sources.values()):
        caveats.append(
            f"An export has the judge's label on {counted(judged, 'row')}, which that figure does "
            "not describe. `certify` tests an export as it is."
        )
    return caveats
