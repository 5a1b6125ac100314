"""A small network that learns to say what the project's model says, and the rows that it knows."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

Layers = list[tuple[np.ndarray, np.ndarray]]
HIDDEN, BATCH, STEPS = (256, 128), 128, (300, 8000)
EPOCHS, FEWER_EPOCHS = 40, 12
RATE, WARM_UP = 4e-3, 0.05
DECAY, WIDE_DECAY = 0.02, 0.3
MOST_CENTRES, ROWS_A_CENTRE, CENTRE_CELLS = 1024, 5, 2**19


def distil(
    inputs: np.ndarray,
    targets: np.ndarray,
    link: Callable[[np.ndarray], np.ndarray],
    noise: np.ndarray,
    is_table: bool,
    random: np.random.Generator,
) -> Layers:
    """By AdamW. With a canonical link, every loss's slope is `link(outputs) - targets`.

    `noise` is each input's chance of being dropped. Embeddings and words are many and already well
    laid out, so they get one hidden layer and more decay.
    """
    centre, variance = inputs.mean(axis=0), inputs.var(axis=0)
    scale = np.sqrt(variance + variance.mean() / 2 + 1e-12)
    inputs, targets = (inputs - centre) / scale, targets.astype(np.float32)
    hidden, decay = (HIDDEN, DECAY) if is_table else (HIDDEN[:1], WIDE_DECAY)
    shapes = list(pairwise([inputs.shape[1], *hidden, targets.shape[1]]))
    weights = [random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    biases = [np.zeros(width, np.float32) for _, width in shapes]
    moments = [(np.zeros_like(one), np.zeros_like(one)) for one in (*weights, *biases)]
    masks = ((random.random((8 * BATCH, len(noise))) >= noise) / (1 - noise)).astype(np.float32)
    epochs = EPOCHS if is_table or noise.any() else FEWER_EPOCHS
    steps = int(np.clip(epochs * len(inputs) / BATCH, *STEPS))
    for step in range(1, steps + 1):
        batch, start = random.integers(len(inputs), size=BATCH), random.integers(7 * BATCH)
        layers = [inputs[batch] * masks[start : start + BATCH]]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
        errors = [(link(layers[-1] @ weights[-1] + biases[-1]) - targets[batch]) / BATCH]
        for matrix, layer in zip(weights[:0:-1], layers[:0:-1], strict=True):
            errors.insert(0, (errors[0] @ matrix.T) * (layer > 0))
        slopes = [layer.T @ error for layer, error in zip(layers, errors, strict=True)]
        slopes += [error.sum(axis=0) for error in errors]
        rate = RATE * min(step / (WARM_UP * steps), 1 - step / (steps + 1))
        for values, slope, (mean, square) in zip((*weights, *biases), slopes, moments, strict=True):
            slope += 1e-12  # or an idle unit's moments would decay to denormals, which are slow
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            values *= 1 - rate * decay * (values.ndim > 1)
            values -= rate * (1 - 0.99**step) ** 0.5 * mean / (np.sqrt(square) + 1e-8)
    weights[0] /= scale[:, None]
    biases[0] -= centre @ weights[0]
    return list(zip(weights, biases, strict=True))


def outputs_of(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    for matrix, bias in layers[:-1]:
        inputs = np.maximum(inputs @ matrix + bias, 0)
    return inputs @ layers[-1][0] + layers[-1][1]


def centres_of(places: np.ndarray, seed: int) -> np.ndarray:
    """Points among the rows, such that any row like them is near to one."""
    from sklearn.cluster import KMeans

    distinct = np.unique(places, axis=0)
    most = min(MOST_CENTRES, CENTRE_CELLS // places.shape[1], max(places.shape[1] * 4, 256))
    if len(distinct) <= (size := max(min(most, len(places) // ROWS_A_CENTRE), 1)):
        return distinct
    return (
        KMeans(size, init="random", max_iter=5, n_init=1, random_state=seed)
        .fit(distinct)
        .cluster_centers_
    )
