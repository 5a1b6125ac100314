"""Learn how a table's columns matter, from a Gaussian process's marginal likelihood."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextlabel.data.duplicates import fingerprints
from nextlabel.data.linalg import squared_distances
from nextlabel.models.default.kernels import BIAS, Blocks, Kernel, Matern, inverse_root
from nextlabel.models.default.preprocessor import Preprocessor

TUNING_ROWS = 400
FIRST_STEP, FIRST_MIXING_STEP = 0.5, 0.4
"""Of a logarithm, and of a mixing weight in prior deviations."""
SHARED_VARIANCE = 2.0
"""The prior variance of the logarithms of the noise, and of the scale that all columns share."""
LEAST_NOISE, ROUNDING = 1e-3, 3e-5
"""The noise must outweigh the rounding errors in a kernel, which grow with the farthest row."""
GUIDING_SHARE, LEAST_GUIDING_NOISE = 0.15, 5e-3


class Process(NamedTuple):
    """What a Gaussian process expects of one block, before any label."""

    block: str
    column_variance: float
    """Of each column's log scale. The greater it is, the sooner a few columns take over."""
    mixing_variance: float = 0.0
    """Of how much the numeric columns, together, add to each one of them."""
    trend: float = 0.0
    """The weight of a linear kernel, which carries a slope on beyond the labelled rows."""
    most_detail: float = 0.0
    """The share of the noise that, given enough labels, is taken for detail."""
    spread: float = 1.5
    """The rows' total variance once they are scaled."""
    noise: float = 0.22
    steps: int = 7
    most_labels: float = np.inf
    """With more, it adds too little to be worth its time."""


# The first of each guides the picks.
FOR_CLASSES = (
    Process("ramps", 1.0, most_detail=0.8),
    Process("plain", 0.5, 0.6),
    Process("near", 0.36, most_labels=1000),
)
FOR_NUMBERS = tuple(
    Process(*own, trend=1.0, spread=0.7, noise=0.08, steps=8)
    for own in (("ramps", 1.5, 0.0), ("plain", 1.0, 0.4))
)
FOR_WIDE_TABLES = (Process("even", 0.36, noise=0.135),)


def processes_for(rows: Blocks, wanted: Sequence[Process] = FOR_CLASSES) -> list[Process]:
    """Those that suit these labelled rows. There are none without a table."""
    suitable = wanted if "ramps" in rows.named else FOR_WIDE_TABLES
    return [one for one in suitable if one.block in rows.named and len(rows) <= one.most_labels]


def guiding_noise(kernel: Kernel, noise: float) -> float:
    """The noise by which to pick rows.

    What a table's process takes for noise is largely detail that it cannot follow. More labels at
    the same spot would not average that out, so picks are spread as if there were little of it.
    """
    return max(GUIDING_SHARE * noise, LEAST_GUIDING_NOISE) if isinstance(kernel, Matern) else noise


def table_kernels(
    preprocessor: Preprocessor,
    rows: Blocks,
    y: np.ndarray,
    random: np.random.Generator,
    wanted: Sequence[Process] = FOR_CLASSES,
) -> list[tuple[Matern, float]]:
    """Each process's kernel and noise. `y` is one-hot classes, or a column of numbers."""
    found, targets = [], (y - y.mean(axis=0))[:, y.any(axis=0)]
    for process in processes_for(rows, wanted):
        few = random.permutation(len(rows))[:TUNING_ROWS]
        kernel, noise = learn_kernel(preprocessor, process, rows, targets, few)
        # What looks like noise among the few rows is partly detail, which all of them can resolve.
        detail = min(1 - len(few) / len(rows), process.most_detail) * (noise - LEAST_NOISE)
        found.append((replace(kernel, detail=detail), noise - detail))
    return found


