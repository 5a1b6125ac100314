"""Give people personal links to the page, revoke them, and change people's names."""

import secrets
import socket
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from nextlabel.errors import NextlabelError, choices, quoted
from nextlabel.io.atomic import atomically
from nextlabel.notes import counted
from nextlabel.project.history import rows_by_person
from nextlabel.project.ledger import Ledger
from nextlabel.project.people import Member, People, token_digest
from nextlabel.project.records import JUDGES_LEASE

ADDRESS_FILE = "address"
FIRST_PORT, PORTS = 8600, 200
LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
MOST_NAME_CHARACTERS = 80


class Invitation(NamedTuple):
    link: str
    remarks: list[str]
    """What whoever sends the link should know."""


@dataclass(frozen=True)
class Person:
    name: str
    rows: int
    """How many they have labelled."""
    is_invited: bool
    """Whether they have a personal link that works."""
    is_owner: bool
    """Whether it is an owner's."""


def everyone(ledger: Ledger) -> list[Person]:
    """Those who have been invited or have labelled under a name, in the order of their names."""
    with ledger.reading() as state:
        rows = dict(rows_by_person(ledger))
        members = {who: Member(who, who) for who in rows if who} | state.people.members
    found = (
        Person(name, rows.get(who, 0), token is not None, owner)
        for who, name, owner, token in members.values()
    )
    return sorted(found, key=lambda person: person.name.casefold())


def new_token() -> str:
    return secrets.token_urlsafe(24)


def usual_port(folder: Path) -> int:
    """A project keeps to its own port, since a browser keeps unsent answers by port."""
    return FIRST_PORT + zlib.crc32(bytes(folder.resolve())) % PORTS


def remember_address(folder: Path, origin: str) -> None:
    """Where the page is served, for links that are made by another process."""
    with suppress(OSError, NextlabelError), atomically(folder / ADDRESS_FILE) as draft:
        draft.write_text(origin, "utf-8")


def _address(folder: Path) -> tuple[str, list[str]]:
    try:
        origin = (folder / ADDRESS_FILE).read_text("utf-8").strip()
    except FileNotFoundError:
        origin = f"http://{socket.gethostname()}:{usual_port(folder)}"
        return origin, ["It works once you run `nextlabel label` with --host 0.0.0.0."]
    if urlsplit(origin).hostname not in LOOPBACK:
        return origin, []
    return origin, [
        "Only this machine can open that address. For other machines, run `nextlabel label` with "
        "--host or --url, and put the address that it prints before the link's question mark."
    ]


def invite(ledger: Ledger, name: str, *, owner: bool = False) -> Invitation:
    """Someone who has answered under that name before stays the same person."""
    if ledger.path is None:
        raise NextlabelError("Only a project in a folder has a page. Give the Learner a path.")
    name, token = _checked(name), new_token()
    origin, remarks = _address(ledger.path.parent)
    with ledger.writing() as state:
        people, who = state.people, state.people.identify(name)
        if who in people.known and not people.is_called(who, name):
            raise _taken(people, who, name)
        if who in people.members and people.members[who].token:
            raise NextlabelError(
                f"{quoted(people.name_of(who))} has a link already. For another person, give a name "
                "that tells them apart. To replace the link, revoke it first."
            )
        name = people.name_of(who) or name
        ledger.add_member(Member(who, name, owner, token_digest(token)))
        rows = dict(rows_by_person(ledger)).get(who, 0)
    role = "an owner" if owner else "a labeller"
    about = [f"Whoever opens this link answers as {name}, {role}. It is shown only this once."]
    if rows:
        about.append(f"It is the same {name} who has labelled {counted(rows, 'row')} already.")
    return Invitation(f"{origin}/?token={token}", about + remarks)


def revoke(ledger: Ledger, name: str) -> None:
    """Their answers stay, and the rows that they hold go back to the pool."""
    with ledger.writing() as state:
        invited = {who: one for who, one in state.people.members.items() if one.token}
        if (who := state.people.identify(name)) not in invited:
            names = [one.name for one in invited.values()]
            hint = choices(name, names) if names else "Nobody has one."
            raise NextlabelError(f"{quoted(name)} has no link to revoke. {hint}")
        ledger.add_member(invited[who]._replace(owner=False, token=None))
        ledger.give_back(row for row in state.leases.pending() if state.leases.holders[row] == who)


def rename(ledger: Ledger, old: str | None, new: str) -> None:
    """With `old` None, give a name to whoever has answered without one."""
    new = _checked(new)
    with ledger.writing() as state:
        people, who = state.people, state.people.identify(old)
        if (other := people.identify(new)) != who and other in people.known:
            raise _taken(people, other, new)
        if new != people.name_of(who):
            ledger.add_member(people.members.get(who, Member(who, new))._replace(name=new))


def _checked(name: str) -> str:
    name = " ".join(str(name).split())
    if not any(one.isprintable() for one in name):
        raise NextlabelError("A person needs a name: got a blank.")
    if len(name) > MOST_NAME_CHARACTERS or name.startswith(JUDGES_LEASE):
        raise NextlabelError(
            f"A name has at most {MOST_NAME_CHARACTERS} characters, and does not start with "
            f"{quoted(JUDGES_LEASE)}: got {quoted(name)}."
        )
    return name


def _taken(people: People, who: str | None, name: str) -> NextlabelError:
    today = quoted(people.name_of(who))
    whose = "someone else's name" if people.is_called(who, name) else f"an earlier name of {today}"
    return NextlabelError(f"{quoted(name)} is {whose}. Give a name that tells them apart.")
