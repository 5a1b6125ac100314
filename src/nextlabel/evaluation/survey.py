"""The audit's answers as a random sample of the file, or of a slice of it, beside what is guessed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from nextlabel.errors import quoted
from nextlabel.evaluation.audit import FEWEST_ANSWERS, NoEstimate, described_rows
from nextlabel.evaluation.quantities import Quantities
from nextlabel.evaluation.statistics.prediction_powered import (
    REACH,
    Answers,
    Guesses,
    Mean,
    group_size,
)
from nextlabel.features.corpus import Corpus
from nextlabel.features.hints import Hint, as_grades
from nextlabel.project import State

FEWEST_UNBOUNDED = 20
BANDS, FEW_CLASSES = 10, 12
LOPSIDED = 4
"""In standard errors."""


@dataclass(frozen=True, eq=False)
class Guesser:
    """A hint, a judge, or the imported labels."""

    name: str
    hint: Hint
    is_judge: bool = False
    """A judge reads the reserve in the audit's own order, and may have stopped anywhere."""
    has_grades: bool = False
    """Whether its values are lines of features, and not answers."""


class Run(NamedTuple):
    """The first rows of a random order."""

    rows: np.ndarray
    order: np.ndarray
    population: np.ndarray
    """The rows that they stand for."""


class Unknown(NamedTuple):
    """How many of some sampled rows have no one answer, for each reason."""

    skipped: int
    blank: int
    disputed: int


def guessers_of(state: State, corpus: Corpus | None) -> list[Guesser]:
    found = [] if corpus is None else list(_columns(state, corpus))
    if state.settings.only_estimates:
        imported = {
            row: value
            for row, votes in state.consensus.votes.items()
            for (source, _), value in votes.items()
            if source == "import"
        }
        found += [Guesser("the imported labels", _hint(imported, state))] * bool(imported)
    judges = {who: said for who, said in state.consensus.judges.items() if said}
    for who, said in judges.items():
        name = "the judge" if len(judges) == 1 else f"the judge {who}"
        found.append(Guesser(name, _hint(said, state), is_judge=True))
    return found


def _columns(state: State, corpus: Corpus) -> Iterator[Guesser]:
    for name, hint in state.task.hints_of(corpus).items():
        grades = as_grades(corpus.hints[name], hint) if state.settings.only_estimates else None
        yield Guesser(f"the hint {quoted(name)}", grades or hint, has_grades=bool(grades))


def _hint(said: dict[int, Any], state: State) -> Hint:
    return Hint.of({row: value for row, value in said.items() if row < state.rows}, state.rows)


def were_edited_where_answered(state: State) -> bool:
    """Hints that were corrected in the audit's rows would look better than they are elsewhere."""
    expected, found = state.settings.changed_audits
    return found > expected + 2 * sqrt(expected) + 1


