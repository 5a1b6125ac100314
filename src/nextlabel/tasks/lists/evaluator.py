"""The figures of a project whose answers are lists, also in words."""

from collections.abc import Iterator
from typing import Any, cast

from nextlabel.data.labels import hashable, objects
from nextlabel.errors import quoted
from nextlabel.evaluation.audit import NoEstimate, are_many_skipped, resolved_run
from nextlabel.evaluation.drift import audit_shifts, notices_of
from nextlabel.evaluation.figures import (
    MODEL_ALONE,
    Figures,
    scope_of,
)
from nextlabel.evaluation.label_issues import count_grave_issues, of_grave_issues
from nextlabel.evaluation.markup import table
from nextlabel.evaluation.report import Section
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.evaluation.statistics.matches import Scores
from nextlabel.evaluation.statistics.raters import alpha_of_sets
from nextlabel.notes import counted
from nextlabel.project import Fit, State, Status
from nextlabel.project.status import class_counts_text
from nextlabel.tasks.evaluator import Evaluator, Systems
from nextlabel.tasks.lists.estimate import ListEstimate, audit_estimate, class_table, said_of
from nextlabel.tasks.lists.task import ListTask

BY_CLASS = "By class, with 95% intervals. A share is of the rows that have the class."


class ListEvaluator(Evaluator):
    def measure(self, state: State, fit: Fit | None) -> ListEstimate:
        return audit_estimate(cast(ListTask, state.task), state, fit)

    def fill(self, found: Figures, state: State, fit: Fit | None, systems: Systems) -> None:
        try:
            found.estimate = estimate = self.estimate(fit, systems)
        except NoEstimate as reason:
            found.no_estimate, found.answers_needed = str(reason), reason.needed
            accuracy = [f"How good the model is: unknown. {reason}"]
        else:
            accuracy, found.class_table = _of_estimate(estimate, state), class_table(estimate)
            if fit and not estimate.frozen:
                sample = resolved_run(state, fit.predictions)
                predicted = objects(said_of(cast(ListTask, state.task), fit.predictions, sample))
                found.shifts = audit_shifts(self.ledger, sample, predicted)
        found.notices, found.doubts = notices_of(state, found), count_grave_issues(state)
        noticed = [notice.text for notice in found.notices]
        found.sentences = {
            "accuracy": accuracy + [text for text in found.unchecked if text not in noticed],
            "classes": [BY_CLASS] * bool(found.class_table),
            "systems": _of_others(found.estimate) if found.estimate else [],
            "notices": noticed,
            "doubts": of_grave_issues(found.doubts),
        }

    def agreement(self, units: list[list[Any]]) -> Interval | None:
        """Two answers are as far apart as the number of items that only one of them has."""
        return alpha_of_sets([[frozenset(map(hashable, one)) for one in votes] for votes in units])

    def describe(self, now: Status, in_full: bool = True) -> str:
        return f"{super().describe(now)}\n{class_counts_text(now, in_full)}"

    def describe_answers(self, now: Status) -> str:
        return counted(len(now.classes), "class")

    def report_sections(self, found: Figures) -> Iterator[Section]:
        if found.class_table:
            yield Section("Classes", BY_CLASS, table(found.class_table))


def _figure(found: Interval | None, only_ends: bool, brief: bool = True) -> str:
    if found is None:
        return "not known yet"
    ends = f"between {found.low:.1%} and {found.high:.1%}" + " (95% interval)" * (not brief)
    return ends if only_ends else found.spelt(brief=brief)


def _spelt(scores: Scores, only_ends: bool = False) -> str:
    return (
        f"F1 {_figure(scores.f1, only_ends, brief=False)}, precision "
        f"{_figure(scores.precision, only_ends)}, recall {_figure(scores.recall, only_ends)}"
    )


def _of_estimate(estimate: ListEstimate, state: State) -> list[str]:
    audited, skipped = estimate.accuracy.n, estimate.skipped
    only_ends = are_many_skipped(skipped, audited)
    groups = f" in {counted(estimate.groups, 'group')} that it never saw" if estimate.groups else ""
    lines = [
        f"{_spelt(estimate, only_ends)}. The whole answer is right on "
        f"{_figure(estimate.accuracy, only_ends)} of the rows. That is from "
        f"{counted(audited, 'random audit row')}{groups}, for the model of "
        f"{counted(estimate.labels, 'label')}."
        + f" They describe {estimate.rows:,} of the rows." * (estimate.rows < state.rows)
        + " The audit has ended, and later models are not scored." * estimate.frozen
    ]
    if skipped:
        lines.append(
            f"{skipped:,} of those audit rows were skipped, so the model may be right or wrong "
            "on them. `ask --skipped` gives them again."
        )
    if state.settings.goal is not None:
        lines.append(MODEL_ALONE)
    elif judged := sum(source == "judge" for source in state.consensus.sources.values()):
        lines.append(
            f"An export has the judge's label on {counted(judged, 'row')}, which those figures do "
            "not describe."
        )
    return lines + scope_of(estimate.unmeasured, estimate.related)


def _of_others(estimate: ListEstimate) -> list[str]:
    named = {f"The hint {quoted(name)}": scores for name, scores in estimate.hints.items()}
    return [
        f"{who}, on the audit rows that it answered: {_spelt(scores)}."
        for who, scores in {**named, "The judge": estimate.judge}.items()
        if scores
    ]
