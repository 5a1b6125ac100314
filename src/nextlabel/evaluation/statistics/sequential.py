"""A test of "at most so many of these rows are wrong" that may be looked at after every answer.

Rows are drawn without replacement. A gambler who doubts a claim bets, before each answer, that the
odds of what the claim needs are lower than it says. If the claim is true no bet is favourable, so
his wealth ever reaches 1 / risk with a chance of at most `risk` (Ville's inequality).
"""

from dataclasses import dataclass

import numpy as np

ODDS_RATIOS = (np.arange(16) + 0.5) / 16
SHOWN, REFUTED, OPEN = "shown", "refuted", "open"
TRIAL_RUNS = 100


def _wealth(events: np.ndarray, claimed: int, size: int, stakes: np.ndarray) -> np.ndarray:
    """After each draw, against the claim that `claimed` or more of `size` rows are events."""
    before = np.cumsum(events) - events
    chance = ((claimed - before) / (size - np.arange(len(events)))).clip(0, 1)[:, None]
    gains = events[:, None] * np.log(ODDS_RATIOS) - np.log1p(chance * (ODDS_RATIOS - 1))
    return np.exp(np.cumsum(gains, axis=0).clip(-50, 50)) @ stakes


@dataclass(frozen=True)
class Bet:
    size: int
    allowed: int
    risk: float
    expects_none: bool = False
    """Stake half on finding no wrong row at all, as at the end of a screening."""

    def verdict(self, wrong: np.ndarray) -> tuple[str, int]:
        """What some outcomes in the order drawn say, and how many of them it took."""
        if self.allowed >= self.size:
            return SHOWN, 0
        even = np.full(len(ODDS_RATIOS), 1 / len(ODDS_RATIOS))
        stakes = (even + np.eye(len(even))[0]) / 2 if self.expects_none else even
        needed = self.size - self.allowed
        shown = _wealth(wrong, self.allowed + 1, self.size, stakes) >= 1 / self.risk
        refuted = _wealth(~wrong, needed, self.size, even) >= 1 / self.risk
        shown |= np.cumsum(~wrong) >= needed
        refuted |= np.cumsum(wrong) > self.allowed
        if not (ends := shown | refuted).any():
            return OPEN, len(wrong)
        at = int(ends.argmax())
        return REFUTED if refuted[at] else SHOWN, at + 1

    def play(self, wrong: np.ndarray) -> tuple[str, int]:
        """The verdict on a long run, reading no more of it than need be."""
        length = 512
        while (found := self.verdict(wrong[:length]))[0] == OPEN and length < len(wrong):
            length *= 4
        return found

    def fewest(self, most: int) -> int | None:
        """The answers that success takes if none is wrong, or None if that is over `most`."""
        verdict, answers = self.play(np.zeros(min(most, self.size), bool))
        return answers if verdict == SHOWN else None

    def cost(self, right: float, wrong: float, most: int) -> tuple[int, float]:
        """The median number of answers to a verdict, and how often that is a success, allowing for
        how little an earlier sample with so many right and wrong says of the truth."""
        random = np.random.default_rng(0)
        counts = np.rint(self.size * random.beta(wrong + 0.5, right + 0.5, TRIAL_RUNS))
        runs = [
            self.play(random.choice(self.size, min(most, self.size), replace=False) < count)
            for count in counts
        ]
        verdicts, lengths = zip(*runs, strict=True)
        return int(np.median(lengths)), verdicts.count(SHOWN) / TRIAL_RUNS


def chance_of_missing(relevant: np.ndarray, total: int, target: float, known: int = 0) -> float:
    """The p-value of "recall is below the target", from answers in the order screened.

    This is the ranked recall test of Callaghan and Müller-Hansen (2020).
    `total` counts these rows and the unread ones; `known` relevant rows came from elsewhere.

    >>> round(chance_of_missing(np.arange(1000) < 95, 2000, 0.95), 7)
    0.0207743
    """
    found = known + int(relevant.sum())
    return chance_that_so_many_are_left(relevant, total, int(found / target + 1e-9) + 1 - found)


def chance_that_so_many_are_left(relevant: np.ndarray, total: int, missed: int) -> float:
    """The p-value of "at least `missed` of the unread rows are relevant"."""
    if missed > (unread := total - len(relevant)):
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
