"""A test of "at most so many of these rows are wrong" that may be looked at after every answer.

Rows are drawn without replacement. A gambler who doubts a claim bets, before each answer, that the
odds of what the claim needs are lower than it says. If the claim is true no bet is favourable, so
his wealth ever reaches 1 / risk with a chance of at most `risk` (Ville's inequality).
"""

from dataclasses import dataclass

import numpy as np

ODDS_RATIOS = (np.arange(16) + 0.5) / 16
SHOWN, REFUTED, OPEN = "shown", "refuted", "open"
TRIAL_RUNS = 41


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
        even = np.full(len(ODDS_RATIOS), 1 / len(ODDS_RATIOS))
        stakes = (even + np.eye(len(even))[0]) / 2 if self.expects_none else even
        needed = self.size - self.allowed
        shown = _wealth(wrong, self.allowed + 1, self.size, stakes) >= 1 / self.risk
        refuted = _wealth(~wrong, needed, self.size, even) >= 1 / self.risk
        shown |= np.cumsum(~wrong) >= needed
        refuted |= np.cumsum(wrong) > self.allowed
        if needed <= 0:
            return SHOWN, 0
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

    def cost(self, wrong_share: float, most: int) -> tuple[int, float]:
        """The median number of answers if that share is wrong, and how often it ends in success."""
        random, wrong = np.random.default_rng(0), round(wrong_share * self.size)
        runs = [
            self.play(random.choice(self.size, min(most, self.size), replace=False) < wrong)
            for _ in range(TRIAL_RUNS if wrong else 1)
        ]
        verdicts, lengths = zip(*runs, strict=True)
        return int(np.median(lengths)), verdicts.count(SHOWN) / len(runs)
