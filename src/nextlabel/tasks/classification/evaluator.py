"""Every figure of a project of classes."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from nextlabel.evaluation.certificate import certificate_of, shown_attempt
from nextlabel.evaluation.figures import EARLY, GO_ON, Advice, Figures, Notice
from nextlabel.evaluation.label_issues import label_issues
from nextlabel.evaluation.report import Section, picture, table
from nextlabel.evaluation.sample import NoEstimate, latest_estimate, resolved_run
from nextlabel.notes import counted
from nextlabel.project.records import Fit
from nextlabel.project.state import State
from nextlabel.project.status import Status, class_counts_text
from nextlabel.tasks.classification.advice import advise, final_advice, finds_in_order
from nextlabel.tasks.classification.drift import audit_shifts
from nextlabel.tasks.classification.estimate import Estimate, audit_estimate
from nextlabel.tasks.classification.learning_curve import (
    earlier_models,
    learning_curve,
    recorded_baseline,
)
from nextlabel.tasks.classification.metrics import ClassSample, classes_at
from nextlabel.tasks.classification.wording import class_table, notices_of, of_classes, sentences_of
from nextlabel.tasks.evaluator import Evaluator, Systems

MOST_COLUMNS = 30


class ClassEvaluator(Evaluator):
    def measure(self, state: State, fit: Fit | None) -> Estimate:
        return audit_estimate(state, fit, {})

    def estimate(self, fit: Fit | None, systems: Systems) -> Estimate:
        return self._latest(fit, systems)[0]

    def _latest(self, fit: Fit | None, systems: Systems) -> tuple[Estimate, State, Any]:
        """Also the state and the model of the audit that it is from."""
        found = latest_estimate(self.ledger, fit, partial(audit_estimate, systems=systems))
        if found[0].frozen and systems:
            raise NoEstimate("The audit is over, so it can score no other system.")
        return found

    def fill(self, found: Figures, state: State, fit: Fit | None, systems: Systems) -> None:
        ledger, found.advice = self.ledger, Advice(GO_ON, "There is no estimate to judge by.")
        try:
            found.estimate, audit, scored = self._latest(fit, systems)
        except NoEstimate as reason:
            found.no_estimate, found.answers_needed = str(reason), reason.needed
        else:
            sample = ClassSample.of(resolved_run(audit, scored.predictions))
            earlier = earlier_models(ledger, scored, sample)
            found.curve = learning_curve(ledger, scored, sample, earlier)
            found.class_table = class_table(found.estimate) if found.estimate.classes else []
            if not found.estimate.frozen:
                found.advice = advise(state, scored, sample, found.estimate, earlier)
                predicted = classes_at(state, scored.predictions, sample.rows)
                found.shifts = audit_shifts(ledger, sample, predicted)
        attempts = dict.fromkeys(filter(None, [shown_attempt(state), *state.attempts[-1:]]))
        found.certificates = [certificate_of(state, attempt) for attempt in attempts]
        found.advice = final_advice(state, found)
        found.baseline, found.notices = recorded_baseline(state), notices_of(state, found.shifts)
        early = (text for text in found.unchecked if EARLY in text and "recheck" in text)
        found.notices += [Notice("classes", text, ["earlier"]) for text in early]
        waiting = state.leases.requests
        found.doubts = sum(one.is_grave and one.row not in waiting for one in label_issues(state))
        found.sentences = sentences_of(found, state, fit, ledger.last_answer)

    def describe(self, now: Status) -> str:
        return f"{super().describe(now)}\n{class_counts_text(now)}"

    def describe_answers(self, now: Status) -> str:
        return counted(len(now.classes), "class")

    def report_sections(self, found: Figures) -> Iterator[Section]:
        from nextlabel.evaluation import plots  # Matplotlib is slow to import

        state, estimate = self.ledger.state, found.estimate
        if state.sought is not None:
            finds = picture(
                plots.draw_finds(finds_in_order(state), state.rows), "Rows found by rows read"
            )
            yield Section("Found so far", "Among the rows that were asked for, in order.", finds)
        if found.curve:
            yield Section(
                "Learning curve",
                "Each model is scored on the same audit rows, so steps are surer than the 95% bars suggest.",
                picture(
                    plots.draw_learning_curve(found.curve, found.baseline),
                    "Accuracy by number of labels",
                ),
            )
        if estimate and estimate.calibration:
            yield Section(
                "Calibration",
                "How often the model is right on audit rows of each confidence, with 95% intervals.",
                picture(plots.draw_calibration(estimate.calibration), "Accuracy by confidence"),
            )
        if estimate and estimate.classes:
            yield Section("Confusion matrix", *_confusion(estimate))
            yield Section("Classes", of_classes(estimate, state.rows), table(found.class_table))


def _confusion(estimate: Estimate) -> tuple[str, str]:
    names = {one.key: str(one.name) for one in estimate.classes}
    counts = Counter({(one.key, key): n for one in estimate.classes for key, n in one.taken_for})
    seen = {key for pair in counts for key in pair}
    if len(keys := [key for key in names if key in seen]) > MOST_COLUMNS:
        lines = [
            [names[true], names.get(given, "none"), str(n)]
            for (true, given), n in counts.most_common()
            if true != given
        ]
        heading = ["People say", "The model says", "Audit rows"]
        return "The commonest mistakes, as the classes are too many for a grid.", table(
            [heading, *lines[:50]]
        )
    grid = [[counts[true, given] for given in keys] for true in keys]
    lines = [[names[key], *map(str, row)] for key, row in zip(keys, grid, strict=True)]
    shades = [[n / (sum(row) or 1) for n in row] for row in grid]
    caption = "Audit rows: a line for what people say, and a column for what the model says."
    return caption, table([["", *(names[key] for key in keys)], *lines], shades)
