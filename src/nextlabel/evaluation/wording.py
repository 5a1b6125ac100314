"""The figures in words, for the command line, the page and the report alike."""

from typing import Any

from nextlabel.errors import quoted
from nextlabel.evaluation.baseline import AHEAD, BEHIND, LEVEL, Baseline
from nextlabel.evaluation.certificate import DROPPED, LAPSED, RECALL, UNDECIDED, Certificate
from nextlabel.evaluation.drift import ADDED, GUIDELINES, TIME, Shift
from nextlabel.evaluation.estimate import ClassFigures, Estimate, is_own
from nextlabel.evaluation.sample import are_many_skipped
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.evaluation.statistics.sequential import OPEN, REFUTED, SHOWN
from nextlabel.notes import counted
from nextlabel.project.state import State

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


def scope_of(unmeasured: int, related: dict[str, Any] | None) -> list[str]:
    """Which rows a figure does not speak for."""
    added = (
        f"Nothing is known of the {counted(unmeasured, 'added row')} until the audit catches up."
    )
    return [added] * bool(unmeasured) + ([of_related(related)] if related else [])


def of_related(related: dict[str, Any]) -> str:
    share, column = f"{related['share']:.0%} of the rows", related["column"]
    if column is None:
        return (
            f"{share} have a near-copy in the file. The figures speak of this file's rows. The "
            "model may do worse on new rows, which have none."
        )
    return (
        f"{share} share their {quoted(column)} with another. The figures speak of this file's "
        f"rows, and the model may do worse on a new {quoted(column)}. To measure that, name the column "
        "with --group (group=) when you make a project."
    )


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


def claim(measure: str, target: float, above: float | None, rows: int) -> str:
    if measure == RECALL:
        return f"recall is at least {100 * target:g}%, even if {counted(rows, 'row')} went unread"
    confident = "" if above is None else f" of confidence {above:g} or more"
    return f"at least {100 * target:g}% of {counted(rows, 'frozen label')}{confident} are right"


def of_certificate(one: Certificate) -> str:
    what = claim(one.measure, one.target, one.above, one.rows)
    evidence = f"{counted(one.answers, 'random answer')}, {one.wrong:,} against"
    said = {
        OPEN: f"Attempt {one.attempt} is testing whether {what}: {evidence} so far. "
        "Its rows come first in every ask, and a blank among them holds it up.",
        SHOWN: f"Certified: {what} ({evidence}; attempt {one.attempt}). "
        "The chance that any attempt certifies something false is under 5%.",
        REFUTED: f"Refuted: it is not so that {what} ({evidence}; attempt {one.attempt}).",
        UNDECIDED: f"Attempt {one.attempt} could not tell whether {what} ({evidence}).",
        DROPPED: f"Attempt {one.attempt} to certify was dropped.",
        LAPSED: f"Attempt {one.attempt} to certify lapsed when the classes or its rows changed.",
    }[one.state]
    if one.awaits_skipped:
        return (
            f"Cannot tell until {counted(one.skipped, 'skipped row')} "
            f"{'is' if one.skipped == 1 else 'are'} answered: see `ask --skipped`. "
            f"Attempt {one.attempt} is testing whether {what}."
        )
    if not one.shown:
        return said
    return (
        said
        + f" People have {counted(one.rest, 'other row')} left to label." * (one.above is not None)
        + " Rows added or changed since are not covered." * one.has_newer_rows
        + " The frozen labels lack the classes added since."
        * (one.has_newer_classes and one.measure != RECALL)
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
