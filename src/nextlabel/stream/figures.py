"""What the answers say of all the traffic: accuracy, class shares and drift."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from itertools import accumulate
from math import hypot
from operator import sub
from typing import Any, NamedTuple

from nextlabel.errors import quoted
from nextlabel.evaluation.audit import are_many_skipped
from nextlabel.evaluation.statistics.intervals import TAIL, Interval
from nextlabel.evaluation.statistics.weighted import Mass, weighted_share
from nextlabel.notes import counted
from nextlabel.stream.pace import Mark

WINDOW = 300
MOST_CLASS_LINES = 20
FALL_TAIL, OTHER_TAIL = 0.008, 0.001
"""The chance of a false notice at one look: of a fall in accuracy, which matters most to catch,
and of each other kind of change."""
RIGHT, WRONG, UNGUESSED, UNANSWERED = "right", "wrong", "unguessed", "unanswered"
NOTHING = Mass()
Totals = dict[str, Mass]
"""The asks with each outcome, and with each class, whose key is given as text."""


@dataclass(slots=True)
class Asked:
    mark: Mark
    chance: float
    guess: int | None
    label: int | None = None
    settled: bool = False
    """Whether it is answered, skipped or given up."""

    def add_to(self, totals: Totals) -> None:
        weight = 1 / self.chance
        if self.label is None:
            keys = [UNANSWERED]
        else:
            judged = RIGHT if self.guess == self.label else WRONG
            keys = [str(self.label), UNGUESSED if self.guess is None else judged]
        for key in keys:
            n, weights, squares = totals.get(key, NOTHING)
            totals[key] = Mass(n + 1, weights + weight, squares + weight * weight)


@dataclass(frozen=True)
class Figures:
    """Estimates for a stretch of the stream, with 95% intervals that hold for one look."""

    accuracy: Interval | None
    """Of the model's guesses as they were offered. None without an answer on a guessed row."""
    shares: dict[Any, Interval]
    rows: int
    """How many rows the figures describe."""
    uncovered: int
    """Rows that came after the cap was hit. They had no chance, and are not described."""
    answers: int
    unanswered: int
    """Asks among those rows that have no label. They widen the intervals."""

    def spelt(self, found: Interval | None) -> str:
        if found and are_many_skipped(self.unanswered, self.answers + self.unanswered):
            return f"between {found.low:.1%} and {found.high:.1%}"
        return found.spelt(brief=True) if found else "unknown"

    def to_json(self) -> dict[str, Any]:
        shares = [{"class": name, **asdict(share)} for name, share in self.shares.items()]
        return asdict(self) | {"shares": shares}


@dataclass(frozen=True, repr=False)
class StreamEstimate(Figures):
    recent: Figures
    drift: list[str]
    """A sentence for each figure that differs between the recent rows and the earlier."""
    seen: int
    asked: int
    unreviewed: int
    """Rows after the last answered ask. They are described once answers reach them."""

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"recent": self.recent.to_json()}

    def lines(self) -> list[str]:
        lines = [
            f"Stream: {counted(self.seen, 'row')}, {self.asked:,} asked about, "
            f"{self.answers:,} answered."
        ]
        if self.answers:
            lines.append(
                f"Estimates (95% interval) for {counted(self.rows, 'row')}; "
                f"then for the latest {self.recent.rows:,}:"
            )
        if self.accuracy:
            lines.append(
                f"  Accuracy: {self.spelt(self.accuracy)}; {self.recent.spelt(self.recent.accuracy)}"
            )
        commonest = sorted(self.shares, key=lambda name: -self.shares[name].value)
        lines += [
            f"  Share of {quoted(name)}: {self.spelt(self.shares[name])}; "
            f"{self.recent.spelt(self.recent.shares.get(name))}"
            for name in commonest[:MOST_CLASS_LINES]
        ]
        gaps = {
            "Not covered, because the budget was spent": (self.uncovered, "row"),
            "Not covered until their chosen rows are answered": (self.unreviewed, "row"),
            "Without a label, which widens the intervals": (self.unanswered, "ask"),
        }
        lines += [f"{why}: {counted(*amount)}." for why, amount in gaps.items() if amount[0]]
        return lines + [f"Drift: {notice}" for notice in self.drift]

    def __repr__(self) -> str:
        return "\n".join(self.lines())


class WeightedCounts(NamedTuple):
    """The asks behind one figure of one stretch."""

    hits: Mass
    misses: Mass
    unknown: Mass
    unseen: float

    @property
    def value(self) -> float:
        return self.hits.weight / (self.hits.weight + self.misses.weight)

    def interval(self, tail: float = TAIL) -> Interval:
        return weighted_share(*self, tail)

    def exceeds(self, other: "WeightedCounts", tail: float) -> bool:
        """Whether the interval of the difference is above 0, by Newcombe's (1998) square-and-add
        rule. Every ask without a label is taken to narrow the difference."""
        upper = self._replace(misses=self.misses.plus(self.unknown), unknown=NOTHING).interval(tail)
        lower = other._replace(hits=other.hits.plus(other.unknown), unknown=NOTHING).interval(tail)
        return upper.value - lower.value > hypot(upper.value - upper.low, lower.high - lower.value)


