"""Lease the next questions: those that are waiting, and then a batch with the audit mixed in."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from heapq import nsmallest
from itertools import chain, filterfalse, islice
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from nextlabel.data.sampling import uniform_keys
from nextlabel.errors import NextlabelError, quoted
from nextlabel.evaluation.audit import (
    audit_gaps,
    audits_due,
    closed_rows,
    first_asks,
    next_audits,
    still_open,
)
from nextlabel.evaluation.certificate import left_to_people, open_attempt, shown_attempt
from nextlabel.evaluation.goal import coverage, free_checks
from nextlabel.evaluation.progress import progress
from nextlabel.notes import counted, note
from nextlabel.project import Ask, Attempt, Ledger, State
from nextlabel.project.records import CHANGED

if TYPE_CHECKING:  # the page's server finds waiting rows, and loads no model
    from nextlabel.query.strategy import Strategy, StrategyLike
    from nextlabel.tasks.trainer import Trainer

MOST_PUT_OFF = 2
FEW_OVERDUE = 20
PICKS_AHEAD = 100


def checked_strategy(given: "StrategyLike | None", audit: float | None) -> "Strategy | None":
    """An estimate has no use for one, and must not seem to follow it."""
    if given is None:
        return None
    from nextlabel.query.strategy import Strategy

    strategy = Strategy.of(given)
    if audit == 1 and strategy.name not in ("auto", "random"):
        raise NextlabelError(
            f"The strategy {quoted(strategy.name)} does not go with --estimate (audit=1), which "
            "only asks for random rows."
        )
    return strategy


def ask(
    trainer: "Trainer", strategy: "Strategy", k: int, who: str | None, lease: float
) -> list[int]:
    """Lease up to `k` rows. Choosing holds no lock, so nobody waits for it."""
    trainer.is_in_haste = not trainer.ledger.state.leases.rounds
    try:
        return _ask(trainer, strategy, k, who, lease)
    finally:
        trainer.is_in_haste = False


def _ask(
    trainer: "Trainer", strategy: "Strategy", k: int, who: str | None, lease: float
) -> list[int]:
    ledger = trainer.ledger
    trainer.release_if_done()

    def lease_out(choose: Callable[[State], list[Ask]]) -> list[int]:
        with ledger.writing() as state:
            ledger.add_asks(asks := choose(state), who, lease)
            return [entry.row for entry in asks if state.audit.awaits_answer(entry)]

    leased = lease_out(lambda state: waiting_asks(state, k, with_checks=False))
    while len(leased) < k and not only_waiting(ledger.state):
        asks, volunteered = propose(trainer, strategy, k - len(leased))
        with ledger.writing() as state:
            checks = free_checks(state)[: k - len(leased) - len(asks)]
            # Another process may have taken some meanwhile.
            fresh = _mixed(state, checks, still_open(state, asks))
            ledger.add_asks([*fresh, *volunteered], who, lease)
        leased += [entry.row for entry in fresh]
        if not asks or (fresh and state.settings.goal is not None):
            break
    if len(leased) < k and not coverage(ledger.state).is_done:
        leased += lease_out(lambda state: first_asks(state, overdue_asks(state), k - len(leased)))
    if len(leased) < k:
        note(_why_short(ledger, len(leased)))
    return leased


def next_picks(trainer: "Trainer", strategy: "Strategy") -> list[int]:
    """The rows that are pending, and then those that the strategy would ask for. None is leased."""
    with trainer.ledger.reading() as state:
        pending, closed = list(state.leases.pending()), closed_rows(state)
    k = 0 if state.settings.only_estimates else trainer.questions.count_open(closed, PICKS_AHEAD)
    return pending + [entry.row for entry in (trainer.pick(strategy, closed, k) if k else [])]


def _mixed(state: State, blind: Sequence[Ask], asks: list[Ask]) -> list[Ask]:
    """So that nobody can tell a check by its place."""
    if not blind:
        return asks
    asks = list({ask.row: ask for ask in [*asks, *blind]}.values())
    keys = uniform_keys(np.array([ask.row for ask in asks]), state.settings.seed, "mix")
    return [asks[at] for at in keys.argsort()]


def _why_short(ledger: Ledger, found: int) -> str:
    if (state := ledger.state).settings.goal is not None:
        if found and coverage(state).is_done:
            return (
                f"The goal is met. Only {counted(found, 'row')} still had to be asked, for "
                "other reasons."
            )
        if found:
            return (
                f"The goal needs only {counted(found, 'answer')} for now. Record them with "
                "`tell`, and then ask again."
            )
        if (now := progress(ledger)).done or not (pending := len(state.leases.pending())):
            return str(now)
        return f"The goal is waiting for {counted(pending, 'pending row')}: see `ask --pending`."
    if only_waiting(state):
        return "The other rows are pending, or have certified labels. `certify --drop` frees them."
    start = f"Only {counted(found, 'row')} left" if found else "No row is left"
    pending, skipped = len(state.leases.pending()) - found, len(state.consensus.skipped)
    return f"{start} to ask for: {len(state.labels):,} labelled, {pending:,} pending, {skipped:,} skipped."


def propose(
    trainer: "Trainer", strategy: "Strategy", k: int, *, with_audits: bool = True
) -> tuple[list[Ask], list[Ask]]:
    """Asks for open rows, and for answered reserve rows whose turn has come.

    With a goal there may be fewer than `k`, and checks may have fallen due instead.
    """
    with trainer.ledger.reading() as state:
        if state.settings.only_estimates:  # it needs no model and no features
            turns, is_open = next_audits(state, k * with_audits), state.audit.awaits_answer
            return list(filter(is_open, turns)), list(filterfalse(is_open, turns))
    if trainer.ledger.state.settings.goal is None:
        return _picks(trainer, strategy, k, _audits(trainer, k, k) if with_audits else [])
    from nextlabel.learner.goal.steps import advance, record_guesses  # it needs SciPy

    wanted = advance(trainer, k)
    size = wanted.picks + len(wanted.asks)
    audits = _audits(trainer, size, wanted.picks) if with_audits else []
    picks = max(wanted.picks, sum(map(trainer.ledger.state.audit.awaits_answer, audits)))
    asks, volunteered = _picks(trainer, strategy, picks, audits)
    asks = _mixed(trainer.ledger.state, wanted.asks[: size - len(asks)], asks)
    record_guesses(wanted, asks)
    return asks, volunteered


def _audits(trainer: "Trainer", k: int, picks: int) -> list[Ask]:
    """The audit's share of `k` asks, or more if the strategy has too few rows for its `picks`."""
    with trainer.ledger.reading() as state:
        left = trainer.questions.count_open(closed_rows(state), picks)
        return next_audits(state, max(audits_due(state, k), picks - left))


