"""The one list of scores and batch rules. The command line, the docs and the tests all read it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

PROBABILITIES, FEATURES = "probabilities", "features"
Run = TypeVar("Run", bound=Callable[..., Any])


@dataclass(frozen=True)
class Part:
    name: str
    run: Callable[..., Any]
    """A score takes `(round, strategy)` and gives a number for each candidate. A batch rule takes
    `(round, scores, k, strategy)` and gives up to k candidates, best first."""
    needs: frozenset[str]
    cost: str
    stands_alone: bool = False
    """Whether a batch rule is a strategy without any score."""
    tasks: frozenset[str] = frozenset({"classes"})

    @property
    def summary(self) -> str:
        return " ".join((self.run.__doc__ or "").split("\n\n")[0].split())


SCORES: dict[str, Part] = {}
BATCH_RULES: dict[str, Part] = {}


def register(
    table: dict[str, Part], name: str, *needs: str, cost: str, **more: Any
) -> Callable[[Run], Run]:
    def add(run: Run) -> Run:
        table[name] = Part(name, run, frozenset(needs), cost, **more)
        return run

    return add
