"""Options that keep any strategy from its usual failures."""

from dataclasses import replace

import numpy as np

from nextlabel.models.calibration import CALIBRATIONS
from nextlabel.models.held_out import held_out_proba
from nextlabel.models.validation import as_estimator
from nextlabel.notes import note
from nextlabel.query.batches.top import top
from nextlabel.query.round import Round

FEWEST_TO_CALIBRATE = 10


def with_calibration(round_: Round, method: str) -> Round:
    """A round whose probabilities are corrected by how the model does on labels it has not seen."""
    rows, y = round_.labelled("Calibration is fitted on held-out predictions for the labelled rows")
    as_estimator(round_.model.estimator, to_refit=True)
    proba, truth = held_out_proba(round_.model, rows, y, round_.generator("folds"))
    if len(truth) < FEWEST_TO_CALIBRATE:
        note(f"Probabilities are not calibrated yet: that needs {FEWEST_TO_CALIBRATE} labels.")
        return round_
    return replace(round_, calibration=CALIBRATIONS[method](proba, truth))


def without_outliers(round_: Round, share: float, k: int) -> Round:
    """Leave out that share of the candidates, the loneliest, as long as `k` remain."""
    keep = max(len(round_) - round(share * len(round_)), k)
    return round_.narrowed(np.sort(top(round_.density, keep, round_.tie_keys)))
