"""How far raters agree beyond chance."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nextlabel.evaluation.statistics.intervals import TAIL, Interval

RESAMPLES = 400


def krippendorff_alpha(
    units: Sequence[Sequence[float]], *, are_numbers: bool = False
) -> Interval | None:
    """Nominal or interval alpha, from each unit's two or more votes; None while every vote is the same.

    The interval is a Bayesian bootstrap of the units. Half a unit of full agreement and half of
    none are added to it, so that a few units that all agree do not look certain.

    >>> votes = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0])
    >>> round(krippendorff_alpha(list(votes)).value, 3)
    0.095
    """
    patterns = Counter(tuple(sorted(votes)) for votes in units)
    commonest = [vote for vote, _ in Counter(v for votes in units for v in votes).most_common()]
    if len(commonest) < 2:
        return None
    first, second = (min(commonest), max(commonest)) if are_numbers else commonest[:2]
    kinds = [*patterns, (first, second), (second, second)]
    sizes, places = np.array(list(map(len, kinds))), {vote: at for at, vote in enumerate(commonest)}
    # Votes are points, a class being a corner of its own, so that both kinds are sums of squares.
    sums, squares = np.zeros((len(kinds), 1 if are_numbers else len(places))), sizes.astype(float)
    for at, votes in enumerate(kinds):
        if are_numbers:
            centred = np.subtract(votes, commonest[0])
            sums[at], squares[at] = centred.sum(), centred @ centred
        else:
            np.add.at(sums[at], [places[vote] for vote in votes], 1)
    clashes = (sizes * squares - np.square(sums).sum(axis=1)) / (sizes - 1)

    def alpha(weights: np.ndarray) -> np.ndarray:
        votes = weights @ sizes
        by_chance = votes * (weights @ squares) - np.square(weights @ sums).sum(axis=-1)
        return 1 - (votes - 1) * (weights @ clashes) / by_chance

    seen = np.array([*patterns.values(), 0, 0], float)
    value = float(alpha(seen))
    seen[-2:] = 0.5
    drawn = np.random.default_rng(0).gamma(seen, size=(RESAMPLES, len(seen)))
    low, high = np.quantile(
        alpha(drawn * len(units) / drawn.sum(axis=1)[:, None]), [TAIL, 1 - TAIL]
    )
    return Interval(value, max(min(float(low), value), -1), max(float(high), value), len(units))
