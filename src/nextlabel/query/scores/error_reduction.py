"""Expected error reduction (Roy and McCallum, 2001): the pool's risk after one more label.

Each function gives the risk after each candidate is labelled with each class, as
`(candidates, classes)`. The model's own probabilities stand in for the pool's unknown labels.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import inv

from nextlabel.data.pool import Pool
from nextlabel.data.softmax import softmax
from nextlabel.query.scores.gradients import curvature, information
from nextlabel.query.scores.uncertainty import entropy, least_confidence

Loss = Callable[[np.ndarray], np.ndarray]
LOSSES: dict[str, Loss] = {"0/1": least_confidence, "log": entropy}
NEWTON_STEPS = 12
LONGEST_STEP = 2.0


def _logits(proba: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(proba, 1e-30))
    return logs[:, 1:] - logs[:, :1] if proba.shape[1] == 2 else logs


def _proba(logits: np.ndarray, axis: int = -1) -> np.ndarray:
    """It may overwrite `logits`."""
    if logits.shape[axis] == 1:
        logits = np.concatenate([np.zeros_like(logits), logits], axis)
    return softmax(logits, axis)


def _risk(logits: np.ndarray, loss: Loss) -> np.ndarray:
    """From `(candidates, classes, logits, targets)`."""
    return loss(_proba(logits, axis=2).swapaxes(2, 3)).mean(axis=2, dtype=np.float64)


def _residuals(proba: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Each new label's residual once the head has moved towards it: `(candidates, classes, logits)`.

    The logits move by `spread @ residual`, which makes a small equation for Newton's method.
    """
    (size, classes), logits = proba.shape, spread.shape[-1]
    start, labels = _logits(proba)[:, None, :], np.eye(classes)[:, -logits:]
    residual, spread = np.zeros((size, classes, logits)), spread[:, None]
    for _ in range(NEWTON_STEPS):
        moved = _proba(start + (spread @ residual[..., None])[..., 0])
        bend = curvature(moved.reshape(-1, classes)).reshape(size, classes, logits, logits)
        miss = labels - moved[..., -logits:] - residual
        step = np.linalg.solve(np.eye(logits) + bend @ spread, miss[..., None])
        longest = np.abs(spread @ step).max(axis=2)
        residual += step[..., 0] * (LONGEST_STEP / np.maximum(longest, LONGEST_STEP))
        if longest.max() < 1e-4:
            break
    return residual


Seen = tuple[np.ndarray, np.ndarray]
"""Some rows' probabilities, and their features."""


def logistic_risks(
    labelled: Seen, targets: Seen, candidates: Seen, ridge: np.ndarray, loss: Loss
) -> np.ndarray:
    """One Newton step of a logistic head from where it stands, and one correction to it.

    `ridge` is each feature's penalty. The correction puts right how the labelled rows' curvature
    changes, which matters because the first-order effects of the possible labels cancel.
    """
    (known_proba, known), (target_proba, target_rows) = labelled, targets
    classes, width, kind = known_proba.shape[1], known.shape[1], target_rows.dtype
    logits = 1 if classes == 2 else classes
    hessian = information(known_proba, known)
    hessian[np.diag_indices_from(hessian)] += np.tile(ridge, logits)
    covariance = inv(hessian, overwrite_a=True).astype(kind)
    known, known_logits = known.astype(kind), _logits(known_proba).T.astype(kind)
    known_proba = known_proba.T[-logits:].astype(kind)
    target_logits = _logits(target_proba).T.astype(kind)

    def along(steps: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (steps.reshape(-1, width) @ rows.T).reshape(*steps.shape[:-1], len(rows))

    def risks(rows: np.ndarray, where: slice) -> np.ndarray:
        size = len(rows)
        response = (rows @ covariance.reshape(logits, width, -1)).swapaxes(0, 1)
        spread = (response.reshape(size, -1, width) @ rows[:, :, None]).reshape(
            size, logits, logits
        )
        proba = candidates[0][where].astype(float)
        residual = _residuals(proba, spread.astype(float))
        steps = (residual.astype(kind) @ response).reshape(size, classes, logits, width)

        shift = along(steps, known)
        missed = _proba(known_logits + shift, axis=2)[:, :, -logits:] - known_proba
        missed -= known_proba * (shift - (known_proba * shift).sum(axis=2, keepdims=True))
        slope = (missed.reshape(-1, len(known)) @ known).reshape(size * classes, -1)
        correction = (slope @ covariance).reshape(steps.shape)
        # The new row resists the correction, as it would any move of its logits.
        bend = curvature(_proba(_logits(proba)[:, None] + residual @ spread).reshape(-1, classes))
        bend = bend.reshape(size, classes, logits, logits)
        own = correction @ rows[:, None, :, None]
        resisted = np.linalg.solve(np.eye(logits) + bend @ spread[:, None], bend @ own)[..., 0]
        steps -= correction - (resisted.astype(kind) @ response).reshape(steps.shape)
        return _risk(target_logits + along(steps, target_rows), loss)

    cells = 8 * classes * logits * max(len(known), len(target_rows), width)
    return np.concatenate(Pool(candidates[1].astype(kind)).each_block(risks, min(cells, 2**17)))


Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]


def kernel_risks(
    labelled: Seen, targets: Seen, candidates: Seen, kernel: Kernel, loss: Loss, *, averaged: bool
) -> np.ndarray:
    """The same step for a Gaussian process on the logits, whose classes share one covariance.

    With `averaged`, the model's probabilities are means over its doubt about the logits, so they
    also sharpen as a label lessens that doubt (by MacKay's approximation).
    """
    known_proba, known = labelled
    classes = known_proba.shape[1]
    logits = 1 if classes == 2 else classes

    def bend(proba: np.ndarray) -> np.ndarray:
        """Curvature, averaged over the directions in which the logits can differ."""
        return np.maximum(1 - (proba**2).sum(axis=-1), 0) / (2 if classes == 2 else classes - 1)

    def attenuation(variance: np.ndarray) -> np.ndarray:
        return np.sqrt(1 + averaged * np.pi / 8 * np.maximum(variance, 0))

    def variance_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        to_known = kernel(rows, known)
        explained = to_known @ precision
        variance = kernel(rows, rows).diagonal() - np.vecdot(explained, to_known)
        return np.maximum(variance, 0), explained

    root = np.sqrt(bend(known_proba))
    inner = np.eye(len(root)) + root[:, None] * kernel(known, known) * root
    precision = root[:, None] * inv(inner) * root
    to_targets, target_variance = kernel(known, targets[1]), variance_of(targets[1])[0]
    target_logits = (_logits(targets[0]).T * attenuation(target_variance)).astype(np.float32)

    def risks(rows: np.ndarray, where: slice) -> np.ndarray:
        own, explained = variance_of(rows)
        shared = (kernel(rows, targets[1]) - explained @ to_targets)[:, None]
        own = own[:, None, None]
        start = _logits(candidates[0][where].astype(float))[:, None] * attenuation(own)
        residual = _residuals(_proba(start.copy())[:, 0], own * np.eye(logits))
        weight = bend(_proba(start + own * residual))[..., None]
        left = attenuation(target_variance - shared**2 * weight / (1 + weight * own)).astype(
            np.float32
        )
        shift = residual.astype(np.float32)[..., None] * shared.astype(np.float32)[:, None]
        return _risk((target_logits + shift) / left[:, :, None], loss)

    cells = 4 * classes * logits * max(targets[1].shape[0], classes)
    return np.concatenate(Pool(candidates[1]).each_block(risks, cells))
