"""Correct the model's doubts by how such guesses have fared so far."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from nextlabel.evaluation.goal import Coverage, is_wrong
from nextlabel.project.sweeps import Guesses

LEAST_DOUBT = 1e-5
SHIFTS = np.linspace(-8, 8, 81)
"""Of the log odds that a guess is wrong."""
FREEDOM = 5
"""The prior is Student's t, so that a model which is far off is soon found out."""
TELLING = 0.2
"""Near a toss-up a model is about right however wrong it is of the rows that a sweep takes."""
MOST_WEIGHED = 5000


class Shift(NamedTuple):
    mean: float
    deviation: float


OF_A_MODEL, OF_A_LABEL = Shift(0, 0.6), Shift(-2, 1.2)
"""Priors. A label that a row came with is right far more often than a model without it thinks."""


class Correction(NamedTuple):
    of_model: Shift
    of_labels: Shift

    def doubts(self, guesses: Guesses, deviations: float = 0) -> np.ndarray:
        model, labels = (mean + deviations * deviation for mean, deviation in self)
        return expit(_log_odds(guesses.doubts) + np.where(guesses.are_labels, labels, model))


def _log_odds(doubts: np.ndarray) -> np.ndarray:
    return logit(doubts.astype(float).clip(LEAST_DOUBT, 1 - LEAST_DOUBT))


def correction(cover: Coverage) -> Correction:
    """From every recorded guess that a person then answered. Those of older models count less."""
    state, outcomes = cover.state, []
    for sweep in state.sweeps.by_number.values():
        rows, values, doubts, are_labels = sweep.guesses
        for at in np.flatnonzero(cover.heard[rows])[-MOST_WEIGHED:].tolist():
            if state.is_current(row := rows.item(at), sweep.arrivals.item(at)):
                value = state.consensus.peoples_label(row)
                missed = value is None or is_wrong(state, values.item(at), value)
                outcomes.append((doubts[at], missed, are_labels[at], sweep.labels[at]))
    doubts, wrong, are_labels, labels = np.array(outcomes, float).reshape(-1, 4).T
    weights = ((labels + 1) / (max(labels.max(initial=0), len(state.labels)) + 1)) ** 2
    of_model, of_labels = weights * (1 - are_labels) * (doubts < TELLING), weights * are_labels
    return Correction(
        shift_of(doubts, wrong, of_model, OF_A_MODEL),
        shift_of(doubts, wrong, of_labels, OF_A_LABEL),
    )


def shift_of(doubts: np.ndarray, wrong: np.ndarray, weights: np.ndarray, prior: Shift) -> Shift:
    """The posterior of one shift for all the log odds."""
    odds = _log_odds(doubts) + SHIFTS[:, None]
    away = (SHIFTS - prior.mean) / prior.deviation
    log_weights = (wrong * odds - np.logaddexp(0, odds)) @ weights
    log_weights -= (FREEDOM + 1) / 2 * np.log1p(away**2 / FREEDOM)
    posterior = np.exp(log_weights - log_weights.max())
    mean = np.average(SHIFTS, weights=posterior)
    return Shift(mean, np.sqrt(np.average((SHIFTS - mean) ** 2, weights=posterior)))
