"""The estimate for numbers or preferences, running or frozen."""

from nextlabel.audit.ended import latest_estimate
from nextlabel.audit.numbers import NumberEstimate, number_estimate
from nextlabel.audit.preferences import PreferenceEstimate, preference_estimate
from nextlabel.ledger.ledger import Ledger
from nextlabel.ledger.records import Fit
from nextlabel.tasks.kinds import NUMBER


def other_estimate(ledger: Ledger, fit: Fit | None) -> NumberEstimate | PreferenceEstimate:
    estimate = number_estimate if ledger.state.kind == NUMBER else preference_estimate
    return latest_estimate(ledger, fit, estimate)[0]
