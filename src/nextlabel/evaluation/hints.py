"""What the hints say of the audit's rows, kept in the ledger so that `status` reads no row."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nextlabel.project import Ledger, State

if TYPE_CHECKING:
    from nextlabel.features.hints import Hint

HINTS = "hints"


def record_hints(ledger: Ledger, hints: Mapping[str, "Hint"], head: np.ndarray) -> None:
    """For the rows audited so far, and for the `head` of the reserve."""
    with ledger.reading() as state:
        rows, basis = np.union1d(head, np.fromiter(state.audit.rows, np.int64)), _basis(state)
    said = {name: hint.at(rows) for name, hint in hints.items()}
    ledger.add_finding(HINTS, {"of": basis, "rows": rows.tolist(), "said": said})


def recorded_hints(state: State, sample: np.ndarray) -> dict[str, dict[int, Any]]:
    """Each hint's value for each row, or None. There are none unless the record has all the sample."""
    found = state.findings.get(HINTS)
    if not found or found["of"] != _basis(state) or not np.isin(sample, found["rows"]).all():
        return {}
    seen = state.settings.hints_seen  # those answers may have followed the hint
    return {
        name: dict(zip(found["rows"], said, strict=True)) | dict.fromkeys(seen.get(name, ()))
        for name, said in found["said"].items()
        if name in state.settings.roles.hints
    }


def _basis(state: State) -> list[int]:
    """Other cells, or other classes, would have been read otherwise."""
    return [len(state.arrivals), state.classes.version]
