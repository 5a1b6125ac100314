"""What a kind of answer has that can be averaged over rows: its classes' shares, or its number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nextlabel.project import State


@dataclass(frozen=True)
class Quantities:
    classes: list[Any] | None
    """Those whose shares are wanted. Without them, there is one quantity: the answer itself."""
    amounts: Callable[[Sequence[Any]], np.ndarray]
    """A line for each value and a column for each quantity. None gives NaN."""
    limits: tuple[float, float] | None
    add_up: bool = False
    """Whether each row has exactly one of the classes."""

    @classmethod
    def of_classes(cls, state: State, *, add_up: bool = False) -> Self:
        task, places = state.task, {key: at for at, key in enumerate(state.classes.names)}

        def amounts(values: Sequence[Any]) -> np.ndarray:
            found = np.zeros((len(values), len(places)))
            for line, value in zip(found, values, strict=True):
                if value is None or (value := task.current(value)) is None:
                    line[:] = np.nan
                else:
                    line[[places[key] for key in task.classes_in(value)]] = 1
            return found

        return cls(list(state.classes.names.values()), amounts, (0.0, 1.0), add_up)

    @classmethod
    def of_numbers(cls, scale: Sequence[float] | None) -> Self:
        limits = (scale[0], scale[1]) if scale else None
        return cls(None, lambda values: np.array(values, float).reshape(-1, 1), limits)
