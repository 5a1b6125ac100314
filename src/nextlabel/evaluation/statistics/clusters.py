"""How much less a sample says when its rows come in groups."""

import numpy as np

PRIOR_GROUPS = 2


def design_effect(values: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one independent row, for the mean of values that are -1, 0 or 1.

    A sample with few errors cannot show whether errors come in groups. So it starts from the worst
    case, that a group's rows are all alike, and moves to what is seen as more groups show some.

    >>> design_effect(np.ones(40), np.arange(40) // 4)
    4.0
    """
    if groups is None or not len(values):
        return 1.0
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    worst, deviations = float(sizes @ sizes / len(values)), values - values.mean()
    if worst == 1 or len(sizes) < 3 or not deviations.any():
        return worst
    telling = len(np.unique(codes[values != np.round(np.median(values))]))
    totals = np.bincount(codes, deviations)
    # The last factor allows for a variance that is itself estimated, as Student's t does.
    seen = (totals @ totals) / (deviations @ deviations) * (1 + 3.5 / (len(sizes) - 1))
    return _between(worst, seen, telling)


def pairs_effect(values: np.ndarray, pairs: np.ndarray) -> float:
    """The design effect of pairs that share items. At most half of a pair's variance is one item's.

    >>> [pairs_effect(np.ones(2), np.array([[0, 1], [third, 3]])) for third in (2, 1)]
    [1.0, 1.5]
    """
    _, codes, times = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    worst, deviations = float(times @ times / len(values) / 2), values - values.mean()
    if not deviations.any():
        return worst
    totals = np.bincount(codes, deviations.repeat(2))
    telling = min(values.sum(), (1 - values).sum())
    seen = (totals @ totals) / (deviations @ deviations) - 1
    return _between(worst, seen, telling)


def _between(worst: float, seen: float, telling: float) -> float:
    """Nearer to what is `seen` the more groups tell of it, and never under 1."""
    return float(max((telling * seen + PRIOR_GROUPS * worst) / (telling + PRIOR_GROUPS), 1))
