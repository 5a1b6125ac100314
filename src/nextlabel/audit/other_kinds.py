"""The estimate for numbers or preferences, running or frozen."""

from dataclasses import fields
from typing import Any

from nextlabel.audit.numbers import NumberEstimate, number_estimate
from nextlabel.audit.preferences import PreferenceEstimate, preference_estimate
from nextlabel.audit.sample import NoEstimate
from nextlabel.ledger.records import Fit
from nextlabel.ledger.state import State
from nextlabel.statistics.intervals import Interval
from nextlabel.tasks.kinds import NUMBER


def other_estimate(state: State, fit: Fit | None) -> NumberEstimate | PreferenceEstimate:
    try:
        return (number_estimate if state.kind == NUMBER else preference_estimate)(state, fit)
    except NoEstimate:
        if (stored := state.frozen_estimate) is None:
            raise
    kind: Any = NumberEstimate if state.kind == NUMBER else PreferenceEstimate
    found: dict[str, Any] = {
        field.name: Interval(**value) if isinstance(value := stored[field.name], dict) else value
        for field in fields(kind)
    }
    return kind(**found | {"frozen": True})
