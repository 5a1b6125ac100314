"""Each kind of answer has its own way to fit, to pick and to predict."""

from collections.abc import Callable
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.models.accept import as_estimator
from nextlabel.project.store import Store
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.fitting import Trainer
from nextlabel.tasks.kinds import CLASSES, NUMBER, PREFERENCE
from nextlabel.tasks.picking import PairPicker, Picker
from nextlabel.tasks.predictors import ClassPredictor, NumberPredictor, PairPredictor, Predictor
from nextlabel.tasks.preference.fitting import PairTrainer
from nextlabel.tasks.regression.fitting import NumberTrainer

FITTERS = {CLASSES: Trainer, NUMBER: NumberTrainer, PREFERENCE: PairTrainer}
PICKERS = {CLASSES: Picker, NUMBER: Picker, PREFERENCE: PairPicker}
PREDICTORS: dict[str, Callable[[Trainer], Predictor]] = {
    CLASSES: ClassPredictor,
    NUMBER: NumberPredictor,
    PREFERENCE: PairPredictor,
}


def checked_model(model: Any, kind: str) -> Any:
    if model is not None and kind == PREFERENCE:
        raise NextlabelError("Preferences have their own model. To steer it, pass features=.")
    return as_estimator(model, to_refit=True, numbers=kind == NUMBER)


def trainer_for(store: Store, model: Any = None) -> Trainer:
    kind = store.ledger.state.kind
    return FITTERS[kind](store, checked_model(model, kind))


def picker_for(trainer: Trainer, strategy: Strategy) -> Picker:
    return PICKERS[trainer.kind](trainer, strategy)


def predictor_for(trainer: Trainer) -> Predictor:
    return PREDICTORS[trainer.kind](trainer)