def learn_kernel(
    preprocessor: Preprocessor,
    process: Process,
    rows: Blocks,
    targets: np.ndarray,
    chosen: np.ndarray,
) -> tuple[Matern, float]:
    """The likeliest kernel and noise, by the centred targets of the `chosen` rows alone.

    There is a log scale for each source column, one that all share, a log noise, and the weights
    that mix the numeric columns, which lets a kernel follow a slanting boundary or a ratio. All have
    normal priors. Steps follow the slope's sign (Rprop), so there is no rate to tune.
    """
    assert preprocessor.table is not None
    block, columns = process.block, rows.named[process.block]
    centre, base = columns.mean(axis=0), process.spread / (columns.var(axis=0).sum() + 1e-9)
    reach = np.square(np.ptp(columns, axis=0))
    columns, targets = _without_copies(columns[chosen] - centre, targets[chosen])
    distinct, sources = np.unique(preprocessor.table.sources[block], return_inverse=True)
    mixed = len(preprocessor.table.knots) if process.mixing_variance else 0
    sizes, each_weight = [len(distinct), 2, mixed**2], process.mixing_variance / max(mixed, 1)
    prior_variance = np.repeat([process.column_variance, SHARED_VARIANCE, each_weight], sizes)
    step = np.repeat([FIRST_STEP, FIRST_STEP, FIRST_MIXING_STEP * each_weight**0.5], sizes)
    found, previous = np.zeros((2, sum(sizes)))
    logs, shared, weights = np.split(found, np.cumsum(sizes[:2]))  # views, which follow `found`

    def unpacked() -> tuple[Matern, float]:
        scales = np.sqrt(base * np.exp(logs[sources] + shared[0])).astype(np.float32)
        mixing = weights.reshape(mixed, mixed).astype(np.float32) if mixed else None
        floor = LEAST_NOISE + ROUNDING * reach @ scales**2
        noise = float(floor + process.noise * np.exp(shared[1]))
        return Matern(block, centre, scales, mixing, process.trend), noise

    for _ in range(process.steps):
        kernel, noise = unpacked()
        points, scaled = kernel.placed(columns), columns * kernel.scales
        by_point, by_noise = likelihood_slopes(points, targets, noise, process.trend)
        by_weight = scaled[:, :mixed].T @ by_point[:, :mixed]
        if kernel.mixing is not None:
            by_point[:, :mixed] += by_point[:, :mixed] @ kernel.mixing.T
        by_log = np.bincount(sources, (scaled * by_point).sum(axis=0) / 2)
        slope = np.r_[by_log, by_log.sum(), noise * by_noise, by_weight.ravel()]
        slope -= found / prior_variance
        step *= np.where(slope * previous < 0, 0.5, 1.15)
        found += np.sign(slope) * step.clip(max=1)
        previous = slope
    return unpacked()


def _without_copies(columns: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct row, with its mean target. Copies that agree would pass for a lack of noise."""
    copies: dict[Hashable, list[int]] = {}
    for at, key in enumerate(fingerprints(columns)):
        copies.setdefault(key, []).append(at)
    sizes, order = np.array([*map(len, copies.values())]), np.concatenate([*copies.values()])
    starts = sizes.cumsum() - sizes
    means = np.add.reduceat(targets[order], starts) / sizes[:, None]
    return columns[order[starts]], means.astype(np.float32)


def likelihood_slopes(
    points: np.ndarray, targets: np.ndarray, noise: float, trend: float
) -> tuple[np.ndarray, float]:
    """Of the log marginal likelihood, by each point's coordinates and by the noise.

    The kernel's amplitude is at its best. One-hot targets have one column more than they are free in.
    """
    apart = np.sqrt(squared_distances(points, points))
    decay, outputs = np.exp(-np.minimum(apart, 50)), max(targets.shape[1] - 1, 1)
    gram = (1 + apart) * decay + BIAS
    if trend:
        gram += trend * (points @ points.T)
    root = inverse_root(gram, noise, gram.dtype.type)
    precision = root.T @ root
    dual = precision @ targets
    amplitude = (dual * targets).sum() / (len(points) * outputs) + 1e-9
    by_gram = dual @ (dual.T / amplitude) - outputs * precision  # twice the slope
    pull = by_gram * decay
    by_point = -pull.sum(axis=1)[:, None] * points
    if trend:
        pull += trend * by_gram
    return by_point + pull @ points, float(by_gram.trace() / 2)
