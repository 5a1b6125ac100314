"""Who works on a project, what each is called, and who has a personal link.

Asks and answers record a person's `who`, which never changes: the name under which they were first
known, or None for whoever gave no name. Any spelling of any name that they have had leads to it.
"""

import hashlib
import unicodedata
from typing import NamedTuple

from nextlabel.project.records import JUDGES_LEASE


class Member(NamedTuple):
    """A person's latest record stands."""

    who: str | None
    name: str
    owner: bool = False
    """Whether their link is an owner's."""
    token: str | None = None
    """The digest of their link's token. The token itself is not kept."""


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _spelling(name: str) -> str:
    """
    >>> _spelling(" ANN  Lee") == _spelling("ann\\u200b lee")
    True
    """
    visible = (one for one in name if unicodedata.category(one) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", "".join(visible)).casefold().split())


class People:
    def __init__(self) -> None:
        self.members: dict[str | None, Member] = {}
        """Those who have been invited or renamed."""
        self.known: set[str | None] = set()
        self._by_spelling: dict[str, str | None] = {}

    def meet(self, who: str | None) -> None:
        if who not in self.known and not (who or "").startswith(JUDGES_LEASE):
            self.known.add(who)
            if who:
                self._by_spelling.setdefault(_spelling(who), who)

    def apply(self, member: Member) -> None:
        self.meet(member.who)
        self.members[member.who] = member
        self._by_spelling[_spelling(member.name)] = member.who

    def identify(self, name: str | None) -> str | None:
        """The `who` that a name stands for. A name that is new stands for a new person."""
        if name is None or (name := str(name)) in self.known or name.startswith(JUDGES_LEASE):
            return name
        if not (spelling := _spelling(name)):
            return None
        return self._by_spelling.get(spelling, " ".join(name.split()))

    def name_of(self, who: str | None) -> str | None:
        return self.members[who].name if who in self.members else who

    def is_called(self, who: str | None, name: str) -> bool:
        """Whether that is their name today, however it is spelt."""
        return _spelling(self.name_of(who) or "") == _spelling(name)

    def invited_by(self, token: str) -> Member | None:
        digest = token_digest(token)
        return next((one for one in self.members.values() if one.token == digest), None)