@dataclass(frozen=True)
class Segment:
    totals: Totals
    start: Mark
    end: Mark

    @classmethod
    def of(cls, asks: Iterable[Asked], before: Totals, start: Mark, end: Mark) -> "Segment":
        totals = dict(before)
        for ask in asks:
            ask.add_to(totals)
        return cls(totals, start, end)

    def mass(self, *keys: str) -> Mass:
        return reduce(Mass.plus, (self.totals.get(key, NOTHING) for key in keys))

    def _outcomes(self, hits: Mass, misses: Mass, unknown: Mass) -> WeightedCounts:
        rows, uncovered, weights, squares = map(sub, self.end, self.start)
        # What one undrawn row could stand for: about the heaviest rows' weight, but no more than
        # their number, and never less than the mean weight.
        heaviest, their_number = squares / weights, weights**2 / squares
        unseen = max(min(heaviest, their_number), weights / (rows - uncovered))
        return WeightedCounts(hits, misses, unknown, unseen)

    def accuracy(self) -> WeightedCounts | None:
        if not self.mass(RIGHT, WRONG).n:
            return None
        return self._outcomes(self.mass(RIGHT), self.mass(WRONG), self.mass(UNGUESSED, UNANSWERED))

    def shares(self, names: Mapping[int, Any]) -> dict[Any, WeightedCounts]:
        masses = [self.mass(str(key)) for key in names]
        if not any(mass.n for mass in masses):
            return {}
        # Sums from both ends, as subtracting a large class from the whole would lose the small.
        before = list(accumulate(masses, Mass.plus, initial=NOTHING))
        after = list(accumulate(masses[::-1], Mass.plus, initial=NOTHING))[::-1]
        return {
            name: self._outcomes(mass, before[at].plus(after[at + 1]), self.mass(UNANSWERED))
            for at, (name, mass) in enumerate(zip(names.values(), masses, strict=True))
        }

    def figures(self, names: Mapping[int, Any]) -> Figures:
        uncovered = self.end.uncovered - self.start.uncovered
        accuracy = self.accuracy()
        return Figures(
            accuracy.interval() if accuracy else None,
            {name: share.interval() for name, share in self.shares(names).items()},
            self.end.rows - self.start.rows - uncovered,
            uncovered,
            self.mass(RIGHT, WRONG, UNGUESSED).n,
            self.mass(UNANSWERED).n,
        )


def _drift(earlier: Segment, recent: Segment, names: Mapping[int, Any]) -> list[str]:
    """Figures that differ by more than chance. The classes share one allowance for error."""
    old, new = earlier.shares(names), recent.shares(names)
    tail = OTHER_TAIL / max(len(names) - 1, 1)
    figures = [("accuracy", earlier.accuracy(), recent.accuracy(), FALL_TAIL, OTHER_TAIL)]
    figures += [
        (f"the share of {quoted(name)}", old[name], new.get(name), tail, tail) for name in old
    ]
    return [
        f"{what} {'fell' if now.value < then.value else 'rose'} from {then.value:.0%} to {now.value:.0%}."
        for what, then, now, falling, rising in figures
        if then and now
        if (then.exceeds(now, falling) if now.value < then.value else now.exceeds(then, rising))
    ]


def estimate(
    asks: Sequence[Asked], folded: Totals, now: Mark, names: Mapping[int, Any], window: int = WINDOW
) -> StreamEstimate:
    """`asks` are in order of arrival, and `folded` holds any that are older than the recent ones.

    The recent rows are those of the last `window` settled asks, or of the last half if fewer.
    """
    settled = [at for at, ask in enumerate(asks) if ask.settled]
    reached = settled[-1] + 1 if settled else 0
    end = now if reached == len(asks) else asks[reached - 1].mark if reached else Mark()
    older = sum(folded.get(key, NOTHING).n for key in (RIGHT, WRONG, UNGUESSED, UNANSWERED))
    size = min(window, (older + len(settled) + 1) // 2, len(settled) - bool(older))
    cut = settled[-size - 1] + 1 if size < len(settled) else 0
    middle = asks[cut - 1].mark if cut else Mark()
    earlier = Segment.of(asks[:cut], folded, Mark(), middle)
    recent = Segment.of(asks[cut:reached], {}, middle, end)
    whole = Segment.of(asks[cut:reached], earlier.totals, Mark(), end).figures(names)
    return StreamEstimate(
        **vars(replace(whole, uncovered=now.uncovered)),
        recent=recent.figures(names),
        drift=_drift(earlier, recent, names),
        seen=now.rows,
        asked=older + len(asks),
        unreviewed=now.rows - now.uncovered - whole.rows,
    )
