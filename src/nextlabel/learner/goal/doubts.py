"""Correct the model's doubts by how such guesses have fared so far."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from nextlabel.evaluation.goal import Coverage, is_wrong
from nextlabel.project.sweeps import Guesses

LOG_ODDS = np.linspace(-12, 12, 97)
"""Doubts are rounded to these."""
SHIFTS = np.linspace(-8, 8, 41)
"""A model may be off by one of these in the log odds of every guess."""
FLOORS, FLOOR_PRIOR = np.r_[0, np.geomspace(0.001, 0.256, 9)], np.r_[2, 0.7 ** np.arange(9)]
"""It may also be wrong on one of these shares of the rows, however sure it is."""
FREEDOM = 5
"""The shift's prior is Student's t, so that a model which is far off is soon found out."""
TELLING = 0.2
"""Near a toss-up a model is about right however wrong it is of the rows that a sweep takes."""
MOST_WEIGHED = 5000
OF_A_MODEL, OF_A_LABEL = (0, 0.6), (-2, 1.2)
"""The shift's prior mean and deviation. A label that a row came with is right far more often than
a model without it thinks."""


class Curve(NamedTuple):
    """The true log odds of being wrong, at each of `LOG_ODDS`."""

    means: np.ndarray
    deviations: np.ndarray

    def doubts(self, doubts: np.ndarray, deviations: float = 0) -> np.ndarray:
        curve = np.maximum.accumulate(self.means + deviations * self.deviations)
        return expit(np.interp(logit(doubts.astype(float).clip(0, 1)), LOG_ODDS, curve))


class Correction(NamedTuple):
    of_model: Curve
    of_labels: Curve

    def doubts(self, guesses: Guesses, deviations: float = 0) -> np.ndarray:
        found, are_labels = self.of_model.doubts(guesses.doubts, deviations), guesses.are_labels
        found[are_labels] = self.of_labels.doubts(guesses.doubts[are_labels], deviations)
        return found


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
        fit_curve(doubts, wrong, of_model, OF_A_MODEL),
        fit_curve(doubts, wrong, of_labels, OF_A_LABEL),
    )


def fit_curve(
    doubts: np.ndarray, wrong: np.ndarray, weights: np.ndarray, prior: tuple[float, float]
) -> Curve:
    """By the posterior of the shift and the floor, on a grid."""
    bins = np.interp(logit(doubts.clip(0, 1)), LOG_ODDS, range(len(LOG_ODDS))).round().astype(int)
    misses, hits = (np.bincount(bins, weights * one, len(LOG_ODDS)) for one in (wrong, 1 - wrong))
    floors, shifted = FLOORS[:, None, None], expit(LOG_ODDS + SHIFTS[:, None])
    chances = floors + (1 - floors) * shifted
    log_weights = (
        np.log(chances) @ misses + np.log1p(-chances) @ hits + np.log(FLOOR_PRIOR)[:, None]
    )
    log_weights -= (FREEDOM + 1) / 2 * np.log1p(((SHIFTS - prior[0]) / prior[1]) ** 2 / FREEDOM)
    posterior, odds = softmax(log_weights), logit(chances)
    means = np.tensordot(posterior, odds, 2)
    return Curve(means, np.sqrt(np.tensordot(posterior, (odds - means) ** 2, 2)))
