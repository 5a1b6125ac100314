"""Each kind of answer has its own way to fit, to pick and to predict."""

from collections.abc import Callable
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.models.validation import as_estimator
from nextlabel.project.store import Store
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.fitting import Fitter
from nextlabel.tasks.kinds import CLASSES, NUMBER, PREFERENCE
from nextlabel.tasks.picking import PairPicker, Picker
from nextlabel.tasks.predictors import ClassPredictor, NumberPredictor, PairPredictor, Predictor
from nextlabel.tasks.preference.fitting import PairFitter
from nextlabel.tasks.regression.fitting import NumberFitter

FITTERS = {CLASSES: Fitter, NUMBER: NumberFitter, PREFERENCE: PairFitter}
PICKERS = {CLASSES: Picker, NUMBER: Picker, PREFERENCE: PairPicker}
PREDICTORS: dict[str, Callable[[Fitter], Predictor]] = {
    CLASSES: ClassPredictor,
    NUMBER: NumberPredictor,
    PREFERENCE: PairPredictor,
}


def checked_model(model: Any, kind: str) -> Any:
    if model is not None and kind == PREFERENCE:
        raise NextlabelError("Preferences have their own model. To steer it, pass features=.")
    return as_estimator(model, to_refit=True, numbers=kind == NUMBER)


def fitter_for(store: Store, model: Any = None) -> Fitter:
    kind = store.ledger.state.kind
    return FITTERS[kind](store, checked_model(model, kind))


def picker_for(fitter: Fitter, strategy: Strategy) -> Picker:
    return PICKERS[fitter.kind](fitter, strategy)


def predictor_for(fitter: Fitter) -> Predictor:
    return PREDICTORS[fitter.kind](fitter)
