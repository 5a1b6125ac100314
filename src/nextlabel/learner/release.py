"""The end of the audit."""

from contextlib import suppress

from nextlabel.evaluation.reserve import audit_gaps, reserve
from nextlabel.project.connection import Unwritable
from nextlabel.project.state import State
from nextlabel.tasks.fitting import Trainer


def release_if_done(trainer: Trainer) -> None:
    """Once only reserved rows are left, let the model have them. The one without is still scored."""
    ledger = trainer.store.ledger

    def is_done(state: State) -> bool:
        if state.judged:
            return False  # a judge's word finishes no row, and only the audit can measure it
        held_out = reserve(state)
        if not len(held_out) or not trainer.has_only_reserve(state):
            return False
        return not state.pending() and not any(map(state.awaits_answer, audit_gaps(state)))

    with ledger.reading() as state:
        if not is_done(state):
            return
    record = trainer.current().record
    with suppress(Unwritable), ledger.writing() as state:
        if is_done(state):
            ledger.add_release(record and record.id)
