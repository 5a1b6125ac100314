"""Each class's share of the rows: the audit's count, narrowed by guesses on many more rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import sqrt
from typing import NamedTuple

import numpy as np

from nextlabel.evaluation.audit import Sample, described_rows
from nextlabel.evaluation.statistics.intervals import (
    Interval,
    design_effect,
    mid_p,
    proportion,
    stratified_share,
)
from nextlabel.evaluation.statistics.shifts import shift_at
from nextlabel.project import Fit, State
from nextlabel.tasks.classification.metrics import NO_CLASS, ClassSample, classes_at

CENSUS = "census"
Said = Mapping[int, int | None]


@dataclass(frozen=True, eq=False)
class Guesses:
    """One guesser's classes for the sample, and for a larger random sample of the same rows."""

    by: str
    sampled: np.ndarray
    counts: Mapping[int, int]
    rows: int
    """How many rows the larger sample was drawn from."""
    larger: Sample | None = None
    """The larger sample, with guesses for its truth, where its rows come in groups."""

    def share(self, key: int) -> Interval:
        size, effect = sum(self.counts.values()), 1.0
        if self.larger is not None:
            effect = design_effect(self.larger.truth == key, self.larger.groups)
        found = mid_p(self.counts.get(key, 0), size, effect)
        left = sqrt(1 - size / self.rows)  # nothing is in doubt once every row is counted
        low, high = (found.value + left * (end - found.value) for end in (found.low, found.high))
        return Interval(found.value, low, high, size)


def sample_shares(sample: Sample, keys: Sequence[int], guesses: Guesses | None) -> list[Interval]:
    """The shares among the rows that the sample stands for. Their values add up to 1."""
    unknown, found = ~sample.known, []
    for key in keys:
        is_member = sample.truth == key
        if guesses is None:
            members, effect = int(is_member.sum()), design_effect(is_member, sample.groups)
            skipped = int(unknown.sum())
            found.append(proportion(members, len(sample) - members - skipped, skipped, effect))
        else:
            guessed = guesses.sampled == key, guesses.share(key)
            found.append(stratified_share(is_member, unknown, *guessed, sample.groups))
    total = sum(share.value for share in found) or 1.0
    total = 1.0 if guesses is None and not unknown.any() else total
    return [_valued(share, share.value / total) for share in found]


def _valued(share: Interval, value: float) -> Interval:
    return Interval(value, min(share.low, value), max(share.high, value), share.n)


class Shares(NamedTuple):
    intervals: list[Interval]
    narrowed_by: str | None = None
    rows: int | None = None
    """How many rows they are shares of."""
    imported: int = 0
    """How many of those count by their imported labels."""


def file_shares(state: State, sample: Sample, fit: Fit | None) -> Shares:
    """With known labels counted in, but for any that could not have named every class."""
    keys, described = list(state.classes.names), described_rows(state, sample.end)
    guessers = [
        *_model(state, sample, fit, len(described)),
        *_judges(state, sample, fit, described),
    ]
    shares, by = min(
        [(sample_shares(sample, keys, guesses), guesses.by) for guesses in guessers],
        key=lambda option: sum(share.high - share.low for share in option[0]),
        default=(sample_shares(sample, keys, None), None),
    )
    early, start = state.consensus.before_newest_class(), state.released_rows
    in_range = {
        row: key
        for row, key in state.labels.items()
        if start <= row < sample.end and row not in early
    }
    imported = Counter(key for row, key in in_range.items() if row in state.consensus.imported)
    certain = Counter(
        key
        for row, key in in_range.items()
        if row in state.consensus.imported or state.consensus.peoples_label(row) is not None
    )
    if len(state.groups) and state.released_rows:
        certain = imported  # the others may be of groups that the sample does not stand for
    size = len(described) + imported.total()
    unlabelled, floors = 1 - certain.total() / size, np.array([certain[key] for key in keys]) / size
    known = np.array([imported[key] for key in keys])[:, None]
    figures = (known + len(described) * np.array([(s.value, s.low, s.high) for s in shares])) / size
    # No class has fewer rows than its labels, and only the unlabelled rows are left to share out.
    extra = (figures - floors[:, None]).clip(0, unlabelled)
    extra[:, 0] *= unlabelled / (extra[:, 0].sum() or 1)
    whole = (floors[:, None] + extra).clip(0, 1).tolist()
    found = [_valued(Interval(0, low, high, len(sample)), value) for value, low, high in whole]
    unchecked = sum(
        state.consensus.sources[row] == "import"
        for row in in_range
        if row in state.consensus.imported
    )
    return Shares(found, by, size, unchecked)


def census_scope(state: State, sample: Sample, rows: int) -> list[int]:
    return [state.released_rows, sample.end, rows, len(state.arrivals)]


def census_holds(state: State, sample: Sample, rows: int) -> bool:
    """Whether the last count of the model's classes is of these rows, and guessed the sample's."""
    census = state.findings.get(CENSUS)
    if not census or census["of"] != census_scope(state, sample, rows):
        return False
    return set(sample.rows.tolist()) <= set(census["rows"])


def _model(state: State, sample: Sample, fit: Fit | None, rows: int) -> Iterator[Guesses]:
    if census_holds(state, sample, rows):
        census = state.findings[CENSUS]
        counts: Counter[int] = Counter()
        for key, count in zip(census["keys"], census["counts"], strict=True):
            counts[NO_CLASS if (now := state.classes.current(key)) is None else now] += count
        guessed = dict(zip(census["rows"], census["classes"], strict=True))
        yield Guesses("model", classes_at(state, guessed, sample.rows), counts, rows)
    elif fit is not None:
        order = state.reserve
        order = order[order < sample.end]
        if (predicted := _leading(order, fit.predictions)) > len(sample):
            yield _from_head(state, "model", order[:predicted], fit.predictions, len(sample), rows)


def _leading(order: np.ndarray, guessed: Said) -> int:
    """How many of the first rows all have a guess."""
    return sum(1 for _ in takewhile(guessed.__contains__, map(int, order)))


def _from_head(
    state: State, by: str, head: np.ndarray, guessed: Said, sampled: int, rows: int
) -> Guesses:
    """From the first reserved rows, of which the sample is the start."""
    keys = classes_at(state, guessed, head)
    larger = ClassSample(head, keys, state.groups[head]) if len(state.groups) else None
    return Guesses(by, keys[:sampled], Counter(keys.tolist()), rows, larger)


def _judges(
    state: State, sample: Sample, fit: Fit | None, described: np.ndarray
) -> Iterator[Guesses]:
    """A judge's guesses count only where it read audited rows no more often than others."""
    order, rows = state.reserve, len(described)
    order = order[order < sample.end]
    for said in state.consensus.judges.values():
        if np.isin(described, list(said)).all():
            counts = Counter(classes_at(state, said, described).tolist())
            yield Guesses("judge", classes_at(state, said, sample.rows), counts, rows)
        elif (read := _leading(order, said)) > len(sample):
            yield _from_head(state, "judge", order[:read], said, len(sample), rows)
        elif fit and _read_alike(said, head := order[: _leading(order, fit.predictions)], sample):
            yield _from_head(state, "judge", head, {**fit.predictions, **said}, len(sample), rows)


def _read_alike(said: Said, rows: np.ndarray, sample: Sample) -> bool:
    is_read = np.isin(rows, list(said))
    if len(rows) <= len(sample) or not is_read.any():
        return False
    return shift_at(is_read.astype(float), np.isin(rows, sample.rows)) > 0.05
