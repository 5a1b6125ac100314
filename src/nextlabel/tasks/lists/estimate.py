"""How well predicted lists match people's, on a random sample."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from nextlabel.data.labels import hashable, objects
from nextlabel.evaluation.audit import (
    FEWEST_ANSWERS,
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
from nextlabel.evaluation.statistics.intervals import Interval, design_effect, proportion
from nextlabel.evaluation.statistics.matches import Scores, match_scores
from nextlabel.project import Fit, State
from nextlabel.tasks.lists.task import ListTask

HIT, EXTRA, MISSED = range(3)


class Matches:
    """Every item of some true and predicted values. A truth of None has no items."""

    def __init__(self, task: ListTask, truth: Sequence[Any], predicted: Sequence[Any]) -> None:
        items = []
        for row, (theirs, ours) in enumerate(zip(truth, predicted, strict=True)):
            true, given = ({hashable(one): one for one in some or ()} for some in (theirs, ours))
            for key, item in (true | given).items():
                outcome = MISSED if key not in given else HIT if key in true else EXTRA
                items.append((row, task.class_of(item), outcome))
        self._rows, self._keys, self._outcomes = np.array(items, np.int64).reshape(-1, 3).T
        self._size = len(truth)

    @property
    def keys(self) -> list[int]:
        return np.unique(self._keys).tolist()

    def by_row(self, key: int | None = None) -> np.ndarray:
        """`(3, rows)`: counts of hits, extra and missed items, of one class or of all."""
        cells = self._outcomes * self._size + self._rows
        cells = cells if key is None else cells[self._keys == key]
        return np.bincount(cells, minlength=3 * self._size).reshape(3, -1)


@dataclass(frozen=True)
class ClassScores(Scores):
    key: int
    name: Any
    share: Interval
    """Of the rows that have the class."""


@dataclass(frozen=True, repr=False)
class ListEstimate(Scores):
    """`precision`, `recall` and `f1` are over all items. The intervals hold for one look."""

    accuracy: Interval
    """The share of rows whose whole answer is right."""
    classes: list[ClassScores]
    labels: int
    """How many labels the model trained on."""
    rows: int
    """How many rows the figures describe."""
    skipped: int = 0
    groups: int | None = None
    judge: Scores | None = None
    """The judge's, on the audit rows that it answered."""
    hints: dict[str, Scores] = field(default_factory=dict)
    """Each hint's, on the audit rows where it says something."""
    frozen: bool = False
    unmeasured: int = 0
    related: dict[str, Any] | None = None

    def _repr_html_(self) -> str:
        return fragment(paragraph(f"The model has {self._headline}."), table(class_table(self)))

    @property
    def _headline(self) -> str:
        return f"F1 {self.f1.spelt() if self.f1 else 'unknown'}"

    def __repr__(self) -> str:
        return f"<Estimate: {self._headline}; also .precision, .recall, .accuracy and .by_class>"

    @property
    def by_class(self) -> dict[Any, ClassScores]:
        return {one.name: one for one in self.classes}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def estimate_of_lists(
    task: ListTask, sample: Sample, predicted: Sequence[Any], labels: int
) -> ListEstimate:
    matches, known, groups = (
        Matches(task, sample.truth.tolist(), predicted),
        sample.known,
        sample.groups,
    )

    def scores(counts: np.ndarray) -> dict[str, Any]:
        return vars(match_scores(counts[HIT], counts[EXTRA], counts[MISSED], known, groups))

    def share(is_so: np.ndarray) -> Interval:
        so, effect = int(is_so.sum()), design_effect(is_so, groups)
        return proportion(so, int(known.sum()) - so, int((~known).sum()), effect)

    def of_class(key: int, name: Any) -> ClassScores:
        counts = matches.by_row(key)
        has_it = counts[HIT] + counts[MISSED] > 0
        return ClassScores(**scores(counts), key=key, name=name, share=share(has_it))

    counts = matches.by_row()
    return ListEstimate(
        **scores(counts),
        accuracy=share(known & (counts[EXTRA] + counts[MISSED] == 0)),
        classes=[of_class(*one) for one in task.classes.names.items()],
        labels=labels,
        rows=len(sample),
        skipped=int((~known).sum()),
        groups=None if groups is None else len(np.unique(groups)),
    )


def audit_estimate(task: ListTask, state: State, fit: Fit | None) -> ListEstimate:
    enough_answers(state)
    if fit is None:
        raise NoEstimate("Not yet: no model is trained. The next `ask` or `export` trains one.")
    sample = resolved_run(state, fit.predictions)
    if sample.known.sum() < FEWEST_ANSWERS:
        raise NoEstimate(
            "Not yet: the model must be trained again. The next `ask` or `export` does that."
        )
    return replace(
        estimate_of_lists(task, sample, said_of(task, fit.predictions, sample), fit.labels),
        rows=len(described_rows(state, sample.end)),
        judge=_scores_of(task, state.consensus.judgements(), sample),
        hints={
            name: scores
            for name, said in recorded_hints(state, sample.rows).items()
            if (scores := _scores_of(task, said, sample))
        },
        unmeasured=unlabelled_from(state, sample.end),
        related=state.findings.get(RELATED, {}).get("by"),
    )


def said_of(task: ListTask, said: dict[int, Any], sample: Sample) -> list[Any]:
    """Some values for a sample's rows, under today's classes."""
    values = map(said.get, sample.rows.tolist())
    return [None if value is None else task.current(value) for value in values]


def _scores_of(task: ListTask, judged: dict[int, Any], sample: Sample) -> Scores | None:
    said = objects(said_of(task, judged, sample))
    both = sample[is_judged := np.array([value is not None for value in said])]
    if both.known.sum() < FEWEST_ANSWERS:
        return None
    counts = Matches(task, both.truth.tolist(), said[is_judged].tolist()).by_row()
    return match_scores(counts[HIT], counts[EXTRA], counts[MISSED], both.known, both.groups)


def class_table(estimate: ListEstimate) -> list[list[str]]:
    only_ends = are_many_skipped(estimate.skipped, estimate.accuracy.n)

    def cell(found: Interval | None) -> str:
        if found is None:
            return "not yet"
        ends = f"{found.low:.0%} to {found.high:.0%}"
        return f"{ends if only_ends else f'{found.value:.0%} ({ends})'}, n={found.n:,}"

    return [["Class", "Share", "Precision", "Recall", "F1"]] + [
        [str(one.name), *map(cell, (one.share, one.precision, one.recall, one.f1))]
        for one in estimate.classes
    ]
