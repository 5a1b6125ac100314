"""Asks and their answers, in bounded memory: the oldest are folded into totals."""

from collections import OrderedDict
from heapq import heappop, heappush
from typing import Any

from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.statistics.weighted import Mass
from nextlabel.stream.figures import Asked, Totals
from nextlabel.stream.pace import Mark

MOST_PENDING = 10_000


class Tally:
    def __init__(self, window: int) -> None:
        self.window = window
        self.pending: OrderedDict[int, tuple[str, Asked]] = OrderedDict()
        """Each open ask and its id, by row, oldest first."""
        self.folded: Totals = {}
        self._latest: list[tuple[int, str, Asked]] = []
        """A heap of the newest settled asks: the window, and the one that marks its start."""
        self._by_id: dict[str, dict[int, Asked]] = {}

    def add(self, name: str, ask: Asked) -> None:
        row = ask.mark.rows
        self._by_id.setdefault(name, {})[row] = ask
        self.pending[row] = name, ask
        if ask.settled or len(self.pending) > MOST_PENDING:
            self._settle(row if ask.settled else next(iter(self.pending)))

    def asks_of(self, name: str) -> list[Asked]:
        """An id's open asks: several if its row came again. Or else its last, to be corrected."""
        if name not in self._by_id:
            raise NextlabelError(
                f"No row with the id {quoted(name)} is waiting for an answer. It was never "
                f"chosen, was answered long ago, or was dropped when {MOST_PENDING:,} later "
                "rows were waiting."
            )
        asks = self._by_id[name]
        return [ask for ask in asks.values() if not ask.settled] or [asks[max(asks)]]

    def answer(self, asks: list[Asked], label: int | None) -> None:
        for ask in asks:
            ask.label = label
            if not ask.settled:
                self._settle(ask.mark.rows)

    def _settle(self, row: int) -> None:
        name, ask = self.pending.pop(row)
        ask.settled = True
        heappush(self._latest, (row, name, ask))
        if len(self._latest) > self.window + 1:
            row, name, ask = heappop(self._latest)
            ask.add_to(self.folded)
            del self._by_id[name][row]
            if not self._by_id[name]:
                del self._by_id[name]

    def kept(self) -> list[tuple[str, Asked]]:
        """The asks that are not folded, with their ids, in order of arrival."""
        both = [*self.pending.values(), *((name, ask) for _, name, ask in self._latest)]
        return sorted(both, key=lambda pair: pair[1].mark.rows)

    def to_json(self) -> dict[str, Any]:
        return {
            "folded": {key: list(mass) for key, mass in self.folded.items()},
            "asks": [
                [name, list(ask.mark), ask.chance, ask.guess, ask.label, ask.settled]
                for name, ask in self.kept()
            ],
        }

    @classmethod
    def from_json(cls, window: int, state: dict[str, Any]) -> "Tally":
        tally = cls(window)
        tally.folded = {key: Mass(*mass) for key, mass in state["folded"].items()}
        # The settled go first, as each passes through `pending` and could crowd an open one out.
        for name, mark, *rest in sorted(state["asks"], key=lambda ask: not ask[-1]):
            tally.add(name, Asked(Mark(*mark), *rest))
        return tally
