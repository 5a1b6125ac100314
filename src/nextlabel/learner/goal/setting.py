"""Set a project's goal."""

from math import log

from nextlabel.errors import NextlabelError, number_between, quoted
from nextlabel.notes import note
from nextlabel.project import Capability, Ledger, LedgerTask, Settings

AUDIT_WITH_A_GOAL = 0.05
"""Enough for the hints' accuracy and the classes' shares. The goal itself needs no audit."""


def checked_goal(task: LedgerTask, goal: object) -> float | None:
    if goal is None:
        return None
    task.require(Capability.GOAL)
    if 1 < (share := number_between("goal", goal, 0)) <= 100:
        raise NextlabelError(f"A goal is a share: for {share:g}%, give {share / 100:g}.")
    if share > 1:
        raise NextlabelError(f"A goal is a share, such as 0.97: got {quoted(goal)}.")
    return share


def check_blind(settings: Settings) -> None:
    if (settings.goal is not None or settings.only_estimates) and settings.roles.shows_a_guess:
        what = "A goal" if settings.goal else "An estimate"
        raise NextlabelError(
            f"{what} needs answers from people who cannot see the hints. "
            "Leave the hint columns out of --show (show=)."
        )


def set_goal(ledger: Ledger, goal: object) -> None:
    with ledger.writing() as state:
        if (share := checked_goal(state.task, goal)) == state.settings.goal:
            return
        ledger.set(goal=share)
        check_blind(state.settings)
        if share is None or share == 1:
            return
        # To notice one miss too many, 19 times in 20, with checks on half of the rows.
        misses = int(log(0.05) / log(0.5))
        if state.sought is not None:
            note(
                f"If fewer than {round(misses * share / (1 - share)):,} rows are to be found, a proof "
                f"of {100 * share:g}% recall means reading most of the file."
            )
        elif (1 - share) * state.rows < misses:
            note(
                f"In so small a file, a proof of {100 * share:g}% means answering most of the rows."
            )
