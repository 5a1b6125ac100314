"""The figures in words, for the command line, the page and the report alike."""

from nextlabel.errors import quoted
from nextlabel.evaluation.certificate import exported_attempt, of_certificate
from nextlabel.evaluation.figures import (
    ADDED,
    AHEAD,
    BEHIND,
    GUIDELINES,
    LEVEL,
    TIME,
    Baseline,
    Figures,
    Notice,
    Shift,
    new_rows_notice,
    scope_of,
)
from nextlabel.evaluation.sample import are_many_skipped
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.notes import counted
from nextlabel.project.records import Fit
from nextlabel.project.state import State
from nextlabel.tasks.classification.estimate import ClassFigures, Estimate
from nextlabel.tasks.classification.learning_curve import FEWEST_FOR_BASELINE
from nextlabel.tasks.evaluator import is_own

FEWEST_FOR_A_SHARE = 5
"""With fewer audit rows of a class, one more would move its share so far that only the ends are shown."""


def points(found: Interval) -> str:
    return found.spelt(lambda share: f"{100 * share:+.1f}", " points")


def class_table(estimate: Estimate) -> list[list[str]]:
    only_ends = are_many_skipped(estimate.skipped, estimate.accuracy.n)

    def ends(found: Interval) -> str:
        return f"{found.low:.1%} to {found.high:.1%}, n={found.n:,}"

    def cell(found: Interval | None) -> str:
        if found is None or only_ends:
            return "not yet" if found is None else ends(found)
        digits = int(found.high - found.low < 0.1)
        low, high = (f"{100 * number:.{digits}f}" for number in (found.low, found.high))
        return f"{found.value:.{digits}%} ({low} to {high}), n={found.n:,}"

    def share(one: ClassFigures) -> str:
        return (cell if one.recall and one.recall.n >= FEWEST_FOR_A_SHARE else ends)(one.share)

    return [["Class", "Share", "Precision", "Recall"]] + [
        [str(one.name), share(one), cell(one.precision), cell(one.recall)]
        for one in estimate.classes
    ]


def of_accuracy(estimate: Estimate, state: State) -> list[str]:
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
            f"{skipped:,} of those audit rows had no answer but a skip, so the model may be right or "
            "wrong on them. `ask --skipped` gives them again."
        )
    return lines + scope_of(estimate.unmeasured, estimate.related)


def of_classes(estimate: Estimate, rows: int) -> str:
    helped = f", narrowed by the {estimate.narrowed_by}'s guesses" * bool(estimate.narrowed_by)
    some = f" They are shares of {estimate.shares_of or 0:,} of the rows."
    trusting = f" They take {counted(estimate.imported_in_shares, 'imported label')} to be right."
    return (
        f"By class, with 95% intervals. Shares are from the audit{helped}."
        + some * ((estimate.shares_of or rows) < rows)
        + trusting * bool(estimate.imported_in_shares)
    )


def of_systems(estimate: Estimate) -> list[str]:
    def named(name: str) -> str:
        return f"the {name.replace(':', '', 1)}" if is_own(name) else quoted(name)

    return [
        f"Accuracy of {named(name)}: {found.spelt()}, from "
        f"{counted(found.n, 'audit row')}{' that it answered' * is_own(name)}."
        for name, found in estimate.systems.items()
    ] + [
        f"Lead of {named(one.first)} over {named(one.second)}: {points(one.accuracy)}, on the same "
        f"{counted(one.accuracy.n, 'row')}."
        for one in estimate.differences
    ]


def of_baseline(baseline: Baseline) -> str:
    verdict = {
        AHEAD: "Active picks are ahead of random ones",
        BEHIND: "Active picks are not ahead, but behind random ones",
        LEVEL: "Active picks are not ahead of random ones",
    }.get(baseline.verdict)
    if verdict is None:
        lagging = ", and so far they are not ahead" * (baseline.lead.value <= 0)
        verdict = f"It is too early to tell whether active picks beat random ones{lagging}"
    imported = f" beside {baseline.imported:,} that both share" * bool(baseline.imported)
    return (
        f"{verdict}. With {counted(baseline.labels, 'label')} each{imported}, they score "
        f"{baseline.active.value:.1%} against {baseline.random.value:.1%} on "
        f"{counted(baseline.lead.n, 'audit row')}: {points(baseline.lead)}. "
        "That says nothing of later labels."
    )


def of_shift(shift: Shift, state: State) -> str:
    what = "the model's accuracy"
    if shift.key is not None:
        what = f"the share of {quoted(state.classes.names[shift.key])}"
    before, after = shift.sizes
    moved = (
        f"{what} went from {shift.before:.0%} in {before:,} audit answers to {shift.after:.0%} in "
        f"{after:,}"
    )
    return {
        TIME: f"Answers have shifted over time: {moved}. Ask again for the side that is off, "
        "with `recheck --earlier` or `recheck --later`.",
        GUIDELINES: f"Answers shifted with version {shift.start} of the guidelines: {moved}. "
        "Ask again for those from before with `recheck --earlier`.",
        ADDED: f"Added rows get other answers than earlier ones: {moved}. "
        "Label some of them with `recheck --added`.",
    }[shift.kind]


def notices_of(state: State, shifts: list[Shift]) -> list[Notice]:
    remedies = {"time": ["earlier", "later"], "guidelines": ["earlier"], ADDED: ["added"]}
    notices = [Notice(one.kind, of_shift(one, state), remedies[one.kind]) for one in shifts]
    if (text := new_rows_notice(state)) is not None:
        notices.append(Notice(ADDED, text, ["added"]))
    return notices


def sentences_of(
    found: Figures, state: State, fit: Fit | None, last_answer: int
) -> dict[str, list[str]]:
    estimate, advice = found.estimate, found.advice
    accuracy = [f"Accuracy: unknown. {found.no_estimate}"]
    baseline = [of_baseline(found.baseline)] if found.baseline else []
    if estimate:
        accuracy = [
            *of_accuracy(estimate, state),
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
        "classes": [of_classes(estimate, state.rows)] if estimate else [],
        "systems": of_systems(estimate) if estimate else [],
        "baseline": baseline,
        "certificate": [of_certificate(one) for one in found.certificates],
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
    if judged := sum(source == "judge" for source in state.consensus.sources.values()):
        caveats.append(
            f"An export has the judge's label on {counted(judged, 'row')}, which that figure does "
            "not describe. `certify` tests an export as it is."
        )
    return caveats