def _picks(
    trainer: "Trainer", strategy: "Strategy", k: int, audits: list[Ask]
) -> tuple[list[Ask], list[Ask]]:
    identify = partial(trainer.identify, strategy)
    with trainer.ledger.reading() as state:
        closed = closed_rows(state)
        left = trainer.questions.count_open(closed, k)
        answered = {entry.row for entry in audits if not state.audit.awaits_answer(entry)}
        seed, number = state.settings.seed, state.leases.rounds
    if not audits and not left:
        return [], []
    can_wait = left >= k and len(audits) - len(answered) <= MOST_PUT_OFF + 1
    audits, seen = _until_a_copy(audits, answered, identify, can_wait)
    asks = [entry for entry in audits if entry.row not in answered]
    volunteered = [entry for entry in audits if entry.row in answered]
    chosen = trainer.pick(strategy, closed, k - len(asks)) if left else []
    if not asks or not chosen:
        return asks or chosen, volunteered
    if any(repeats := [value in seen for value in identify(chosen)]):
        chosen = trainer.pick(strategy, closed, k)  # enough to do without copies of audit rows
        repeats = [value in seen for value in identify(chosen)]
    asks += [chosen[at] for at in np.argsort(repeats, kind="stable")[: k - len(asks)]]
    order = uniform_keys(np.array([entry.row for entry in asks]), seed, number, "mix").argsort()
    return [asks[at] for at in order], volunteered


