"""Softmax without a copy, since it runs on every row of a pool."""

import numpy as np


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    """In place."""
    logits -= logits.max(axis=axis, keepdims=True)
    np.exp(logits, out=logits)
    logits *= 1 / logits.sum(axis=axis, keepdims=True)
    return logits
