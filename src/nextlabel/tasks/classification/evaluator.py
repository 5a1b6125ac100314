"""Every figure of a project of classes, also in words for the command line, the page and the report."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from nextlabel.errors import quoted
from nextlabel.evaluation.audit import (
    NoEstimate,
    are_many_skipped,
    latest_estimate,
    resolved_run,
)
from nextlabel.evaluation.certificate import (
    certificate_of,
    exported_attempt,
    of_certificate,
    shown_attempt,
)
from nextlabel.evaluation.drift import audit_shifts, notices_of
from nextlabel.evaluation.figures import (
    AHEAD,
    BEHIND,
    GO_ON,
    LEVEL,
    MODEL_ALONE,
    Advice,
    Baseline,
    Figures,
    scope_of,
)
from nextlabel.evaluation.label_issues import count_grave_issues, of_grave_issues
from nextlabel.evaluation.markup import picture, table
from nextlabel.evaluation.quantities import Quantities
from nextlabel.evaluation.report import Section
from nextlabel.evaluation.screening import finds_in_order
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.notes import counted
from nextlabel.project import Fit, State, Status
from nextlabel.project.status import class_counts_text
from nextlabel.tasks.classification.estimate import (
    Estimate,
    audit_estimate,
    class_table,
)
from nextlabel.tasks.classification.learning_curve import (
    FEWEST_FOR_BASELINE,
    advise,
    earlier_models,
    final_advice,
    learning_curve,
    recorded_baseline,
)
from nextlabel.tasks.classification.metrics import ClassSample, classes_at
from nextlabel.tasks.evaluator import Evaluator, Systems, is_own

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
            raise NoEstimate("The audit has ended, so it cannot score other models' predictions.")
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
        last = state.attempts[-1:] if state.settings.goal is None else []
        attempts = dict.fromkeys(filter(None, [shown_attempt(state), *last]))
        found.certificates = [certificate_of(state, attempt) for attempt in attempts]
        found.advice = final_advice(state, found)
        found.baseline, found.notices = recorded_baseline(state), notices_of(state, found)
        found.doubts = count_grave_issues(state)
        found.sentences = _sentences_of(found, state, fit, ledger.last_answer)

    def quantities(self, state: State) -> Quantities:
        return Quantities.of_classes(state, add_up=True)

    def describe(self, now: Status, in_full: bool = True) -> str:
        return f"{super().describe(now)}\n{class_counts_text(now, in_full)}"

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
                "Each model is scored on the same audit rows, so the changes are more certain "
                "than the 95% intervals suggest.",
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
            yield Section("Classes", _of_classes(estimate, state.rows), table(found.class_table))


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


def _points(found: Interval) -> str:
    return found.spelt(lambda share: f"{100 * share:+.1f}", " points")


def _of_accuracy(estimate: Estimate, state: State) -> list[str]:
    found, skipped = estimate.accuracy, estimate.skipped
    figure = found.spelt()
    if are_many_skipped(skipped, found.n):
        figure = f"between {found.low:.1%} and {found.high:.1%} (95% interval)"
    groups = f" in {counted(estimate.groups, 'group')} that it never saw" if estimate.groups else ""
    scope = f" It describes {estimate.rows:,} of the rows." * (estimate.rows < state.rows)
    frozen = " The audit has ended, and later models are not scored." * estimate.frozen
    lines = [
        f"Accuracy{' on the earlier rows' * bool(estimate.unmeasured)}: {figure}, from "
        f"{counted(found.n, 'random audit row')}{groups}, for the model of "
        f"{counted(estimate.labels, 'label')}.{scope}{frozen}"
    ]
    if skipped:
        lines.append(
            f"{skipped:,} of those audit rows were skipped, so the model may be right or wrong "
            "on them. `ask --skipped` gives them again."
        )
    return lines + scope_of(estimate.unmeasured, estimate.related)


def _of_classes(estimate: Estimate, rows: int) -> str:
    helped = f", narrowed by the {estimate.narrowed_by}'s guesses" * bool(estimate.narrowed_by)
    some = f" They are shares of {estimate.shares_of or 0:,} of the rows."
    trusting = (
        f" They assume that {counted(estimate.imported_in_shares, 'imported label')} had no "
        "mistakes."
    )
    return (
        f"By class, with 95% intervals. Shares are from the audit{helped}."
        + some * ((estimate.shares_of or rows) < rows)
        + trusting * bool(estimate.imported_in_shares)
    )


def _of_systems(estimate: Estimate) -> list[str]:
    def named(name: str) -> str:
        if name in estimate.hints:
            return f"the hint {quoted(name)}"
        return f"the {name.replace(':', '', 1)}" if is_own(name) else quoted(name)

    def scope(name: str) -> str:
        return " that it answered" * (is_own(name) or name in estimate.hints)

    return [
        f"Accuracy of {named(name)}: {found.spelt()}, from "
        f"{counted(found.n, 'audit row')}{scope(name)}."
        for name, found in estimate.systems.items()
    ] + [
        f"Lead of {named(one.first)} over {named(one.second)}: {_points(one.accuracy)}, on the same "
        f"{counted(one.accuracy.n, 'row')}."
        for one in estimate.differences
    ]


def _of_baseline(baseline: Baseline) -> str:
    verdict = {
        AHEAD: "Active picks are ahead of random ones",
        BEHIND: "Active picks are behind random ones",
        LEVEL: "Active picks are not ahead of random ones",
    }.get(baseline.verdict)
    if verdict is None:
        lagging = ", and so far they are not ahead" * (baseline.lead.value <= 0)
        verdict = f"It is too early to tell whether active picks beat random ones{lagging}"
    imported = f" beside {baseline.imported:,} that both share" * bool(baseline.imported)
    return (
        f"{verdict}. With {counted(baseline.labels, 'label')} each{imported}, they score "
        f"{baseline.active.value:.1%} against {baseline.random.value:.1%} on "
        f"{counted(baseline.lead.n, 'audit row')}: {_points(baseline.lead)}. "
        "That says nothing of later labels."
    )


def _sentences_of(
    found: Figures, state: State, fit: Fit | None, last_answer: int
) -> dict[str, list[str]]:
    estimate, advice = found.estimate, found.advice
    accuracy = [f"Accuracy: unknown. {found.no_estimate}"]
    baseline = [_of_baseline(found.baseline)] if found.baseline else []
    if estimate:
        accuracy = [
            *_of_accuracy(estimate, state),
            *_caveats(state, estimate, fit, last_answer),
        ]
    if estimate and not estimate.frozen and not baseline:
        short = FEWEST_FOR_BASELINE - estimate.accuracy.n
        why = "`report` works it out, from rows that a strategy chose."
        why = f"not yet. The audit needs {counted(short, 'more answer')}." if short > 0 else why
        baseline = [f"Against random picks: {why}"]
    said = {advice.reason, *(notice.text for notice in found.notices)}
    return {
        "accuracy": accuracy + [one for one in found.unchecked if one not in said],
        "classes": [_of_classes(estimate, state.rows)] if estimate else [],
        "systems": _of_systems(estimate) if estimate else [],
        "baseline": baseline,
        "certificate": [of_certificate(one) for one in found.certificates],
        "advice": [f"Advice: {advice.action}. {advice.reason}"],
        "notices": [one.text for one in found.notices if one.text != advice.reason],
        "doubts": of_grave_issues(found.doubts),
    }


def _caveats(state: State, estimate: Estimate, fit: Fit | None, last_answer: int) -> list[str]:
    """Where an export's labels are not those of the model that was scored."""
    caveats = []
    if state.settings.goal is not None:
        return [MODEL_ALONE]
    if attempt := exported_attempt(state):
        caveats.append(
            f"An export has the labels that attempt {attempt.number} to certify tests, not this "
            "model's."
        )
    elif fit and not estimate.frozen and fit.settings["model"] != "default":
        model = fit.settings["model"]
        caveats.append(
            f"That model was fitted in Python, and is not the one that export uses: {model}"
        )
    elif fit and not estimate.frozen and fit.last_answer < last_answer:
        caveats.append("Newer answers reach the model at the next ask or export.")
    if judged := sum(source == "judge" for source in state.consensus.sources.values()):
        caveats.append(
            f"An export has the judge's label on {counted(judged, 'row')}, which that figure does "
            "not describe. `certify` tests an export as it is."
        )
    return caveats
