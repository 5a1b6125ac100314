"""The ledger's tables, and the migrations that lead to them from each released format."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from nextlabel.project.records import CHANGED

APPLICATION_ID = 0x6E78746C  # "nxtl"
WORKED_OUT = ("fits", "findings", "releases")
"""Tables that a command adds to on its way, and that can be worked out again."""


def _append_only(table: str, change: str) -> str:
    return f"""CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table}
            BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"""


# `row` is a position from 0, or another question's number; `other_row` is unused. Times
# are Unix seconds, and `value`, `settings` and `audit` hold JSON. Since format 3, `estimate` is unused.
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
        _append_only(table, change)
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
    # An attempt to certify. `terms` is JSON, and `frozen` is laid out in project/records.py.
    """CREATE TABLE attempts (
        id INTEGER PRIMARY KEY, terms TEXT NOT NULL, frozen BLOB NOT NULL, at REAL NOT NULL)""",
]


def _request_changed_rows(db: sqlite3.Connection, project: Path) -> None:
    """Before format 3 a changed row kept its label. It still does, and gets a second look."""
    before = 0
    for total, part, at in db.execute("SELECT total_rows, part, at FROM arrivals").fetchall():
        if before and (places := project / "rows" / f"{part}-places.parquet").is_file():
            from nextlabel.io.parquet import scan_parquet

            rows = scan_parquet(places).collect()["position"]
            db.executemany(
                """INSERT INTO requests (row, purpose, strategy, last_answer, at)
                SELECT row, 'recheck', ?, (SELECT max(id) FROM answers), ? FROM answers
                WHERE row = ? AND source != 'judge' GROUP BY row
                HAVING max(at) < ? AND kind = 'label'""",
                [(CHANGED, at, row, at) for row in rows.filter(rows < before)],
            )
        before = total


def _last_before(table: str, other: str) -> str:
    """Older formats did not record what was on show, so the clock must say."""
    latest = f"SELECT id FROM {table} WHERE at <= {other}.at ORDER BY at DESC, id DESC LIMIT 1"
    return f"coalesce(({latest}), 0)"


Step = str | Callable[[sqlite3.Connection, Path], None]
FORMAT_3: list[Step] = [
    # The rows whose shown cells an arrival changed, as laid out in project/records.py.
    """CREATE TABLE revisions (
        id INTEGER PRIMARY KEY, arrival INTEGER NOT NULL REFERENCES arrivals, changes BLOB NOT NULL)""",
    # An invitation, a revocation or a new name: see `Member` in project/people.py.
    """CREATE TABLE people (
        id INTEGER PRIMARY KEY, who TEXT, name TEXT NOT NULL, owner INTEGER NOT NULL, token TEXT,
        at REAL NOT NULL)""",
    # A step of a sweep towards a goal. `terms` is JSON; both are laid out in project/sweeps.py.
    """CREATE TABLE sweeps (
        id INTEGER PRIMARY KEY, terms TEXT NOT NULL, guesses BLOB NOT NULL, arrival INTEGER NOT NULL,
        classes INTEGER NOT NULL, labels INTEGER NOT NULL, at REAL NOT NULL)""",
    # What was on show: see `Seen` in project/records.py.
    *(
        f"ALTER TABLE {table} ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0"
        for table, columns in {
            "answers": ("arrival", "classes", "guess", "label", "bulk"),
            "asks": ("arrival", "classes", "guideline"),
            "fits": ("arrival",),
            # How many answers people had given, and whether an answer made the class.
            "class_changes": ("answers", "by_answer"),
        }.items()
        for column in columns
    ),
    *(f"DROP TRIGGER {table}_no_update" for table in ("asks", "answers", "class_changes")),
    *(f"CREATE INDEX {table}_by_time ON {table} (at)" for table in ("answers", "class_changes")),
    f"UPDATE answers SET classes = {_last_before('class_changes', 'answers')}",
    f"""UPDATE asks SET classes = {_last_before("class_changes", "asks")},
        arrival = {_last_before("arrivals", "asks")},
        guideline = {_last_before("guidelines", "asks")}""",
    """UPDATE class_changes SET
        answers = (
            SELECT count(*) FROM answers WHERE at < class_changes.at AND source = 'person'),
        by_answer = NOT EXISTS (
            SELECT * FROM settings WHERE name = 'closed_classes' AND value = 'true')""",
    *(f"DROP INDEX {table}_by_time" for table in ("answers", "class_changes")),
    # A check cannot be altered, so the column is replaced by one that takes a fourth source.
    "ALTER TABLE answers RENAME COLUMN source TO old_source",
    """ALTER TABLE answers ADD COLUMN source TEXT NOT NULL DEFAULT 'person'
        CHECK (source IN ('person', 'import', 'bulk', 'judge'))""",
    "UPDATE answers SET source = old_source",
    "ALTER TABLE answers DROP COLUMN old_source",
    *(_append_only(table, "update") for table in ("asks", "answers", "class_changes")),
    _request_changed_rows,
    # The columns' roles had another name.
    "UPDATE settings SET name = replace(name, 'wishes', 'roles')",
]
MIGRATIONS: list[list[Step]] = [[*FORMAT_1], [*FORMAT_2], FORMAT_3]
"""The steps that lead to each format. Add a list; never edit one that has been released."""


def pragma(db: sqlite3.Connection, name: str) -> int | str:
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def migrate(db: sqlite3.Connection, path: Path | None) -> None:
    """Bring a ledger to the newest format, wholly or not at all."""
    if pragma(db, "user_version") == len(MIGRATIONS):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for steps in MIGRATIONS[int(pragma(db, "user_version")) :]:
            for step in steps:
                if isinstance(step, str):
                    db.execute(step)
                elif path:
                    step(db, path.parent)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
