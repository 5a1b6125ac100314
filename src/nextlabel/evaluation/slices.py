"""The shares or the mean in each slice of the rows, and how the slices differ."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, choices, quoted
from nextlabel.evaluation.audit import NoEstimate
from nextlabel.evaluation.markup import aligned, fragment, paragraph, table
from nextlabel.evaluation.shares import (
    Summary,
    intervals_of,
    spelt_number,
    summary_of,
    unknown_rows,
)
from nextlabel.evaluation.statistics.intervals import TAIL, Interval
from nextlabel.evaluation.statistics.prediction_powered import difference
from nextlabel.evaluation.survey import Survey
from nextlabel.notes import counted

MOST_SIDE_BY_SIDE, MOST_LISTED = 4, 12


@dataclass(frozen=True, repr=False)
class Slice(Summary):
    """It has no figures until it has enough answers."""

    name: str
    rows: int
    """How many of its rows the answers stand for."""
    answers: int
    answers_needed: int


@dataclass(frozen=True)
class Difference:
    """The first slice's figure less the second's."""

    first: str
    second: str
    of: Any
    """The class, or None for the mean."""
    difference: Interval

    @property
    def is_clear(self) -> bool:
        return self.difference.low > 0 or self.difference.high < 0


@dataclass(frozen=True, repr=False)
class Slices:
    """Of whatever each slice's rows come from, such as a version of a prompt.

    Each slice's intervals are at 95%. Those of the differences all hold at once, 95 times in 100.
    """

    by: str
    slices: list[Slice]
    differences: list[Difference]
    comparisons: int
    """How many the differences allow for. Of two classes that add up to 1, only one is counted."""
    caveats: list[str]
    frozen: bool = False
    """Whether the audit has ended."""
    unmeasured: int = 0
    """Added rows, which are not described."""

    def __getitem__(self, name: Any) -> Slice:
        found = {one.name: one for one in self.slices}
        if str(name) not in found:
            raise NextlabelError(f"There is no slice {quoted(name)}. {choices(name, found)}")
        return found[str(name)]

    def difference(self, first: Any, second: Any, of: Any = None) -> Interval:
        """The first slice's share of a class, or its mean, less the second's."""
        pair = self[first].name, self[second].name
        between = [one for one in self.differences if {one.first, one.second} == {*pair}]
        if not between:
            raise NoEstimate(f"{quoted(first)} and {quoted(second)} are not both measured yet.")
        for one in between:
            if one.of == of:
                value, low, high, n = vars(one.difference).values()
                return one.difference if one.first == pair[0] else Interval(-value, -high, -low, n)
        if between[0].of is None:
            raise NextlabelError("The slices have means, so name no class.")
        raise NextlabelError(f"Name a class. {choices(of, (one.of for one in between))}")

    def table(self) -> list[list[str]]:
        known = next((one for one in self.slices if not one.answers_needed), None)
        names = [str(name) for name in known.shares] or ["Mean"] if known else [""]
        is_long = len(names) > MOST_SIDE_BY_SIDE
        lines = [[self.by, "Rows", "Answers", *(["Class", "Share"] if is_long else names)]]
        for one in self.slices:
            head = [one.name, f"{one.rows:,}", f"{one.answers:,}"]
            if one.answers_needed:
                needs = f"needs {counted(one.answers_needed, 'more answer')}"
                lines.append([*head, needs, *[""] * (len(lines[0]) - len(head) - 1)])
            elif is_long:
                lines += ([*head, *pair] for pair in zip(names, one.cells(), strict=True))
            else:
                lines.append(head + one.cells())
        return lines

    def _compared(self) -> list[Difference]:
        return self.differences[:: len(self.differences) // (self.comparisons or 1) or 1]

    def table_of_differences(self) -> list[list[str]]:
        """Of many, only the clear ones."""
        listed = [
            one for one in self._compared() if one.is_clear or self.comparisons <= MOST_LISTED
        ]
        lines = [
            [
                f"{one.first} minus {one.second}",
                "mean" if one.of is None else str(one.of),
                spelt_number(one.difference, "+")
                if one.of is None
                else one.difference.spelt(lambda share: f"{100 * share:+.1f}", " points", True),
                "clear" if one.is_clear else "may be chance",
            ]
            for one in listed
        ]
        return [["Slices", "Of", "Difference", "Verdict"], *lines] * bool(lines)

    def sentences(self) -> tuple[str, str]:
        """What stands above each of the two tables."""
        about = f"By {quoted(self.by)}, with 95% intervals for more rows like these."
        if not self.comparisons:
            return about, "There is nothing to compare until two slices have enough answers."
        clear = sum(one.is_clear for one in self._compared())
        verb = "are" if clear > 1 else "is"
        verdict = f"{clear or 'None'} of the {self.comparisons:,} differences {verb} clear"
        together = "Their intervals are widened so that all hold at once, 95 times in 100."
        if self.comparisons == 1:
            verdict, together = f"The difference is {'not ' * (not clear)}clear", ""
        alike = "The slices may still differ." * (not clear)
        return about, " ".join(filter(None, [f"{verdict}.", alike, together]))

    def _parts(self) -> list[str | list[list[str]]]:
        about, verdict = self.sentences()
        ended = ["The audit has ended, so later answers are not counted."] * self.frozen
        added = [f"Added rows that these figures leave out: {self.unmeasured:,}."] * bool(
            self.unmeasured
        )
        parts: list[str | list[list[str]]] = [about, self.table(), verdict]
        return [
            one
            for one in (*parts, self.table_of_differences(), *self.caveats, *ended, *added)
            if one
        ]

    def to_json(self) -> dict[str, Any]:
        found = asdict(self)
        for one, stored in zip(self.differences, found["differences"], strict=True):
            stored["is_clear"] = one.is_clear
        return found

    def __repr__(self) -> str:
        return "\n".join(one if isinstance(one, str) else aligned(one) for one in self._parts())

    def _repr_html_(self) -> str:
        return fragment(
            *(paragraph(one) if isinstance(one, str) else table(one) for one in self._parts())
        )


def compare_slices(survey: Survey, by: str, names: Sequence[str], codes: np.ndarray) -> Slices:
    """`codes` gives each row's slice. The order of a slice's own rows is as random as the whole."""
    state, quantities = survey.state, survey.quantities
    runs = {name: survey.run(codes[: state.rows] == at) for at, name in enumerate(names)}
    short = {name: survey.shortfall(run) for name, run in runs.items()}
    if not all(short.values()):
        survey.check_spread()
    means = {
        name: survey.means(run, in_general=True) for name, run in runs.items() if not short[name]
    }
    usual, slices = {name: intervals_of(survey, some) for name, some in means.items()}, []
    for name, run in runs.items():
        found = Summary([], None)
        if name in means:
            found = summary_of(survey, means[name], usual[name])
        counts = len(run.population), survey.answers(run.rows), short[name]
        slices.append(Slice(found.classes, found.mean, name, *counts))
    subjects = quantities.classes or [None]
    comparisons = comb(len(means), 2) * (
        1 if quantities.add_up and len(subjects) == 2 else len(subjects)
    )
    tail = TAIL / max(comparisons, 1)  # Bonferroni's correction
    wide = {
        name: [
            replace(mean.interval(tail), value=one.value)
            for mean, one in zip(means[name], usual[name], strict=True)
        ]
        for name in means
    }
    differences = [
        Difference(first, second, of, difference(ours, theirs))
        for first, second in combinations(means, 2)
        for of, ours, theirs in zip(subjects, wide[first], wide[second], strict=True)
    ]
    sampled = np.concatenate([np.arange(0), *(runs[name].rows for name in means)])
    caveats = unknown_rows(survey, sampled)
    if imported := len(state.consensus.imported):
        caveats.append(f"The {counted(imported, 'row')} with an imported label are left out.")
    if state.released_rows:
        caveats.append(
            f"The first {state.released_rows:,} rows had an audit of their own, and are left out."
        )
    left_out = len(state.consensus.imported.union(range(state.released_rows)))
    unmeasured = state.rows - left_out - sum(one.rows for one in slices)
    return Slices(by, slices, differences, comparisons, caveats, unmeasured=max(unmeasured, 0))
