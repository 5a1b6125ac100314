"""The end of the audit."""

import numpy as np

from nextlabel.audit.figures import figures
from nextlabel.audit.reserve import reserve
from nextlabel.ledger.state import State
from nextlabel.loop.fitting import Fitter


def release_if_done(fitter: Fitter) -> None:
    """Once only reserved rows are left, freeze the estimate and let the model have them."""
    ledger = fitter.store.ledger

    def is_done(state: State) -> bool:
        if state.judged:
            return False  # a judge's word finishes no row, and only the audit can measure it
        held_out = reserve(state)
        if not len(held_out) or len(state.standing) + len(held_out) < state.rows:
            return False
        outside = len(state.standing) - int(np.isin(held_out, list(state.standing)).sum())
        return outside + len(held_out) == state.rows and not state.pending()

    with ledger.reading() as state:
        if not is_done(state):
            return
    record = fitter.current().record
    with ledger.writing() as state:
        if is_done(state):
            last = figures(ledger).to_json()
            frozen = last["estimate"] and last["estimate"] | {"curve": last["curve"]}
            ledger.add_release(record and record.id, frozen)
