"""The end of the audit."""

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
        if not len(held_out) or not fitter.has_only_reserve(state):
            return False
        return not state.pending()

    with ledger.reading() as state:
        if not is_done(state):
            return
    record = fitter.current().record
    with ledger.writing() as state:
        if is_done(state):
            last = figures(ledger).to_json()
            frozen = last["estimate"] and last["estimate"] | {"curve": last["curve"]}
            ledger.add_release(record and record.id, frozen)
