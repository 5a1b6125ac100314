"""How good a fit is, from the audit alone."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from nextlabel.evaluation.audit import (
    FEWEST_ANSWERS,
    FEWEST_FOR_A_SHARE,
    NoEstimate,
    Sample,
    are_many_skipped,
    described_rows,
    enough_answers,
    resolved_run,
    unlabelled_from,
)
from nextlabel.evaluation.figures import RELATED
from nextlabel.evaluation.hints import recorded_hints
from nextlabel.evaluation.markup import fragment, paragraph, table
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.notes import counted
from nextlabel.project import Fit, State
from nextlabel.tasks.classification import metrics
from nextlabel.tasks.classification.metrics import ClassSample, classes_at
from nextlabel.tasks.classification.prevalence import file_shares
from nextlabel.tasks.evaluator import JUDGE, MODEL, Systems, is_own


@dataclass(frozen=True)
class ClassFigures:
    key: int
    name: Any
    precision: Interval | None
    """None until the model gives this class to a sampled row."""
    recall: Interval | None
    """None until a sampled row has this class."""
    share: Interval
    taken_for: list[tuple[int, int]]
    """The classes that the model gives to this one's sampled rows, and how often."""


@dataclass(frozen=True)
class Difference:
    """The first system's accuracy less the second's, on the same rows."""

    first: str
    second: str
    accuracy: Interval


@dataclass(frozen=True, repr=False)
class Estimate:
    """Figures for one model. The intervals hold for one look, not for watching until they please."""

    accuracy: Interval
    labels: int
    """How many labels the model trained on."""
    rows: int
    """How many rows the figures describe."""
    frozen: bool = False
    """Whether the audit has ended, so that this is of the last model that had not seen it."""
    classes: list[ClassFigures] = field(default_factory=list)
    narrowed_by: str | None = None
    """Whose guesses narrowed the shares: the model's or the judge's."""
    groups: int | None = None
    """How many groups the sample is from, if rows are grouped."""
    systems: dict[str, Interval] = field(default_factory=dict)
    """The accuracy of the user's own systems, and of each hint and judge where it names a class."""
    hints: list[str] = field(default_factory=list)
    """Which of the systems are hints."""
    differences: list[Difference] = field(default_factory=list)
    calibration: list[tuple[float, Interval]] = field(default_factory=list)
    """The mean confidence and the accuracy, in bands of confidence."""
    skipped: int = 0
    """How many audit rows were skipped. They count as wrong, except in the upper limits."""
    unmeasured: int = 0
    """How many unlabelled rows were added later, and are not among those described."""
    related: dict[str, Any] | None = None
    """If many rows have relatives in the file, so that the model may do worse on new ones: the
    `column` that they share, or None for near-copies, and the `share` of such rows."""
    shares_of: int | None = None
    """How many rows the classes' shares are of."""
    imported_in_shares: int = 0
    """How many of those rows count by an imported label, which nothing has checked."""

    def _repr_html_(self) -> str:
        return fragment(paragraph(f"The model has {self._headline}."), table(class_table(self)))

    @property
    def _headline(self) -> str:
        return f"accuracy {self.accuracy.spelt()} on {counted(self.accuracy.n, 'row')}"

    def __repr__(self) -> str:
        return f"<Estimate: {self._headline}; also .precision, .recall and .shares>"

    @property
    def precision(self) -> dict[Any, Interval | None]:
        return {one.name: one.precision for one in self.classes}

    @property
    def recall(self) -> dict[Any, Interval | None]:
        return {one.name: one.recall for one in self.classes}

    @property
    def shares(self) -> dict[Any, Interval]:
        return {one.name: one.share for one in self.classes}

    def difference(self, first: str, second: str = MODEL) -> Interval:
        """The first system's accuracy less the second's."""
        for one in self.differences:
            if (one.first, one.second) == (first, second):
                return one.accuracy
            if (one.second, one.first) == (first, second):
                found = one.accuracy
                return Interval(-found.value, -found.high, -found.low, found.n)
        raise NoEstimate(f"{first!r} and {second!r} were not scored on the same rows.")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def scored_sample(state: State, fit: Fit | None) -> Sample:
    """The audit's answers, as far as the fit predicted them."""
    enough_answers(state)
    if fit is None:
        raise NoEstimate("Not yet: no model is trained. The next `ask` or `export` trains one.")
    sample = ClassSample.of(resolved_run(state, fit.predictions))
    if sample.known.sum() < FEWEST_ANSWERS:
        raise NoEstimate(
            "Not yet: the model must be trained again. The next `ask` or `export` does that."
        )
    return sample


