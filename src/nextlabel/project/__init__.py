"""The ledger, and the stored rows that it speaks of.

The names here need no rows, and are quick to import. `project.store` has the rows.
"""

from nextlabel.project.classes import Classes
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Answer, Ask, Attempt, Fit, Seen
from nextlabel.project.settings import Settings
from nextlabel.project.state import State
from nextlabel.project.status import Status
from nextlabel.project.task import Capability, LedgerTask

__all__ = [
    "Answer",
    "Ask",
    "Attempt",
    "Capability",
    "Classes",
    "Fit",
    "Ledger",
    "LedgerTask",
    "Seen",
    "Settings",
    "State",
    "Status",
]
