"""What a replay of rows and a replay of pairs have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nextlabel.data.sampling import derive_seed
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.query.strategy import Strategy

TEST_SHARE, MOST_TESTED = 0.3, 5000


class Schedule(NamedTuple):
    """As `simulate` was given it."""

    first: Any
    batch: int
    budget: int
    runs: int
    seed: int

    def steps(self, opening: int, available: int) -> list[int]:
        """How many labels are spent at each test, after an `opening` that all strategies share."""
        batch = whole_number("batch", self.batch, 1)
        budget = min(whole_number("budget", self.budget, 1), available)
        if opening >= budget:
            raise NextlabelError(
                f"The start of {opening} rows leaves nothing to choose: the budget or the pool is {budget}."
            )
        return [*range(opening or batch, budget, batch), budget]


class Trial(NamedTuple):
    replay: Callable[[Strategy, int], list[float]]
    """The test score at each step, for a strategy and the number of a run."""
    steps: list[int]
    test_rows: int


def seed_of_run(seed: int, run: int) -> int:
    return derive_seed(seed, "run", run) % 2**32