def audit_estimate(state: State, fit: Fit | None, systems: Systems) -> Estimate:
    sample = scored_sample(state, fit)
    assert fit is not None
    predicted = classes_at(state, fit.predictions, sample.rows)
    shares = file_shares(state, sample, fit)
    rows = len(described_rows(state, sample.end))
    percent = np.array([fit.confidence.get(row, -1) for row in sample.rows.tolist()])
    hints = {
        f"{name} (hint)" if is_own(name) else name: said
        for name, said in recorded_hints(state, sample.rows).items()
        if name not in systems
    }
    accuracies, differences = _other_systems(state, sample, predicted, systems, hints)
    return replace(
        estimate_of(sample, predicted, state.classes.names, shares.intervals, fit.labels, rows),
        narrowed_by=shares.narrowed_by,
        unmeasured=unlabelled_from(state, sample.end),
        shares_of=shares.rows,
        imported_in_shares=shares.imported,
        related=state.findings.get(RELATED, {}).get("by"),
        groups=None if sample.groups is None else len(np.unique(sample.groups)),
        systems=accuracies,
        hints=[name for name in hints if name in accuracies],
        differences=differences,
        calibration=metrics.calibration(sample, predicted, percent),
    )


def estimate_of(
    sample: Sample,
    predicted: np.ndarray,
    names: Mapping[int, Any],
    shares: Sequence[Interval],
    labels: int,
    rows: int,
) -> Estimate:
    taken_for: dict[int, list[tuple[int, int]]] = {}
    for (key, given), count in sorted(metrics.confusion(sample, predicted).items()):
        taken_for.setdefault(key, []).append((given, count))
    classes = [
        ClassFigures(
            key,
            name,
            metrics.precision(sample, predicted, key),
            metrics.recall(sample, predicted, key),
            share,
            taken_for.get(key, []),
        )
        for (key, name), share in zip(names.items(), shares, strict=True)
    ]
    accuracy = metrics.accuracy(sample, predicted)
    assert accuracy is not None
    return Estimate(accuracy, labels, rows, classes=classes, skipped=int((~sample.known).sum()))


def _other_systems(
    state: State, sample: Sample, predicted: np.ndarray, systems: Systems, hints: Systems
) -> tuple[dict[str, Interval], list[Difference]]:
    """A system is wrong where it gives no class. A hint, such as a judge's, is scored where it does."""
    everywhere = np.ones(len(sample), bool)
    said = {
        name: (classes_at(state, keys, sample.rows), everywhere) for name, keys in systems.items()
    }
    judges = state.consensus.judges
    named = {JUDGE if len(judges) == 1 else f"{JUDGE}: {who}": keys for who, keys in judges.items()}
    for name, keys in {**hints, **named}.items():
        hinted = classes_at(state, keys, sample.rows)
        if (sample.known & (hinted >= 0)).sum() >= FEWEST_ANSWERS:
            said[name] = hinted, hinted >= 0
    accuracies = {
        name: found
        for name, (keys, where) in said.items()
        if (found := metrics.accuracy(sample[where], keys[where]))
    }
    differences = []
    for (first, (ours, here)), (second, (theirs, there)) in combinations(
        [*said.items(), (MODEL, (predicted, everywhere))], 2
    ):
        if (both := here & there).any() and not (first in hints and second in hints):
            lead = metrics.difference(sample[both], ours[both], theirs[both])
            differences.append(Difference(first, second, lead))
    return accuracies, differences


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
