"""The estimate for numbers or preferences, running or frozen."""

from nextlabel.evaluation.latest_audit import latest_estimate
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Fit
from nextlabel.tasks.kinds import NUMBER
from nextlabel.tasks.preference.estimate import PreferenceEstimate, preference_estimate
from nextlabel.tasks.regression.estimate import NumberEstimate, number_estimate


def other_estimate(ledger: Ledger, fit: Fit | None) -> NumberEstimate | PreferenceEstimate:
    estimate = number_estimate if ledger.state.kind == NUMBER else preference_estimate
    return latest_estimate(ledger, fit, estimate)[0]
