"""One plain answer to "how far am I?", from the ledger alone."""

from dataclasses import dataclass
from typing import Any, Self

from nextlabel.errors import quoted
from nextlabel.evaluation.goal import Coverage, coverage
from nextlabel.evaluation.markup import fragment, paragraph, table
from nextlabel.evaluation.screening import Reading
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
        ('about 1,200 more answers (810 to 2,000)', '3 more answers')
        """
        if self.low == self.high:
            return counted(self.value, "more answer")
        value, low, high = (
            round(one, 2 - len(str(int(one)))) for one in (self, self.low, self.high)
        )
        return f"about {counted(value, 'more answer')}" + f" ({low:,} to {high:,})" * (low < high)


@dataclass(frozen=True, repr=False)
class Progress:
    """How far the labelling is. Print it for a sentence."""

    done: bool
    goal: float | None
    answers: int
    """How many rows people have labelled or skipped."""
    answers_left: Forecast | None
    """None without a goal, and until there is a model to judge by."""
    sentence: str
    advice: list[str]
    """Whatever stands in the way of the goal, or makes it costly."""
    blocked: list[Any]
    """The ids of the skipped rows and the conflicts, once the goal cannot be met without them."""
    missing: Forecast | None = None
    """In screening, how many relevant rows are likely to be among the rows that nobody has read."""
    estimate: Any = None
    """With `audit=1`, the shares or the mean, once there are enough answers."""

    def __repr__(self) -> str:
        return " ".join([self.sentence, *self.advice])

    def _repr_html_(self) -> str:
        figures = [table(self.estimate.table())] if self.estimate else []
        return fragment(*map(paragraph, [self.sentence, *self.advice]), *figures)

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
    goal = state.settings.goal or 0
    share = f"at least {100 * goal:g}% of" if goal < 1 else "all"
    if state.sought is None:
        return f"{share} the labels are right"
    return f"{share} the {state.sought} rows are found"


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
        tail = None if state.sought is None else Reading.of(state).missing()
        missing = tail and Forecast(*tail)
        advice = _disagreement(ledger, goal)
        if cover.is_done:
            said = f"Done: {claim(state)}, with 95% confidence."
            return Progress(True, goal, answers, Forecast(0), said, advice, [], missing)
        left, excess = _left(cover, recorded), len(cover.blocking) - borne_by(cover)
        said = f"it is too early to say how many answers it takes to show that {claim(state)}."
        if left is not None:
            said = f"{left.spelt()} should show that {claim(state)}."
        if excess > 0 and cover.most_wrong - excess <= cover.allowance:  # nothing else is left
            left = Forecast(excess := cover.most_wrong - cover.allowance, excess, excess)
            said = "skipped rows or conflicts stand in the way."
        elif cover.held_up_by:  # which of them are checks is not said
            excess = len(state.consensus.conflicts)
            left, said = Forecast(excess, excess, excess), "conflicts stand in the way."
        advice = [*_stuck(cover, excess), *_doubted(cover), *_dear(cover, left, missing), *advice]
        blocked = cover.blocking if excess > 0 else []
        return Progress(
            False, goal, answers, left, f"Not done yet: {said}", advice, blocked, missing
        )


def _left(cover: Coverage, recorded: dict[str, Any]) -> Forecast | None:
    """The last forecast, less the answers since. Never fewer than are known to be needed."""
    if not recorded.get("left"):
        return None
    since, fewest = int(cover.heard.sum()) - recorded["heard"], max(len(cover.checks()), 1)
    excess = max(len(cover.blocking) - borne_by(cover), 0)
    return Forecast(*(max(count - since, fewest) + excess for count in recorded["left"]))


def _doubted(cover: Coverage) -> list[str]:
    """Why labels that a project has do not count yet."""
    state, found = cover.state, []
    unsure = [row for row in state.labels if not cover.closed[row]] + cover.unconfirmed
    if early := state.consensus.before_newest_class().intersection(unsure):
        name = quoted(state.classes.names[state.new_classes.newest_key])
        found.append(
            f"{name} was not yet a class when {counted(len(early), 'row')} got a label, so "
            "those are checked again. If that class was added by mistake, remove it or merge "
            "it into another."
        )
    if rest := len(unsure) - len(early):
        found.append(
            f"The goal checks {counted(rest, 'label')} that no person gave one by one: they "
            "were imported, given by a judge, confirmed in bulk or copied from a hint."
        )
    if min(cover.promised, default=0) < 0:
        found.append("People have corrected more of the accepted guesses than the goal allows.")
    return found


def _stuck(cover: Coverage, excess: int) -> list[str]:
    disputed = len(cover.state.consensus.conflicts.intersection(cover.blocking))
    counts = {"skipped": len(cover.blocking) - disputed, "disputed": disputed}
    rows = " and ".join(counted(count, f"{how} row") for how, count in counts.items() if count)
    ways = {
        "`ask --skipped` (learner.skipped)": counts["skipped"],
        "`ask --conflicts` (learner.conflicts)": disputed,
    }
    way = " and ".join(command for command, count in ways.items() if count)
    if cover.held_up_by:
        return [
            f"Settle the {counted(disputed, 'conflict')}, with `ask --conflicts` "
            "(learner.conflicts)."
        ]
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
    rest = (
        "too early to say" if missing is None else f"about {missing:,}, or up to {missing.high:,}"
    )
    found = [f"Found so far: {cover.found:,}. Still to find: {rest}."]
    if 2 * left > state.rows - len(state.consensus.heard) > state.rows / 2:
        found.append("To prove that means reading most of the rows that are left.")
    return found


def _disagreement(ledger: Ledger, goal: float) -> list[str]:
    if len(ledger.state.consensus.people) < 2:
        return []
    shared, differ = shared_votes(ledger), ledger.state.task.differ
    split = sum(differ(list(votes.values())) for votes in shared.values())
    if len(shared) < FEWEST_SHARED or split <= (1 - goal) * len(shared):
        return []
    return [
        f"People disagreed on {split:,} of the {len(shared):,} rows that several answered, "
        "which is more than the goal allows. Another person may find more of the labels wrong."
    ]
