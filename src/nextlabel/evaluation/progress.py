"""One plain answer to "how far am I?", from the ledger alone."""

from dataclasses import dataclass
from typing import Any, Self

from nextlabel.evaluation.goal import Coverage, coverage
from nextlabel.notes import counted
from nextlabel.project import Ledger, State
from nextlabel.project.history import shared_votes
from nextlabel.project.status import is_finished

FORECAST = "forecast"
FEWEST_SHARED = 20


class Forecast(int):
    """A number, and a range that holds the true one about nine times in ten."""

    low: int
    high: int

    def __new__(cls, value: float, low: float = 0, high: float = 0) -> Self:
        found = super().__new__(cls, round(value))
        found.low, found.high = min(round(low), int(found)), max(round(high), int(found))
        return found

    @property
    def value(self) -> int:
        return int(self)

    def spelt(self) -> str:
        """
        >>> Forecast(1234, 812, 1960).spelt(), Forecast(3, 3, 3).spelt()
        ('about 1,200 more answers (810 to 2,000)', 'about 3 more answers')
        """
        value, low, high = (int(float(f"{one:.2g}")) for one in (self, self.low, self.high))
        return f"about {counted(value, 'more answer')}" + f" ({low:,} to {high:,})" * (low < high)


@dataclass(frozen=True, repr=False)
class Progress:
    done: bool
    goal: float | None
    answers: int
    """How many rows people have labelled or skipped."""
    answers_left: Forecast | None
    """None without a goal, and until there is a model to judge by."""
    sentence: str
    advice: list[str]
    """Whatever stands in the way, or makes the goal dear."""
    blocked: list[Any]
    """The ids of the skipped and disputed rows, once the goal cannot be met without them."""
    missing: Forecast | None = None
    """In a screening, how many finds are likely to be among the rows that nobody has read."""

    def __repr__(self) -> str:
        return " ".join([self.sentence, *self.advice])

    def to_json(self) -> dict[str, Any]:
        left = self.answers_left
        return {
            "done": self.done,
            "goal": self.goal,
            "answers_left": left,
            "answers_left_range": None if left is None else [left.low, left.high],
            "missing": self.missing,
        }


def basis_of(state: State) -> list[Any]:
    """What a forecast holds for."""
    return [state.settings.goal, len(state.arrivals), state.new_classes.newest, state.sought_key]


def borne_by(cover: Coverage) -> int:
    """How many stuck rows the goal makes room for. More would send most of the file to people."""
    return max(cover.allowance // 2, 0)


def claim(state: State) -> str:
    share = f"{100 * (state.settings.goal or 0):g}%"
    if state.sought is None:
        return f"at least {share} of the labels are right"
    return f"at least {share} of the {state.sought} rows are found"


def progress(ledger: Ledger) -> Progress:
    """`blocked` holds rows' positions."""
    with ledger.reading() as state:
        goal, answers = state.settings.goal, len(state.consensus.heard)
        if goal is None:
            done = is_finished(state)
            said = "Done: people have labelled every row." if done else "No goal is set."
            return Progress(done, None, answers, Forecast(0) if done else None, said, [], [])
        cover, recorded = coverage(state), state.findings.get(FORECAST, {})
        recorded = recorded if recorded.get("basis") == basis_of(state) else {}
        missing = Forecast(*recorded["missing"]) if recorded.get("missing") else None
        advice = _disagreement(ledger, goal)
        if cover.is_done:
            said = f"Done: {claim(state)}, with 95% confidence."
            return Progress(True, goal, answers, Forecast(0), said, advice, [], missing)
        left, excess = _left(cover, recorded), len(cover.blocking) - borne_by(cover)
        said = f"Not done yet: it is too early to say how many answers it takes to show that {claim(state)}."
        if left is not None:
            said = f"Not done yet: {left.spelt()} should show that {claim(state)}."
        if left == 0:
            said, excess = "Not done yet.", cover.most_wrong - cover.allowance
        advice = _stuck(cover, excess) + _dear(cover, left, missing) + advice
        blocked = cover.blocking if excess > 0 else []
        return Progress(False, goal, answers, left, said, advice, blocked, missing)


def _left(cover: Coverage, recorded: dict[str, Any]) -> Forecast | None:
    """The last forecast, less the answers since. Never fewer than are known to be needed."""
    excess = len(cover.blocking) - borne_by(cover)
    if excess > 0 and cover.most_wrong - excess <= cover.allowance:
        return Forecast(0)
    if not recorded.get("left"):
        return None
    since, fewest = int(cover.heard.sum()) - recorded["heard"], max(len(cover.checks()), 1)
    return Forecast(*(max(count - since, fewest) for count in recorded["left"]))


def _stuck(cover: Coverage, excess: int) -> list[str]:
    disputed = len(cover.state.consensus.conflicts.intersection(cover.blocking))
    counts = {"skipped": len(cover.blocking) - disputed, "disputed": disputed}
    rows = " and ".join(counted(count, f"{how} row") for how, count in counts.items() if count)
    ways = {"`ask --skipped`": counts["skipped"], "`ask --conflicts`": disputed}
    way = " and ".join(command for command, count in ways.items() if count)
    if excess > 0:
        return [
            f"The goal counts {rows} as wrong, which is too many. Answer at least "
            f"{excess:,} of them, with {way}, or lower the goal."
        ]
    if 2 * len(cover.blocking) > borne_by(cover) > 0:
        return [f"The goal counts {rows} as wrong. To save answers, settle them with {way}."]
    return []


def _dear(cover: Coverage, left: Forecast | None, missing: Forecast | None) -> list[str]:
    state = cover.state
    if state.sought is None or left is None:
        return []
    found = [
        f"So far {cover.found:,} are found, and about {missing or 0:,} more are likely to be left."
    ]
    if 2 * (left + len(state.consensus.heard)) > state.rows:
        found.append("With so few to find, a proof means reading most of the file.")
    return found


def _disagreement(ledger: Ledger, goal: float) -> list[str]:
    if len(ledger.state.consensus.people) < 2:
        return []
    shared, differ = shared_votes(ledger), ledger.state.task.differ
    split = sum(differ(list(votes.values())) for votes in shared.values())
    if len(shared) < FEWEST_SHARED or split <= (1 - goal) * len(shared):
        return []
    return [
        f"People differed on {split:,} of the {len(shared):,} rows that several answered, which is "
        "more than the goal allows. Another person may find more of the labels wrong."
    ]
