"""Whether the audit's answers shift: over time, between guidelines, or in added rows.

Only the audit is read, since picked rows change as the model does. All the tests at one look,
with the test of added rows' features, share a chance of 4.5% of a false notice.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nextlabel.evaluation.audit import Sample
from nextlabel.evaluation.figures import ADDED, GUIDELINES, TIME, Shift
from nextlabel.evaluation.statistics.intervals import design_effect
from nextlabel.evaluation.statistics.shifts import shift_anywhere, shift_at
from nextlabel.project import Ledger
from nextlabel.project.history import last_labels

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
    return find_shifts(known, predicted[sample.known], turns, versions, starts)


def find_shifts(
    sample: Sample,
    predicted: np.ndarray,
    turns: np.ndarray,
    versions: np.ndarray,
    starts: np.ndarray,
) -> list[Shift]:
    """Each row has its answer's turn and guideline version, and the first row of its arrival."""
    order = np.argsort(turns)
    sample, predicted = sample[order], predicted[order]
    marks = {TIME: turns[order], GUIDELINES: versions[order], ADDED: starts[order]}
    cuts = {kind: _cuts(marks[kind]) for kind in (GUIDELINES, ADDED)}
    risk = RISK * min(len(sample) / FULL_RISK_AT, 1) ** 3 / (1 + sum(map(bool, cuts.values())))
    tests: dict[str, list[tuple[float, int, Any, np.ndarray]]] = {kind: [] for kind in marks}
    for key, values, part in _series(sample, predicted):
        # Rows are drawn alike all along, so what the model and the arrival explain is only noise.
        guessed = np.zeros(len(values), bool) if key is None else predicted == key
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
    sample: Sample, predicted: np.ndarray
) -> Iterator[tuple[int | None, np.ndarray, float]]:
    """What to watch, with its part of the risk: each class that is common enough, and accuracy."""
    keys, sizes = np.unique(sample.truth, return_counts=True)
    common = keys[np.minimum(sizes, len(sample) - sizes) >= FEWEST_OF_A_KIND].tolist()
    common = common[-1:] if len(keys) == 2 else common
    for key in common:
        yield key, (sample.truth == key).astype(float), (1 - ACCURACY_PART) / len(common)
    is_right = sample.truth == predicted
    if min(is_right.sum(), (~is_right).sum()) >= FEWEST_OF_A_KIND:
        yield None, is_right.astype(float), ACCURACY_PART


def _less_means(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    codes = np.unique(strata, return_inverse=True)[1]
    return values - (np.bincount(codes, values) / np.bincount(codes))[codes]
