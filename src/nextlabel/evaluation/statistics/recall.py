"""The ranked recall test of Callaghan and Müller-Hansen (2020)."""

import numpy as np


def chance_of_missing(relevant: np.ndarray, total: int, target: float, known: int = 0) -> float:
    """The p-value of "recall is below the target", from answers in the order screened.

    `total` counts these rows and the unread ones; `known` relevant rows came from elsewhere.

    >>> round(chance_of_missing(np.arange(1000) < 95, 2000, 0.95), 7)
    0.0207743
    """
    found, unread = known + int(relevant.sum()), total - len(relevant)
    missed = int(found / target + 1e-9) + 1 - found
    if missed > unread:
        return 0.0
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, total + 1))))

    def log_ways(n: int, k: np.ndarray | int) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    # Of the last stretches that hold the same number of relevant rows, the longest says most.
    lengths = np.append(np.flatnonzero(relevant[::-1]), len(relevant)).tolist()
    least = 1.0
    for held, length in enumerate(lengths):
        successes, failures = held + missed, unread + length - held - missed
        drawn = np.arange(max(length - failures, 0), held + 1)
        ways = log_ways(successes, drawn) + log_ways(failures, length - drawn)
        least = min(least, float(np.exp(ways - log_ways(unread + length, length)).sum()))
    return least
