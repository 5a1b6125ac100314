"""The columns of a team's export that say who gave each label, and where people differ."""

from collections.abc import Sequence

import polars as pl

from nextlabel.project import State
from nextlabel.project.frames import DISPUTED, LABELLED_BY
from nextlabel.project.records import BULK

NAMELESS = "owner"


class Provenance:
    """As things stood when it was made. One person's export has no such columns."""

    def __init__(self, state: State) -> None:
        has_named_imports = any(who and source == "import" for source, who in state.consensus.seen)
        self._is_team = state.is_team or has_named_imports
        self._disputed = [*state.consensus.conflicts]
        sources = state.consensus.sources.items() if self._is_team else ()
        self._names = {
            row: _givers(state, row)
            for row, source in sources
            if source in ("person", BULK)
            or (source == "import" and ("import", None) not in state.consensus.votes[row])
        }

    def columns(self, questions: Sequence[int]) -> list[pl.Series]:
        if not self._is_team:
            return []
        numbers = pl.Series(questions, dtype=pl.Int64)
        names = numbers.replace_strict(self._names, default=None, return_dtype=pl.String)
        return [names.alias(LABELLED_BY), numbers.is_in(self._disputed).alias(DISPUTED)]


def _givers(state: State, row: int) -> str:
    """Those who said what the label does; or all, where it is made of several answers."""
    votes, best = state.consensus.votes[row].items(), state.consensus.sources[row]
    said = {who: value for (source, who), value in votes if source == best and value is not None}
    agreeing = [who for who, value in said.items() if state.task.same(value, state.labels[row])]
    return "; ".join(state.people.name_of(who) or NAMELESS for who in agreeing or said)
