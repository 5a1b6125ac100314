"""The audit's answers as a random sample."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np

from nextlabel.errors import NextlabelError
from nextlabel.evaluation.reserve import audit_gaps, reserve
from nextlabel.notes import counted
from nextlabel.project.state import State
from nextlabel.tasks.kinds import NUMBER

FEWEST_ANSWERS = 10
FEWEST_GROUPS = 8
FEW_SKIPPED = 0.05
UNKNOWN, NO_CLASS = -1, -2
"""The truth of a skipped row, and a prediction that is none of the classes."""


class NoEstimate(NextlabelError):
    """There is no random sample to estimate from, or not yet."""

    def __init__(self, reason: str, needed: int | None = None) -> None:
        super().__init__(reason)
        self.needed = needed
        """How many more audit answers it takes, where that is all that it takes."""


@dataclass(frozen=True, eq=False)
class Sample:
    rows: np.ndarray
    truth: np.ndarray
    """Each row's class key, or UNKNOWN. A number is only marked as known."""
    groups: np.ndarray | None = None
    end: int = 0
    """The rows from here on were added later, and are not sampled yet."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, where: np.ndarray) -> "Sample":
        groups = None if self.groups is None else self.groups[where]
        return Sample(self.rows[where], self.truth[where], groups, self.end)

    @property
    def known(self) -> np.ndarray:
        return self.truth != UNKNOWN


def are_many_skipped(skipped: int, size: int) -> bool:
    """Whether any one figure would mislead, as people skip the hard rows. Then a range is given."""
    return skipped > FEW_SKIPPED * size


def resolved_run(state: State, predicted: Container[int] | None = None) -> Sample:
    """The longest run of keys that people have answered.

    Added rows join once their own audit has caught up, which is when they make the run no shorter.
    The run also ends at the first row that is not `predicted`.
    """
    order, rows = reserve(state), state.rows
    answered = [row for row in state.audited if state.is_heard(row) and row < rows]
    answered = [row for row in answered if predicted is None or row in predicted]
    is_waiting = np.ones(state.rows, bool)
    is_waiting[answered] = False
    waiting = is_waiting[order]
    best, best_end = order[:0], state.rows
    for end in dict.fromkeys(arrival.total_rows for arrival in state.arrivals):
        within = order < end
        run = order[within][: int(np.append(waiting[within], True).argmax())]
        if len(run) >= len(best):
            best, best_end = run, end
    return sample_of(state, best, best_end)


def sample_of(state: State, rows: np.ndarray, end: int) -> Sample:
    said = map(state.truth, rows.tolist())
    truth = [UNKNOWN if key is None else 0 if state.kind == NUMBER else key for key in said]
    groups = state.groups[rows] if len(state.groups) else None
    return Sample(rows, np.array(truth, np.int64), groups, end)


def classes_at(state: State, predictions: Mapping[int, int | None], rows: np.ndarray) -> np.ndarray:
    """Some rows' predictions under today's class keys."""
    keys = [predictions.get(row) for row in rows.tolist()]
    current = {key: None if key is None else state.classes.current(key) for key in set(keys)}
    today = {key: NO_CLASS if now is None else now for key, now in current.items()}
    return np.array([today[key] for key in keys], np.int64)


def described_rows(state: State, end: int) -> np.ndarray:
    """The rows that a sample stands for: those that could have been reserved."""
    firsts = state.groups[:end] if len(state.groups) else np.arange(end)
    is_described = firsts >= state.released_rows
    is_described[[row for row in state.imported if row < end]] = False
    return np.flatnonzero(is_described)


def unlabelled_from(state: State, start: int) -> int:
    """How many rows from `start` on have no label from a person or a file."""
    if start == state.rows:
        return 0
    return (
        state.rows
        - start
        - sum(start <= row < state.rows for row in state.labels.keys() - state.judged)
    )


def enough_answers(state: State, fewest: int = FEWEST_ANSWERS) -> Sample:
    """The resolved run, or else the reason why it gives no figures."""
    if state.sought is not None:
        raise NoEstimate("A screening project has no audit, which would hide what it looks for.")
    if not state.settings["audit"]:
        raise NoEstimate(
            "No rows are reserved for an audit, and labels that a model chose are no fair sample. "
            "Start with audit=0.15, or pass test=(X, y)."
        )
    if state.released_rows == state.rows > 0:
        if audit_gaps(state) or not state.audited.isdisjoint(state.pending()):
            raise NoEstimate("Not yet: a class was added, so the audit's rows are asked again.")
        raise NoEstimate("The audit is over, and had too few answers for an estimate.")
    if len(order := reserve(state)) < fewest:
        raise NoEstimate(
            f"There are too few unlabelled rows for an audit, which needs {fewest} set aside."
        )
    sample = resolved_run(state)
    short = fewest - int(sample.known.sum())
    if len(state.groups):
        firsts = np.sort(np.unique(state.groups[order], return_index=True)[1])
        if len(firsts) < FEWEST_GROUPS:
            raise NoEstimate(f"There are too few groups for an audit: {len(firsts)} are reserved.")
        if len(np.unique(state.groups[sample.rows])) < FEWEST_GROUPS:
            short = max(short, int(firsts[FEWEST_GROUPS - 1]) + 1 - len(sample), 1)
    if short > 0:
        advice = "Keep labelling."
        if any(state.has_a_person(row) and not state.is_heard(row) for row in state.audited):
            advice = "Those from before a class was added are asked again, ahead of other rows."
        elif not state.audited.isdisjoint(state.pending()):
            advice = "Some of the pending rows count towards it."
        elif state.judged:
            advice = "They must come from people: a judge's do not count."
        raise NoEstimate(
            f"Not yet: the audit needs {counted(short, 'more answer')}. {advice}", short
        )
    return sample
