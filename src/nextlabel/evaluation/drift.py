"""Whether the audit's answers shift: over time, between guidelines, or in added rows.

Only the audit is read, since picked rows change as the model does. All the tests at one look,
with the test of added rows' features, share a chance of 4.5% of a false notice.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nextlabel.errors import quoted
from nextlabel.evaluation.audit import Sample
from nextlabel.evaluation.figures import (
    ADDED,
    EARLY,
    GUIDELINES,
    TIME,
    Figures,
    Notice,
    Shift,
    new_rows_notice,
)
from nextlabel.evaluation.statistics.intervals import design_effect
from nextlabel.evaluation.statistics.shifts import shift_anywhere, shift_at
from nextlabel.project import Ledger, State
from nextlabel.project.history import last_labels

ClassesIn = Callable[[Any], Sequence[int]]
RISK = 0.04
ACCURACY_PART = 0.25
"""The part of a test's risk that goes to the accuracy. The classes share the rest."""
FEWEST_A_SIDE, FEWEST_OF_A_KIND = 20, 8
SMALLEST_SHIFT, FULL_RISK_AT = 0.1, 300
"""People look often. A small audit, which could show little, takes less of the risk; and in a large
one, chance seldom makes a shift of this size. So false notices do not pile up."""


def audit_shifts(ledger: Ledger, sample: Sample, predicted: np.ndarray) -> list[Shift]:
    if sample.known.sum() < 2 * FEWEST_A_SIDE:
        return []
    told, known = last_labels(ledger), sample[sample.known]
    turns, versions = np.array([told[row] for row in known.rows.tolist()]).T
    ends = np.array([arrival.total_rows for arrival in ledger.state.arrivals])
    starts = np.append(0, ends)[np.searchsorted(ends, known.rows, side="right")]
    return find_shifts(
        known, predicted[sample.known], turns, versions, starts, ledger.state.task.classes_in
    )


def find_shifts(
    sample: Sample,
    predicted: np.ndarray,
    turns: np.ndarray,
    versions: np.ndarray,
    starts: np.ndarray,
    classes_in: ClassesIn = lambda key: (key,),
) -> list[Shift]:
    """Each row has its answer's turn and guideline version, and the first row of its arrival."""
    order = np.argsort(turns)
    sample, predicted = sample[order], predicted[order]
    marks = {TIME: turns[order], GUIDELINES: versions[order], ADDED: starts[order]}
    cuts = {kind: _cuts(marks[kind]) for kind in (GUIDELINES, ADDED)}
    risk = RISK * min(len(sample) / FULL_RISK_AT, 1) ** 3 / (1 + sum(map(bool, cuts.values())))
    tests: dict[str, list[tuple[float, int, Any, np.ndarray]]] = {kind: [] for kind in marks}
    for key, values, guessed, part in _series(sample, predicted, classes_in):
        # Rows are drawn alike all along, so what the model and the arrival explain is only noise.
        surprise = _less_means(values, 2 * marks[ADDED] + guessed)
        chance, at = shift_anywhere(surprise)
        trials = []
        if FEWEST_A_SIDE <= at <= len(values) - FEWEST_A_SIDE:
            trials.append((TIME, int(marks[TIME][at]), chance, surprise))
        for cut in cuts[GUIDELINES]:
            chance = shift_at(surprise, marks[GUIDELINES] >= cut)
            trials.append((GUIDELINES, cut, chance * len(cuts[GUIDELINES]), surprise))
        for cut in cuts[ADDED]:
            chance = shift_at(values, marks[ADDED] >= cut, design_effect(values, sample.groups))
            trials.append((ADDED, cut, chance * len(cuts[ADDED]), values))
        for kind, cut, chance, tested in trials:
            is_later = marks[kind] >= cut
            if abs(tested[is_later].mean() - tested[~is_later].mean()) >= SMALLEST_SHIFT:
                tests[kind].append((chance / part, cut, key, values))
    found = {}
    for kind, results in tests.items():
        if passed := [result for result in results if result[0] < risk]:
            # A class says more than the accuracy does about which rows to ask for again.
            _, start, key, values = min(passed, key=lambda result: (result[2] is None, result[0]))
            before, after = values[marks[kind] < start], values[marks[kind] >= start]
            means = float(before.mean()), float(after.mean())
            found[kind] = Shift(kind, start, key, *means, (len(before), len(after)))
    if GUIDELINES in found:
        found.pop(TIME, None)
    return list(found.values())


def _cuts(marks: np.ndarray) -> list[int]:
    """The marks with enough answers both before them and from them on."""
    values, sizes = np.unique(marks, return_counts=True)
    before = np.cumsum(sizes) - sizes
    return values[(before >= FEWEST_A_SIDE) & (len(marks) - before >= FEWEST_A_SIDE)].tolist()


def _series(
    sample: Sample, predicted: np.ndarray, classes_in: ClassesIn
) -> Iterator[tuple[int | None, np.ndarray, np.ndarray, float]]:
    """What to watch, with the model's guesses at it and its part of the risk.

    That is each class that is common enough, and accuracy.
    """
    true, guessed = (list(map(classes_in, some.tolist())) for some in (sample.truth, predicted))
    sizes = Counter(chain.from_iterable(true))
    common = [
        key
        for key in sorted(sizes)
        if FEWEST_OF_A_KIND <= sizes[key] <= len(true) - FEWEST_OF_A_KIND
    ]
    are_opposites = len(sizes) == 2 and all(len(keys) == 1 for keys in true)
    for key in (common := common[-1:] if are_opposites else common):
        has, is_given = (np.array([key in keys for keys in some]) for some in (true, guessed))
        yield key, has.astype(float), is_given, (1 - ACCURACY_PART) / len(common)
    is_right = sample.truth == predicted
    if min(is_right.sum(), (~is_right).sum()) >= FEWEST_OF_A_KIND:
        yield None, is_right.astype(float), np.zeros(len(true), bool), ACCURACY_PART


def _less_means(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    codes = np.unique(strata, return_inverse=True)[1]
    return values - (np.bincount(codes, values) / np.bincount(codes))[codes]


def _of_shift(shift: Shift, state: State) -> str:
    what = "the model's accuracy"
    if shift.key is not None:
        what = f"the share of {quoted(state.classes.names[shift.key])}"
    before, after = shift.sizes
    moved = (
        f"{what} went from {shift.before:.0%} in {before:,} audit answers to {shift.after:.0%} in "
        f"{after:,}"
    )
    return {
        TIME: f"Answers have drifted over time: {moved}. Decide whether the earlier or the later "
        "ones are wrong, and ask for those again with `recheck --earlier` or `recheck "
        "--later`.",
        GUIDELINES: f"Answers changed with version {shift.start} of the guidelines: {moved}. Ask again "
        "for those from before with `recheck --earlier`.",
        ADDED: f"Added rows get other answers than earlier ones: {moved}. "
        "Label some of them with `recheck --added`.",
    }[shift.kind]


def notices_of(state: State, found: Figures) -> list[Notice]:
    """Of shifts, added rows and new classes, each with the second looks that would settle it."""
    remedies = {"time": ["earlier", "later"], "guidelines": ["earlier"], ADDED: ["added"]}
    notices = [Notice(one.kind, _of_shift(one, state), remedies[one.kind]) for one in found.shifts]
    if (text := new_rows_notice(state)) is not None:
        notices.append(Notice(ADDED, text, ["added"]))
    early = (text for text in found.unchecked if EARLY in text and "recheck" in text)
    return notices + [Notice("classes", text, ["earlier"]) for text in early]
