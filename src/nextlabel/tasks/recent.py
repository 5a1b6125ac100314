"""Among thousands of labels a few more change little, so picks may rest on the last fit.

Whether they do goes by the ledger alone. Predictions and exports always come from a new fit.
"""

from collections import Counter
from typing import NamedTuple

from nextlabel.project import Fit, Ledger
from nextlabel.project.history import first_answers_since

FEWEST_LABELS, MOST_NEW, MOST_NEW_OF_A_CLASS = 2000, 0.05, 0.5
LAST_FIT = "last fit"


class Recent(NamedTuple):
    record: Fit
    basis: str
    new_rows: list[int]
    """Those that were answered after it."""


def remember_fit(ledger: Ledger, record: Fit, basis: str, setup: object) -> None:
    """`setup` is what else it rests on than the answers."""
    if record.labels >= FEWEST_LABELS:
        ledger.add_finding(LAST_FIT, {"id": record.id, "basis": basis, "setup": repr(setup)})


def recent_fit(ledger: Ledger, setup: object, audits: int) -> Recent | None:
    """The last fit, if it will do for picks and has predictions for so many more `audits`."""
    with ledger.reading() as state:
        last, settings = state.findings.get(LAST_FIT), state.settings
        if not last or last["setup"] != repr(setup):
            return None
        if settings.goal is not None or state.sought is not None:  # there every answer tells
            return None
        if (record := ledger.last_fit()) is None or record.id != last["id"]:
            return None
        if len(record.predictions) < min(len(state.audit.rows) + audits, len(state.reserve)):
            return None
        rows = first_answers_since(ledger, record.last_answer, int(MOST_NEW * record.labels))
        if not rows:
            return None
        values = (state.labels[row] for row in rows if row in state.labels)
        new = Counter(key for value in values for key in state.task.classes_in(value))
        counts = state.consensus.class_counts()
        if any(count > MOST_NEW_OF_A_CLASS * (counts[key] - count) for key, count in new.items()):
            return None
        return Recent(record, last["basis"], rows)