class Survey:
    def __init__(self, state: State, quantities: Quantities, corpus: Corpus | None) -> None:
        """The `corpus` is needed only for its hints."""
        self.state, self.quantities = state, quantities
        self.guessers = guessers_of(state, None if were_edited_where_answered(state) else corpus)
        self.fewest = FEWEST_ANSWERS if quantities.limits else FEWEST_UNBOUNDED
        self.is_answered = np.zeros(state.rows, bool)
        """Whether a person's label or skip would count, whenever it came."""
        votes = (row for row in state.consensus.votes if row < state.rows)
        self.is_answered[list(filter(state.audit.is_answered, votes))] = True
        self._has_had_a_turn = np.isin(np.arange(state.rows), list(state.audit.rows))

    def run(self, is_within: np.ndarray | None = None) -> Run:
        """The start of the order that tells most, if each row in it without an answer could be anything.

        Added rows are left out for as long as their own lack of answers would tell less.
        """
        state, best, least = self.state, None, np.inf
        for end in dict.fromkeys(arrival.total_rows for arrival in state.arrivals):
            order, population = state.reserve[state.reserve < end], described_rows(state, end)
            if is_within is not None:
                order, population = order[is_within[order]], population[is_within[population]]
            counts = self.is_answered[order]
            counts &= self._has_had_a_turn[order] | counts.all()
            sizes = np.flatnonzero(counts) + 1
            widths = 1 / np.sqrt(sizes) + 1 - np.arange(1, len(sizes) + 1) / sizes
            if (width := widths.min(initial=np.inf)) <= least:
                size = sizes[widths.argmin()] if len(sizes) else 0
                best, least = Run(order[:size], order, population), width
        assert best is not None
        return best

    def truths(self, rows: np.ndarray) -> list[Any]:
        truth = self.state.audit.truth
        return [truth(row) if self.is_answered[row] else None for row in rows.tolist()]

    def shortfall(self, run: Run) -> int:
        """How many more answers a figure takes."""
        known = self.answers(run.rows)
        is_whole = known and len(run.rows) == len(run.population)
        return 0 if is_whole else max(self.fewest - known, 0)

    def check_spread(self) -> None:
        """Refuse answers that say nothing of what other rows could be."""
        if self.quantities.classes == []:
            raise NoEstimate("Not yet: there are no classes.")
        if self.limits[0] == self.limits[1]:
            raise NoEstimate(
                "Not yet: every answer is the same, so without a scale there is no interval."
            )

    def is_disputed(self, row: int) -> bool:
        """Whether people differ, and no answer has most of them."""
        consensus, same = self.state.consensus, self.state.task.same
        if row not in consensus.conflicts or self.state.audit.truth(row) is None:
            return False
        votes = [value for _, value in consensus.peoples_votes(row)]
        return 2 * sum(same(value, consensus.labels[row]) for value in votes) <= len(votes)

    def answers(self, rows: np.ndarray) -> int:
        """How many of the rows have a label that counts."""
        return sum(truth is not None for truth in self.truths(rows))

    def unknown(self, rows: np.ndarray) -> Unknown:
        blank = int((~self.is_answered[rows]).sum())
        skipped = len(rows) - self.answers(rows) - blank
        return Unknown(skipped, blank, sum(map(self.is_disputed, rows.tolist())))

    def amounts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's quantities, and the least and the most that they could be."""
        values = self.quantities.amounts(self.truths(rows))
        least, most = (np.where(np.isnan(values), limit, values) for limit in self.limits)
        for at in np.flatnonzero(np.isin(rows, list(self.state.consensus.conflicts))).tolist():
            if self.is_disputed(row := rows.item(at)):
                votes = [value for _, value in self.state.consensus.peoples_votes(row)]
                said = self.quantities.amounts(votes)
                least[at], most[at] = said.min(axis=0), said.max(axis=0)
        return values, least, most

    @cached_property
    def limits(self) -> tuple[float, float]:
        if self.quantities.limits:
            return self.quantities.limits
        seen = self.quantities.amounts(self.truths(np.flatnonzero(self.is_answered)))
        mean = float(np.nanmean(seen))
        low, high = (mean + REACH * (float(end(seen)) - mean) for end in (np.nanmin, np.nanmax))
        return low, high

    def means(self, run: Run, *, in_general: bool = False) -> list[Mean]:
        """Of the run's population, or else `in_general`: of whatever its rows come from.

        Rows of one group are alike, which matters only to the latter: within the file, an estimate's
        rows are drawn one by one.
        """
        groups = self.state.groups if in_general and len(self.state.groups) else None
        total = np.inf if in_general else len(run.population)
        drawn, tables = None if groups is None else groups[run.rows], self._tables(run, groups)
        return [
            Mean.of(
                Answers(values, least, most, self.limits, drawn, bool(self.quantities.limits)),
                total,
                (guesses for table in tables for guesses in table.guesses_at(at)),
            )
            for at, (values, least, most) in enumerate(
                zip(*(part.T for part in self.amounts(run.rows)), strict=True)
            )
        ]

    def _tables(self, run: Run, groups: np.ndarray | None) -> list["_Table"]:
        """One of the columns, which every row has, and one with the judges, on the rows they read."""
        columns = [one for one in self.guessers if not one.is_judge]
        options = [(columns, run.population)]
        if judges := [one for one in self.guessers if one.is_judge]:
            was_read = np.any([one.hint.codes >= 0 for one in judges], axis=0)
            head = run.order[: np.flatnonzero(was_read[run.order]).max(initial=-1) + 1]
            rows = run.population if was_read[run.population].all() else head
            options.append(([*columns, *judges], rows))
        return [
            _Table(
                self, fair, rows, run.rows, group_size(groups if groups is None else groups[rows])
            )
            for guessers, rows in options
            if len(rows) > len(run.rows)
            if (fair := [one for one in guessers if _is_fair(one, rows, run.rows)])
        ]


