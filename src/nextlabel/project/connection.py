"""Open a ledger's file, and explain what goes wrong with it.

It uses a rollback journal, so every saved answer is in the one file. A write-ahead log would hold
the latest answers in a second file, which a copy or a sync may cut or leave behind, and it does not
work on a network share.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.notes import counted
from nextlabel.project import schema

BUSY_SECONDS = 60
UNWRITABLE = ("SQLITE_READONLY", "SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE")


class Unavailable(NextlabelError):
    """The ledger cannot be used just now. What was asked of it may well be sound."""


class Unwritable(Unavailable):
    """It can still be read."""


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn SQLite's errors into ones that name the ledger and the remedy."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise damaged(path, str(error)) from None
        if name == "SQLITE_READONLY_DBMOVED":
            raise replaced(path) from None
        if name.startswith((*UNWRITABLE, "SQLITE_AUTH")):
            raise Unwritable(
                f"Cannot write to {path}: the disk is full, or the project is read-only. "
                "Earlier answers are safe."
            ) from None
        if isinstance(error, sqlite3.OperationalError):
            raise Unavailable(f"Cannot use {path}: {error}.") from None
        raise


def damaged(path: Path | None, cause: str) -> NextlabelError:
    return Unavailable(f"{path} is damaged ({cause}). It is left as it is: restore a backup.")


def replaced(path: Path | None) -> NextlabelError:
    return Unavailable(
        f"{path} was moved or replaced while it was open, perhaps by a sync from another machine. "
        "Open the project again, and check that it has your latest answers."
    )


def connect(path: Path | None, *, create: bool) -> sqlite3.Connection:
    """Open a ledger, in memory if there is no path, and bring it to the newest format."""
    with explained(path):
        if path is None or create:
            return _writable(path, create=create)
        db = None
        try:
            if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
                db = _writable(path, create=False)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(UNWRITABLE):
                raise
        db = db or _copy_to_read(path)
        try:
            _refuse_forks(db, path)
        except BaseException:
            db.close()
            raise
        return db


def _opened(path: Path | None, options: str = "") -> sqlite3.Connection:
    address = ":memory:" if path is None else f"{path.absolute().as_uri()}?{options}"
    # On a Windows share, the server's name must be part of the path: SQLite takes no host.
    address = address if path is None or address[7] == "/" else f"file:////{address[7:]}"
    return sqlite3.connect(
        address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def _writable(path: Path | None, *, create: bool) -> sqlite3.Connection:
    db = _opened(path, "mode=rwc" if create else "mode=rw")
    try:
        if not create:
            _check(db, path)
        try:
            db.execute("PRAGMA journal_mode = DELETE")  # formats 1 and 2 had a write-ahead log
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            raise Unavailable(
                f"{path} cannot be upgraded while another program has it open. Stop that first."
            ) from None
        db.execute("PRAGMA synchronous = EXTRA")  # deleting the journal is what commits
        db.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops short of the disk
        schema.migrate(db, path)
    except BaseException:
        db.close()
        raise
    return db


def _copy_to_read(path: Path) -> sqlite3.Connection:
    """A copy in memory, which refuses whatever it would be a loss to forget."""

    def permit(action: int, table: str | None, *_: str | None) -> int:
        is_loss = action == sqlite3.SQLITE_INSERT and table not in schema.WORKED_OUT
        return sqlite3.SQLITE_DENY if is_loss else sqlite3.SQLITE_OK

    with closing(_opened_to_read(path)) as original:
        _check(original, path)
        original.backup(db := _opened(None))
    schema.migrate(db, path)
    db.set_authorizer(permit)
    return db


def _opened_to_read(path: Path) -> sqlite3.Connection:
    """SQLite would make files beside an older ledger to read it. Without a log, it needs none."""
    with path.open("rb") as file:
        uses_a_log = file.read(19)[18:] == b"\x02"
    log = path.with_name(f"{path.name}-wal")
    is_whole = uses_a_log and not (log.exists() and log.stat().st_size)
    return _opened(path, "immutable=1" if is_whole else "mode=ro&readonly_shm=1")


def _check(db: sqlite3.Connection, path: Path | None) -> None:
    if schema.pragma(db, "application_id") != schema.APPLICATION_ID:
        raise damaged(path, "it is not a project's database")
    if (version := int(schema.pragma(db, "user_version"))) > len(schema.MIGRATIONS):
        raise NextlabelError(
            f"{path} has format {version}, and this nextlabel reads up to "
            f"{len(schema.MIGRATIONS)}. Upgrade nextlabel."
        )
    if (verdict := schema.pragma(db, "quick_check(1)")) != "ok":
        raise damaged(path, " ".join(str(verdict).split()))


def _refuse_forks(db: sqlite3.Connection, path: Path) -> None:
    """When two machines change a synced project at once, the sync keeps one ledger as a copy."""
    query = "SELECT row, at FROM answers"
    for fork in sorted(set(path.parent.glob(f"{path.stem}*{path.suffix}*")) - {path}):
        if fork.name.endswith(("-journal", "-wal", "-shm")):
            continue
        lacking = 0
        with suppress(sqlite3.DatabaseError, OSError), closing(_opened_to_read(fork)) as other:
            lacking = len(set(other.execute(query)) - set(db.execute(query)))
        if lacking:
            raise Unavailable(
                f"{fork} holds {counted(lacking, 'answer')} that {path.name} lacks. A sync does "
                "that when two machines use a project at once. To keep them: copy the project, "
                f"move that file into the copy as its only {path.name}, export the copy with "
                "--labels-only, and record that file in this project with `tell`."
            )
