"""Each kind of answer has its own fitter."""

from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.loop.comparing import PairFitter, draw_audit
from nextlabel.loop.fitting import Fitter
from nextlabel.loop.measuring import NumberFitter
from nextlabel.models.accept import as_estimator
from nextlabel.store.store import Store
from nextlabel.tasks.kinds import NUMBER, PREFERENCE


def checked_model(model: Any, kind: str) -> Any:
    if model is not None and kind == PREFERENCE:
        raise NextlabelError("Preferences have their own model. To steer it, pass features=.")
    return as_estimator(model, to_refit=True, numbers=kind == NUMBER)


def fitter_for(store: Store, model: Any = None) -> Fitter:
    kind = store.ledger.state.kind
    if kind == PREFERENCE:
        draw_audit(store)
    fitter = {NUMBER: NumberFitter, PREFERENCE: PairFitter}.get(kind, Fitter)
    return fitter(store, checked_model(model, kind))
