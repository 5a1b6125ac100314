"""Rows that are asked for ahead of any strategy's picks. Finding them needs only the ledger."""

from itertools import islice

from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State


def waiting_asks(state: State, k: int) -> list[Ask]:
    """Up to `k` of them that nobody holds."""
    held = set(state.pending())
    return list(islice((ask for row, ask in state.requests.items() if row not in held), k))
