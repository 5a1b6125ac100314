"""Rows that are asked for ahead of any strategy's picks. Finding them needs only the ledger."""

from collections.abc import Iterator

from nextlabel.audit.certificate import left_to_people, open_attempt, shown_attempt
from nextlabel.ledger.attempts import Attempt
from nextlabel.ledger.records import Ask
from nextlabel.ledger.state import State


def waiting_asks(state: State, k: int) -> list[Ask]:
    """Up to `k` of them that nobody holds."""
    held, asks = set(state.pending()), []
    for ask in _waiting(state) if k else ():
        if ask.row not in held:
            held.add(ask.row)
            asks.append(ask)
            if len(asks) == k:
                break
    return asks


def only_waiting(state: State) -> bool:
    """Whether confident rows are certified, so that people need label only the waiting ones."""
    shown = shown_attempt(state)
    return shown is not None and shown.above is not None


def drawn_asks(state: State, attempt: Attempt) -> Iterator[Ask]:
    """An attempt's rows that no person has answered, in the order drawn."""
    chance = 1 / len(attempt.covered)
    for order, row in enumerate(attempt.draw):
        if not state.is_heard(row):
            yield Ask(row, "certify", "certify", probability=chance, draw_order=order)


def _waiting(state: State) -> Iterator[Ask]:
    yield from state.requests.values()
    if attempt := open_attempt(state):
        yield from drawn_asks(state, attempt)
    elif (shown := shown_attempt(state)) and shown.above is not None:
        for row in left_to_people(state, shown):
            yield Ask(int(row), "train", "uncertified")
