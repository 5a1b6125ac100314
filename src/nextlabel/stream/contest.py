"""Copies of a model that are trained in different ways, of which the one that errs least is in use.

Weights undo the bias of choosing, so the weighted copy cannot get stuck. But they add noise, so an
unweighted one is often better, and after a drift so is one that knows only the latest answers. Each
guesses at an answer before learning it. Its errors are counted with the row's weight, which makes
the count a fair one for all the traffic.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextlabel.data.containers import Rows
from nextlabel.stream.trainers import Refitted, Trainer, Unchanged, is_trained, trainer_for

SHORT_MEMORY = 200
FADE = 0.99
"""What is left of past errors after each answer."""


@dataclass
class Entrant:
    trainer: Trainer
    is_weighted: bool
    errors: float = 0.0


class Contest:
    def __init__(
        self, model: Any, names: np.ndarray, seed: int, memory: int, weighted: bool | None
    ) -> None:
        kinds = (True, False) if weighted is None else (weighted,)
        self._entrants = [Entrant(trainer_for(model, names, seed, memory), kind) for kind in kinds]
        first = self._entrants[0].trainer
        if weighted is None and hasattr(first.model, "fit") and memory > SHORT_MEMORY:
            self._entrants.append(Entrant(Refitted(first.model, names, seed, SHORT_MEMORY), False))
        if isinstance(first, Refitted) and is_trained(first.model):
            self._entrants.insert(0, Entrant(Unchanged(first.model, names, seed), False))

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