def _until_a_copy(
    audits: list[Ask],
    answered: set[int],
    identify: Callable[[list[Ask]], list[Hashable]],
    can_wait: bool,
) -> tuple[list[Ask], set[Hashable]]:
    """The audit may not pass over a copy, but a small batch can leave it for the next."""
    seen: set[Hashable] = set()
    for at, value in enumerate(identify(audits) if audits else ()):
        if audits[at].row not in answered:
            if value in seen and can_wait:
                return audits[:at], seen
            seen.add(value)
    return audits, seen


def overdue_asks(state: State) -> list[Ask]:
    """The audit's gaps, and then the rows that changed after they were labelled."""
    gaps = audit_gaps(state)
    closed = {*state.leases.pending(), *(ask.row for ask in gaps)}
    changed = {row: Ask(row, "recheck", CHANGED) for row in state.consensus.changed_rows()}
    changed |= {row: state.leases.requests[row] for row in state.leases.kept_through_a_change()}
    return gaps + [ask for row, ask in changed.items() if row not in closed]


def _paced(state: State, k: int) -> list[Ask]:
    """A few overdue rows come all at once. Of many, every other ask is one, so that work goes on."""
    if (overdue := overdue_asks(state)) and coverage(state).is_done:
        return []
    are_few = sum(map(state.audit.awaits_answer, overdue)) <= FEW_OVERDUE
    at_once = are_few or state.settings.only_estimates  # which has no other work
    return first_asks(state, overdue, k if at_once else (k + state.leases.rounds % 2) // 2)


def waiting_asks(state: State, k: int, *, with_checks: bool = True) -> list[Ask]:
    """Up to `k` of them that nobody holds: overdue rows, requests, and what a certificate needs.

    Requests do not crowd the audit out: it keeps its share among them. So there may be further
    asks, for which `awaits_answer` is false, of audit rows answered before their turn.
    """
    overdue = _paced(state, k)
    k -= sum(map(state.audit.awaits_answer, overdue))
    held = {*state.leases.pending(), *(ask.row for ask in overdue)}
    free = (
        a for row, a in state.leases.requests.items() if row not in held and a.strategy != CHANGED
    )
    requests = nsmallest(k, free, key=_urgency)
    new = sum(ask.row not in state.audit.paced for ask in requests)
    audits = next_audits(state, audits_due(state, new) if new else 0)
    audits = [ask for ask in audits if ask.row not in held]
    turns = {ask.row for ask in audits}
    asks = [ask for ask in audits if state.audit.awaits_answer(ask)]
    asks += [ask for ask in requests if ask.row not in turns][: k - len(asks)]
    if audits:
        rows = np.array([ask.row for ask in asks])
        asks = [asks[at] for at in uniform_keys(rows, state.settings.seed, "mix").argsort()]
    held.update(ask.row for ask in asks)
    drawn = chain(_certifying(state), free_checks(state) if with_checks else ())
    asks += islice((ask for ask in drawn if ask.row not in held), k - len(asks))
    return overdue + asks + [ask for ask in audits if not state.audit.awaits_answer(ask)]


def _urgency(ask: Ask) -> float:
    """By score. Rows drawn at random keep their order: a stream's figures rest on it."""
    return -inf if ask.score is None or ask.draw_order is not None else -ask.score


def only_waiting(state: State) -> bool:
    """Whether confident rows are certified, so that people need label only the waiting ones."""
    shown = shown_attempt(state)
    return shown is not None and shown.above is not None


def drawn_asks(state: State, attempt: Attempt) -> Iterator[Ask]:
    """An attempt's rows that no person has answered, in the order drawn."""
    chance = 1 / len(attempt.covered)
    for order, row in enumerate(attempt.draw):
        if not state.audit.is_answered(row):
            yield Ask(row, "certify", "certify", probability=chance, draw_order=order)


def _certifying(state: State) -> Iterator[Ask]:
    if attempt := open_attempt(state):
        yield from () if state.settings.roles.shows_a_guess else drawn_asks(state, attempt)
    elif (shown := shown_attempt(state)) and shown.above is not None:
        for row in left_to_people(state, shown):
            yield Ask(row, "train", "uncertified")
