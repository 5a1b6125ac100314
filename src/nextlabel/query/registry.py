"""The one list of scores and batch rules. The command line, the docs and the tests all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

NEEDS = ("probabilities", "committee", "features", "labelled rows")
PROBABILITIES, COMMITTEE, FEATURES, LABELLED = NEEDS
Run = TypeVar("Run", bound=Callable[..., Any])


@dataclass(frozen=True)
class Prefilter:
    """What a batch rule needs of a pool that is too large to hand it whole."""

    least: int = 0
    per_pick: int = 2
    weights: Callable[..., Any] | None = None
    """Takes `(round, scores, strategy)`. Rows are drawn by these; without them, the best are kept."""
    is_distinct: bool = True
    stands_for_the_pool: bool = False
    """Whether the rule weighs up the whole pool, so that scores must make up for the draw."""

    def size(self, k: int) -> int:
        return max(self.least, self.per_pick * k)


@dataclass(frozen=True)
class Part:
    name: str
    run: Callable[..., Any]
    """A score takes `(round, strategy)` and gives a number for each candidate. A batch rule takes
    `(round, scores, k, strategy)` and gives up to k candidates, best first."""
    needs: frozenset[str]
    cost: str = "unknown"
    summary: str = ""
    stands_alone: bool = False
    """Whether a batch rule is a strategy without any score."""
    greedy: Callable[..., Any] | None = None
    """A score's own batch rule, in place of `top`, if each pick changes the other rows' scores."""
    by_row: bool = False
    """Whether a score needs only the row itself and the model."""
    prefilter: Prefilter = Prefilter(least=20_000)
    any_target: bool = False
    """Whether it does without the probabilities of classes."""


SCORES: dict[str, Part] = {}
BATCH_RULES: dict[str, Part] = {}


def register(table: dict[str, Part], name: str, *needs: str, **about: Any) -> Callable[[Run], Run]:
    """By default, the summary is the docstring's first paragraph, and the needs say `any_target`."""

    def add(run: Run) -> Run:
        about.setdefault("summary", (run.__doc__ or "").partition("\n\n")[0])
        about.setdefault("any_target", {PROBABILITIES, COMMITTEE}.isdisjoint(needs))
        table[name] = Part(name, run, frozenset(needs), **about)
        return run

    return add
