"""Which of several thresholds a random sample shows to keep errors under a rate.

Each threshold has a mixture of likelihood ratios, which by Ville's inequality may be looked at after
every answer. The risk is shared among the thresholds by the fallback procedure: they are tested
from the strictest on, and one that passes hands its risk to the next.
"""

from collections.abc import Sequence

import numpy as np

BETTER = np.array([0.05, 0.15, 0.25, 0.35, 0.5, 0.7])
"""The error rates that are bet on, as shares of the rate that is allowed."""
FIRST_RISK, LATER_RISK = 0.04, 0.01
STARTS = {1.0: 0.7, 0.6: 0.2, 0.3: 0.1}
"""Each start's coverage, as a share of the most promising one's, and its share of the risk."""


def risk_of(attempt: int) -> float:
    """Those of all attempts add up to 5%.

    >>> risk_of(1), risk_of(2), round(sum(map(risk_of, range(1, 9999))), 4)
    (0.04, 0.005, 0.05)
    """
    return FIRST_RISK if attempt == 1 else LATER_RISK / (attempt * (attempt - 1))


def evidence(right: np.ndarray, wrong: np.ndarray, allowed: float) -> np.ndarray:
    """In logs, against an error rate of `allowed` or more, from counts of any shape."""
    gains = np.log1p(-allowed * BETTER) - np.log1p(-allowed)
    logs = np.multiply.outer(right, gains) + np.multiply.outer(wrong, np.log(BETTER))
    return np.logaddexp.reduce(logs, axis=-1) - np.log(len(BETTER))


def counted(given: np.ndarray, is_answered: np.ndarray) -> np.ndarray:
    """Of the rows that each threshold labels, those before the first that lacks an answer.

    `given` is `(thresholds, rows)`, with the rows in the order drawn.
    """
    return given & ~np.logical_or.accumulate(given & ~is_answered, axis=1)


def best_evidence(errors: np.ndarray, allowed: float) -> float:
    """The most that any first few answers give. That is just before an error, or at the end."""
    ends = np.append(np.flatnonzero(errors), len(errors))
    wrong = np.arange(len(ends))
    return float(evidence(ends - wrong, wrong, allowed).max(initial=0))


def loosest_passed(
    counts: np.ndarray,
    wrong: np.ndarray,
    risks: np.ndarray,
    allowed: float,
    parts: Sequence[np.ndarray | bool] = (True,),
) -> int | None:
    """`counts` and `wrong` are `(thresholds, rows)`, strictest first, and each has its own risk.

    A threshold must pass on each of the `parts` of the rows. As it needs all, they share no risk.
    """
    found, handed_on = None, 0.0
    for at, (is_counted, is_wrong) in enumerate(zip(counts, wrong, strict=True)):
        if not (risk := handed_on + risks[at]):
            continue
        best = min(best_evidence(is_wrong[is_counted & part], allowed) for part in parts)
        found, handed_on = (at, risk) if best >= -np.log(risk) else (found, 0.0)
    return found


def shares_of_risk(coverage: np.ndarray, errors: np.ndarray, allowed: float) -> np.ndarray:
    """From forecasts that owe nothing to the sample. Most goes where a proof should be quickest."""
    rates, shares = errors.clip(1e-9, allowed), np.zeros(len(coverage))
    gain = rates * np.log(rates / allowed) + (1 - rates) * np.log((1 - rates) / (1 - allowed))
    best = coverage[(coverage * gain).argmax()] if gain.any() else 0.2
    for part, share in STARTS.items():
        shares[np.abs(coverage - part * best).argmin()] += share
    return shares


def answers_to_pass(
    right: int, wrong: int, rate: float, allowed: float, risk: float, most: int
) -> int | None:
    """How many more it takes if errors go on at `rate`, or None if that is over `most`."""
    more = np.arange(1, most + 1)
    passes = evidence(right + (1 - rate) * more, wrong + rate * more, allowed) >= -np.log(risk)
    return int(more[passes][0]) if passes.any() else None