def _is_fair(guesser: Guesser, rows: np.ndarray, sampled: np.ndarray) -> bool:
    """Guesses that came mainly for the answered rows may well have been copied from the answers."""
    share, in_sample = (float((guesser.hint.codes[some] >= 0).mean()) for some in (rows, sampled))
    return share > 0 and in_sample - share <= LOPSIDED * sqrt(share * (1 - share) / len(sampled))


class _Table:
    """The distinct combinations of some guessers' words and confidences, and how common each is."""

    def __init__(
        self,
        survey: Survey,
        guessers: Sequence[Guesser],
        rows: np.ndarray,
        sampled: np.ndarray,
        effect: float,
    ) -> None:
        codes = [one.hint.codes[rows] for one in guessers]
        bands = [_bands(one.hint.confidence[rows]) for one in guessers]
        firsts, lines = _distinct([*codes, *bands])
        order = rows.argsort()
        at = order[rows.searchsorted(sampled, sorter=order)]
        names = [one.name for one in guessers]
        self._bare = Guesses(np.zeros(0), np.bincount(lines), lines[at], effect, names)
        self._parts, self._quantities = [], len(survey.quantities.classes or [None])
        for guesser, code, band in zip(guessers, codes, bands, strict=True):
            values = guesser.hint.values
            if guesser.has_grades:
                amounts = np.array([*values, np.full_like(values[0], np.nan)])
            else:
                amounts = survey.quantities.amounts([*values, None]).clip(*survey.limits)
                if survey.quantities.classes is None:
                    amounts = _standardised(amounts, code)
            sureness = np.where(band[firsts] < 0, 0, 2 * (band[firsts] + 0.5) / BANDS - 1)
            self._parts.append((amounts, code[firsts], sureness[:, None], guesser.has_grades))

    def guesses_at(self, quantity: int) -> Iterator[Guesses]:
        """By what is guessed of it alone, and by the other classes too, which it may be taken for."""
        every = self._quantities
        for columns in [[quantity], *[list(range(every))] * (2 < every <= FEW_CLASSES)]:
            features = []
            for amounts, codes, sureness, has_grades in self._parts:
                said = (amounts if has_grades else amounts[:, columns])[codes]
                is_blank, said = np.isnan(said[:, :1]), np.nan_to_num(said)
                features += [said, is_blank]
                if sureness.any():
                    features += [said * sureness, (1 - is_blank - said[:, :1]) * sureness]
            yield replace(self._bare, features=np.hstack(features))


def _bands(confidence: np.ndarray) -> np.ndarray:
    """By rank, so that its scale does not matter. A blank is -1."""
    known = np.sort(confidence[~np.isnan(confidence)])
    if not len(known) or known[0] == known[-1]:
        return np.full(len(confidence), -1)
    ranks = (known.searchsorted(confidence) + known.searchsorted(confidence, "right")) / 2
    return np.where(np.isnan(confidence), -1, BANDS * ranks / len(known)).astype(int)


def _distinct(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct line, and each row's line. Cells are -1 or more."""
    firsts = lines = np.zeros(1, np.int64)
    for cells in columns:
        keys = lines * (int(cells.max()) + 2) + cells + 1
        _, firsts, lines = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, lines


def _standardised(numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """To the spread of a fair coin."""
    said = numbers[codes][~np.isnan(numbers[codes])]
    return (numbers - said.mean()) / (2 * said.std() or 1) if len(said) else numbers
