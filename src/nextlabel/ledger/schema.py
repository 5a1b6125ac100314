"""The ledger's tables, and opening a ledger of any released format."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nextlabel.errors import NextlabelError

APPLICATION_ID = 0x6E78746C  # "nxtl"
BUSY_SECONDS = 60
UNWRITABLE = ("SQLITE_READONLY", "SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE")
WORKED_OUT = ("fits", "findings", "releases")
"""Tables that a command adds to on its way, and that can be worked out again."""

# `row` is a position from 0, or a pair's number (statistics/pairs.py); `other_row` is unused. Times
# are Unix seconds, and `value`, `settings`, `audit` and `estimate` hold JSON.
FORMAT_1 = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE settings (id INTEGER PRIMARY KEY, name TEXT NOT NULL, value TEXT NOT NULL)",
    """CREATE TABLE arrivals (
        id INTEGER PRIMARY KEY, total_rows INTEGER NOT NULL, part TEXT, origin TEXT,
        at REAL NOT NULL)""",
    """CREATE TABLE class_changes (
        id INTEGER PRIMARY KEY, action TEXT NOT NULL, class INTEGER NOT NULL, value TEXT NOT NULL,
        at REAL NOT NULL)""",
    "CREATE TABLE guidelines (id INTEGER PRIMARY KEY, text TEXT NOT NULL, at REAL NOT NULL)",
    """CREATE TABLE fits (
        id INTEGER PRIMARY KEY, last_answer INTEGER NOT NULL, labels INTEGER NOT NULL,
        settings TEXT NOT NULL, audit TEXT NOT NULL, at REAL NOT NULL)""",
    """CREATE TABLE asks (
        id INTEGER PRIMARY KEY, round INTEGER NOT NULL, row INTEGER NOT NULL, other_row INTEGER,
        purpose TEXT NOT NULL CHECK (purpose IN ('train', 'audit', 'certify', 'recheck')),
        strategy TEXT NOT NULL, fit INTEGER REFERENCES fits, score REAL, probability REAL,
        draw_order INTEGER, who TEXT, lease_until REAL NOT NULL, at REAL NOT NULL)""",
    """CREATE TABLE returns (
        id INTEGER PRIMARY KEY, ask INTEGER NOT NULL REFERENCES asks, at REAL NOT NULL)""",
    """CREATE TABLE answers (
        id INTEGER PRIMARY KEY, row INTEGER NOT NULL, other_row INTEGER, ask INTEGER REFERENCES asks,
        kind TEXT NOT NULL CHECK (kind IN ('label', 'skip', 'retract')), value TEXT NOT NULL,
        source TEXT NOT NULL CHECK (source IN ('person', 'import', 'judge')), who TEXT,
        origin TEXT, note TEXT, cost REAL, guideline INTEGER REFERENCES guidelines,
        key TEXT UNIQUE, at REAL NOT NULL)""",
    """CREATE TABLE releases (
        id INTEGER PRIMARY KEY, total_rows INTEGER NOT NULL, fit INTEGER REFERENCES fits,
        estimate TEXT NOT NULL, at REAL NOT NULL)""",
    *(
        f"""CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table}
            BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"""
        for table in ("asks", "answers", "class_changes")
        for change in ("update", "delete")
    ),
]
FORMAT_2 = [
    "CREATE INDEX answers_by_row ON answers (row)",
    """CREATE TABLE renewals (
        id INTEGER PRIMARY KEY, ask INTEGER NOT NULL REFERENCES asks, lease_until REAL NOT NULL,
        at REAL NOT NULL)""",
    # A request is open until a person gives an answer later than `last_answer`.
    """CREATE TABLE requests (
        id INTEGER PRIMARY KEY, row INTEGER NOT NULL, purpose TEXT NOT NULL,
        strategy TEXT NOT NULL, fit INTEGER REFERENCES fits, score REAL, probability REAL,
        draw_order INTEGER, last_answer INTEGER NOT NULL, at REAL NOT NULL)""",
    # A paid call is charged its worst case before it is sent, and again with its reply, in JSON.
    # An attempt's last charge stands. `prompt` is a digest of the model and all that it was sent.
    """CREATE TABLE charges (
        id INTEGER PRIMARY KEY, attempt TEXT NOT NULL, row INTEGER NOT NULL,
        prompt TEXT NOT NULL, cost REAL NOT NULL, reply TEXT, at REAL NOT NULL)""",
    # For each row that arrived, the first row of its group, as little-endian 32-bit integers.
    "CREATE TABLE groups (id INTEGER PRIMARY KEY, firsts BLOB NOT NULL)",
    # What a review worked out, in JSON. It can be worked out again, so only the latest is kept.
    """CREATE TABLE findings (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, value TEXT NOT NULL, at REAL NOT NULL)""",
    # An attempt to certify. `terms` is JSON, and `frozen` is laid out in ledger/attempts.py.
    """CREATE TABLE attempts (
        id INTEGER PRIMARY KEY, terms TEXT NOT NULL, frozen BLOB NOT NULL, at REAL NOT NULL)""",
]
MIGRATIONS = [FORMAT_1, FORMAT_2]
"""The statements that lead to each format. Add a list; never edit one that has been released."""


class Unavailable(NextlabelError):
    """The ledger cannot be used just now. What was asked of it may well be sound."""


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn SQLite's errors into ones that name the ledger and the remedy."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise damaged(path, str(error)) from None
        if name.startswith((*UNWRITABLE, "SQLITE_AUTH")):
            raise Unavailable(
                f"Cannot write to {path}: the disk is full, or the project is read-only. "
                "Earlier answers are safe."
            ) from None
        if isinstance(error, sqlite3.OperationalError):
            raise Unavailable(f"Cannot use the ledger {path}: {error}.") from None
        raise


def damaged(path: Path | None, cause: str) -> NextlabelError:
    return Unavailable(f"{path} is damaged ({cause}). It is left as it is: restore a backup.")


def connect(path: Path | None, *, create: bool) -> sqlite3.Connection:
    """Open a ledger, in memory if there is no path, and bring it to the newest format."""
    with explained(path):
        if path is None or create:
            return _writable(path, create=create)
        try:
            if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
                return _writable(path, create=False)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(UNWRITABLE):
                raise
        return _copy_to_read(path)


def _opened(path: Path | None, options: str = "") -> sqlite3.Connection:
    address = ":memory:" if path is None else f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(
        address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def _writable(path: Path | None, *, create: bool) -> sqlite3.Connection:
    db = _opened(path, "mode=rwc" if create else "mode=rw")
    try:
        if not create:
            _check(db, path)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops short of the disk
        _migrate(db)
    except BaseException:
        db.close()
        raise
    return db


def _copy_to_read(path: Path) -> sqlite3.Connection:
    """A copy in memory, which refuses whatever it would be a loss to forget."""

    def permit(action: int, table: str | None, *_: str | None) -> int:
        is_loss = action == sqlite3.SQLITE_INSERT and table not in WORKED_OUT
        return sqlite3.SQLITE_DENY if is_loss else sqlite3.SQLITE_OK

    # SQLite would make files beside the ledger to read it. Without a log, it can do without them.
    log = path.with_name(f"{path.name}-wal")
    options = "mode=ro&readonly_shm=1" if log.exists() and log.stat().st_size else "immutable=1"
    with closing(_opened(path, options)) as original:
        _check(original, path)
        original.backup(db := _opened(None))
    _migrate(db)
    db.set_authorizer(permit)
    return db


def _pragma(db: sqlite3.Connection, name: str) -> int | str:
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def _check(db: sqlite3.Connection, path: Path | None) -> None:
    if _pragma(db, "application_id") != APPLICATION_ID:
        raise damaged(path, "it is not a ledger")
    if (version := int(_pragma(db, "user_version"))) > len(MIGRATIONS):
        raise NextlabelError(
            f"{path} has format {version}, and this nextlabel reads up to {len(MIGRATIONS)}. "
            "Upgrade nextlabel."
        )
    if (verdict := _pragma(db, "quick_check(1)")) != "ok":
        raise damaged(path, " ".join(str(verdict).split()))


def _migrate(db: sqlite3.Connection) -> None:
    if _pragma(db, "user_version") == len(MIGRATIONS):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for statements in MIGRATIONS[int(_pragma(db, "user_version")) :]:
            for statement in statements:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
