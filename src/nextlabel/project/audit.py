"""Which rows were drawn at random, and which of their answers a random sample can count.

Those are a person's, to today's content, from a list with every class, and with no guess on show.
"""

from typing import Any

from nextlabel.project.consensus import Consensus
from nextlabel.project.leases import Leases
from nextlabel.project.records import CHANGED, LATE_AUDIT, Ask, Seen


class Audit:
    def __init__(self, consensus: Consensus, leases: Leases) -> None:
        self._consensus, self._leases = consensus, leases
        self.rows: set[int] = set()
        """Reserved rows whose turn has come."""
        self.turns: set[int] = set()
        """Those of them that came up as the audit's share of the asks, and not to fill a gap."""
        self.certifying: set[int] = set()
        """Rows that were drawn to certify."""
        self.paced: set[int] = set()
        """The asked rows of which the audit is a share: not certify's, and not a judge's."""
        self.outdated: dict[int, tuple[Any, Seen]] = {}
        """For a row that has changed, the last answer that counted before."""
        self._passed_as_of: dict[int, int] = {}
        """The class list at which a labelled row was drawn again, and skipped."""
        self._label_asks: dict[int, int | None] = {}

    def is_answered(self, row: int) -> bool:
        """Whether a row has a label or a skip that counts."""
        if (request := self._leases.requests.get(row)) and request.strategy == CHANGED:
            return False
        newest = self._consensus.new_classes.newest
        return self._latest_list(row, True) >= newest or self._passed_as_of.get(row, -1) >= newest

    def truth(self, row: int) -> Any:
        """The value that people give a row, if it counts."""
        counts = self._latest_list(row, False) >= self._consensus.new_classes.newest
        return self._consensus.peoples_label(row) if counts else None

    def list_used(self, row: int) -> int:
        """The class list from which a row's truth was chosen."""
        return self._latest_list(row, False)

    def awaits_answer(self, ask: Ask) -> bool:
        """False for a randomly drawn row that a person answered before its turn came."""
        return ask.purpose not in ("audit", "certify") or not self.is_answered(ask.row)

    def skips(self) -> set[int]:
        """The skipped rows, with those that kept their label when they were drawn again and skipped."""
        passed = (row for row in self._passed_as_of if self.truth(row) is None)
        return self._consensus.skipped.union(passed)

    def asked(self, row: int, purpose: str, strategy: str) -> None:
        if purpose == "audit":
            self.rows.add(row)
            if strategy != LATE_AUDIT:
                self.turns.add(row)
        elif purpose == "certify":
            self.certifying.add(row)
        self.pace(row)

    def pace(self, row: int) -> None:
        is_aside = (
            row in self._consensus.judged or row in self.certifying
        ) and row not in self.rows
        (self.paced.discard if is_aside else self.paced.add)(row)

    def takes_as_pass(self, row: int, kind: str, ask: int | None, seen: Seen) -> bool:
        """Note a person's answer. To skip a labelled row that a sample drew again is no vote."""
        self._passed_as_of.pop(row, None)
        if (
            kind == "skip"
            and (row in self.rows or row in self.certifying)
            and self._consensus.peoples_label(row) is not None
            and ask != self._label_asks[row]
            and self._latest_list(row, False) < seen.classes
        ):
            self._passed_as_of[row] = seen.classes
            return True
        self._label_asks[row] = ask
        return False

    def _latest_list(self, row: int, with_skips: bool) -> int:
        """The latest class list from which a person answered a row with no guess on show, or -1."""
        latest = -1
        for annotator, value in self._consensus.votes.get(row, {}).items():
            if annotator[0] == "person" and (with_skips or value is not None):
                seen = self._consensus.seen[annotator][row]
                latest = seen.classes if seen.classes > latest and not seen.guess else latest
        return latest
