"""Active picks against random ones, at the same number of labels and on the same rows."""

from dataclasses import dataclass

from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.project.state import State

BASELINE = "baseline"
FEWEST_FOR_BASELINE = 30
AHEAD, BEHIND, LEVEL, TOO_EARLY = "ahead", "behind", "not ahead", "too early"
SMALL_LEAD = 0.03


@dataclass(frozen=True)
class Baseline:
    labels: int
    """How many each side had, beside the imported ones that both had."""
    imported: int
    active: Interval
    random: Interval
    lead: Interval

    @property
    def verdict(self) -> str:
        if self.lead.low > 0 or self.lead.high < 0:
            return AHEAD if self.lead.low > 0 else BEHIND
        return LEVEL if self.lead.high < SMALL_LEAD else TOO_EARLY


def recorded_baseline(state: State) -> Baseline | None:
    """The last one worked out, unless it was of other classes."""
    found = state.findings.get(BASELINE)
    if not found or found["basis"][1] != list(state.classes.names):
        return None
    intervals = (Interval(**found[name]) for name in ("active", "random", "lead"))
    return Baseline(found["labels"], found["imported"], *intervals)
