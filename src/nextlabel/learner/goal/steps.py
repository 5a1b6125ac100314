"""Decide what a goal needs next: teaching, another step of a sweep, or a look at accepted rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextlabel.data.sampling import smallest, uniform_keys
from nextlabel.evaluation.goal import coverage, free_checks
from nextlabel.evaluation.progress import basis_of
from nextlabel.learner.goal.doubts import TELLING
from nextlabel.learner.goal.outlook import Outlook
from nextlabel.learner.goal.plan import Plan
from nextlabel.project import Ask, State
from nextlabel.project.sweeps import Guesses, Terms
from nextlabel.tasks.trainer import Trainer

DOUBT, PROBE = "doubt", "probe"
LARGE = 10_000
FEW_ROWS, FEW_SHARE = 20, 0.1
"""A sweep goes on once the rows that it cannot reach are that few, or that share of the labels."""
STEP_SHARE, LEAST_STEP = 0.3, 0.7
"""A step should use up that share of the catches that are left, or that many."""
SCHEDULE = "schedule"


class Wanted(NamedTuple):
    picks: int
    """How many unlabelled rows the strategy should pick."""
    asks: Sequence[Ask] = ()
    """For rows that the goal itself chose."""
    outlook: Outlook | None = None


def advance(trainer: Trainer, k: int) -> Wanted:
    """Sweep until there are checks enough for a batch of `k`, or else say which rows to teach."""
    while True:
        with trainer.ledger.reading() as state:
            checks = len(free_checks(state))
            if coverage(state).is_done or coverage(state).held_up_by or checks >= k:
                return Wanted(0)
            # Only a find that a person vouches for allows some to be missed.
            if finds := [
                row for row in coverage(state).unconfirmed if not state.leases.is_held(row)
            ]:
                return Wanted(0, [Ask(row, "certify", DOUBT) for row in finds[: k - checks]])
            if _surely_taught(state) >= k:
                return Wanted(k)
        outlook = Outlook(trainer)
        if (plan := outlook.plan) is None:
            return _teaching(outlook, k - checks)
        outlook.record_forecast()
        few = max(FEW_ROWS, int(FEW_SHARE * outlook.heard))
        if plan.hunt:
            return _hunting(outlook, min(k - checks, max(plan.hunt, FEW_ROWS // 2)))
        if _pickable(outlook, plan.teach) > few:
            sure = max(plan.teach // 2, few)
            _schedule(outlook, min(sure, outlook.heard // 3))
            size = min(k - checks, sure)
            probes = _probes(outlook, size // 2)
            picks, asks, _ = _teaching(outlook, size - len(probes))
            return Wanted(picks, [*asks, *probes], outlook)
        if len(outlook.reserve):
            trainer.end_audit()
            if len(trainer.ledger.state.reserve):  # the ledger cannot be written to
                return Wanted(0)
        elif checks >= FEW_ROWS:  # their answers may spare some of the teaching
            return _teaching(outlook, min(k - checks, plan.teach // 2))
        elif plan.terms is None or not _step(outlook, plan, min(k, 2 * FEW_ROWS)):
            return _teaching(outlook, min(k - checks, plan.teach))


def _schedule(outlook: Outlook, answers: int) -> None:
    """Far from a sweep, rounds need not ask the model about every row."""
    until = 0 if outlook.labels or outlook.started else outlook.heard + answers
    outlook.trainer.ledger.add_finding(SCHEDULE, [outlook.basis, until])


def _surely_taught(state: State) -> int:
    basis, until = state.findings.get(SCHEDULE, (None, 0))
    return (until - len(state.taken())) * (basis == basis_of(state))


def _pickable(outlook: Outlook, teach: int) -> int:
    """How many of the most doubtful rows are not set aside for the audit."""
    assert outlook.sample is not None
    rows = outlook.sample.rows.repeat(outlook.copies)[len(outlook.rows) - teach :]
    return int((~np.isin(rows, outlook.reserve)).sum())


def _teaching(outlook: Outlook, k: int) -> Wanted:
    """The labels among the `k` most doubtful rows are asked for again."""
    if not outlook.labels or k <= 0:
        return Wanted(max(k, 0), (), outlook)
    rows = outlook.rows if outlook.sample is None else outlook.sample.rows
    rows = rows[~np.isin(rows, outlook.reserve)][::-1][:k]
    asks = [Ask(row, "certify", DOUBT) for row in rows.tolist() if row in outlook.labels]
    return Wanted(k - len(asks), asks, outlook)


def _probes(outlook: Outlook, k: int) -> list[Ask]:
    """Rows that a sweep would take, drawn by their doubt, to learn how often such rows are wrong.

    In a large file, a model that only underrates itself would otherwise be taught for ever.
    """
    if len(outlook.rows) <= LARGE or (sample := outlook.sample) is None:
        return []
    is_taken = (sample.doubts < TELLING) & ~np.isin(sample.rows, outlook.reserve)
    some = sample.at(is_taken & ~sample.are_labels)
    keys = -np.log(uniform_keys(some.rows, outlook.heard, "probe")) / outlook.correction.doubts(
        some
    )
    return [Ask(row, "train", PROBE) for row in some.rows[smallest(keys, k)].tolist()]


def _hunting(outlook: Outlook, k: int) -> Wanted:
    """Each wrong guess that is put right frees a place in the allowance."""
    swept = Guesses.joined(*outlook.swept)
    rows = swept.rows[np.argsort(-outlook.correction.doubts(swept), kind="stable")[:k]]
    return Wanted(0, [Ask(row, "certify", DOUBT) for row in rows.tolist()])


def _step(outlook: Outlook, plan: Plan, fewest_checks: int) -> bool:
    """Start a sweep, raise its rate or add rows to it. Gives whether there was anything to do."""
    assert plan.terms is not None
    terms, last = plan.terms, outlook.last and outlook.last.sweep.terms
    rate, rows = terms.ladder[terms.level][1], outlook.rows
    is_new = not last or last.sweep != terms.sweep
    if is_new and terms.restarts:
        rows = np.union1d(rows, Guesses.joined(*outlook.swept).rows)
    guesses = outlook.sample if len(rows) == len(outlook.copies) else outlook.guesses(rows)
    assert guesses is not None
    catches = rate * np.cumsum(outlook.correction.doubts(guesses))
    size = max(
        int(catches.searchsorted(max(STEP_SHARE * plan.room, LEAST_STEP))),
        min(int(fewest_checks / rate), int(catches.searchsorted(plan.room))),
        FEW_ROWS,
    )
    if not is_new and terms != last:  # the new checks come first, and may end it again
        size = 0
    elif not len(rows):
        return False
    _record(outlook, terms, guesses.at(slice(size)))
    return True


def _record(outlook: Outlook, terms: Terms, guesses: Guesses) -> None:
    """Unless the rows, the classes or the sweeps have changed since the guesses were made."""
    with (ledger := outlook.trainer.ledger).writing() as state:
        if (state.on_show, state.sweeps.steps) == (outlook.seen, outlook.steps):
            ledger.add_step(terms, guesses)


def record_guesses(wanted: Wanted, asks: list[Ask]) -> None:
    """Keep the guesses at rows that are to be taught. The answers will show what doubts are worth."""
    if (outlook := wanted.outlook) and (sample := vars(outlook).get("sample")):
        asked = sample.at(np.isin(sample.rows, [ask.row for ask in asks]))
        if len(asked.rows):
            _record(outlook, Terms(), asked)
