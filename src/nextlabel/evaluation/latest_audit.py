"""Once an audit has ended, its last model is still scored, on its answers as they are today."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nextlabel.evaluation.sample import NoEstimate, unlabelled_from
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Fit
from nextlabel.project.state import State


def latest_estimate(
    ledger: Ledger, fit: Fit | None, estimate: Callable[[State, Fit | None], Any]
) -> tuple[Any, State, Fit | None]:
    """From the running audit, or else the last that ended. Also that audit's state and model."""
    with ledger.reading() as state:
        try:
            return estimate(state, fit), state, fit
        except NoEstimate:
            while state.releases:
                number, state = state.releases[-1].fit, state.before_release()
                fit = None if number is None else ledger.fit(number)
                with suppress(NoEstimate):
                    found = estimate(state, fit)
                    later = found.unmeasured + unlabelled_from(ledger.state, state.rows)
                    return replace(found, frozen=True, unmeasured=later), state, fit
            raise
