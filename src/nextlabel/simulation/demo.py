"""The two-class experiment from the chapter "Active Learning" of Nguyen's Advanced Data Analysis."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from nextlabel.simulation.result import Simulation
from nextlabel.simulation.runs import simulate

CENTRES = np.array([[-2, -2], [2, 2], [-2, 2], [2, -2]])
SPREAD = 1.4


def crossed_blobs(rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Four overlapping blobs, whose class is their diagonal, as `x1`, `x2` and their product."""
    blob = np.arange(rows) * 4 // rows
    points = CENTRES[blob] + SPREAD * random.standard_normal((rows, 2))
    return np.column_stack([points, points.prod(axis=1)]), blob // 2


def plain_logistic() -> LogisticRegression:
    return LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000)


def demo(seed: int = 0, runs: int = 15) -> Simulation:
    random = np.random.default_rng(seed)
    pool, test = crossed_blobs(4000, random), crossed_blobs(2000, random)
    return simulate(
        *pool, strategies="margin", model=plain_logistic(), test=test, runs=runs, seed=seed
    )
