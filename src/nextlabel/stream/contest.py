"""A weighted and an unweighted copy of a model, of which the one that errs less is in use.

Weights undo the bias of choosing, so the weighted copy cannot get stuck, but they add noise, so the
other is often better. Each guesses at an answer before learning it. Its errors are counted with the
row's weight, which makes the count a fair one for all the traffic.
"""

from collections.abc import Callable
from dataclasses import dataclass

from nextlabel.pools.containers import Rows
from nextlabel.stream.trainers import Refitted, Trainer, Unchanged, is_trained

FADE = 0.99
"""What is left of past errors after each answer."""


@dataclass
class Entrant:
    trainer: Trainer
    is_weighted: bool
    errors: float = 0.0


class Contest:
    def __init__(self, make: Callable[[], Trainer], weighted: bool | None) -> None:
        kinds = (True, False) if weighted is None else (weighted,)
        self._entrants = [Entrant(make(), kind) for kind in kinds]
        if isinstance(first := self._entrants[0].trainer, Refitted) and is_trained(first.model):
            self._entrants.insert(0, Entrant(Unchanged(first.model, first.names, 0), False))

    @property
    def leader(self) -> Trainer:
        return min(self._entrants, key=lambda entrant: entrant.errors).trainer

    def judge(self, row: Rows, key: int, weight: float) -> None:
        for entrant in self._entrants if len(self._entrants) > 1 else ():
            proba = entrant.trainer.proba(row)
            is_wrong = proba is None or int(proba[0].argmax()) != key
            entrant.errors = FADE * entrant.errors + weight * is_wrong

    def learn(self, row: Rows, key: int, weight: float) -> None:
        for entrant in self._entrants:
            entrant.trainer.learn(row, key, weight if entrant.is_weighted else 1.0)
