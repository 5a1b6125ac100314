"""Read a query's rows from SQLite or PostgreSQL, on a connection that cannot write."""

import datetime as dt
import hashlib
import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.layout import frame_of
from nextlabel.io.table import ReadOptions, Table

URL = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.DOTALL | re.IGNORECASE)
SETTINGS = re.compile(r"(?i)(^|[\s;])(password|pwd)\s*=")
"""As in `host=db password=secret`, which a message about a missing file would show."""
SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
PATIENCE_SECONDS = 20
EXAMPLE = '--query "SELECT * FROM {}"'
Rows = tuple[list[str], list[Any]]


def located(source: Any, options: ReadOptions) -> tuple[Path, ReadOptions]:
    """A file's path as it is. A server's URL goes into the options, where nothing shows it, and a
    name made of the database's and the query's digest stands for it."""
    if not (url := URL.fullmatch(str(source))):
        if SETTINGS.search(str(source)):
            raise NextlabelError("Give the database as a URL, such as postgresql://user@host/shop.")
        return Path(source), options
    scheme, rest = url[1].lower(), url[2]
    if scheme == "sqlite":
        if not rest.startswith("/"):
            raise NextlabelError("A SQLite URL has three slashes, as in sqlite:///shop.db.")
        return Path(unquote(rest[1:].partition("?")[0])), replace(
            options, query=options.query or ""
        )
    if scheme not in ("postgresql", "postgres"):
        raise NextlabelError(
            f"Cannot read from {scheme}://. Give a file, or a URL that starts with postgresql:// "
            "or sqlite:///."
        )
    # Otherwise part of a password would be taken for the name of a server, and be sent and shown.
    if not (parts := re.fullmatch(r"(?:[^@/?#]*@)?[^@/?#]*(?:/([^@/?#]*))?(?:\?[^@#]*)?", rest)):
        raise NextlabelError(
            "The database's URL has @, /, ? or # in a name or a password. Write them as %40, %2F, "
            "%3F and %23, or put the password in the variable PGPASSWORD."
        )
    name = re.sub(r"[^\w-]+", "_", unquote(re.split("[&;=]", parts[1] or "")[0])) or "database"
    digest = hashlib.sha256(" ".join((options.query or "").split()).encode()).hexdigest()[:8]
    return Path(f"{name}.query-{digest}"), replace(options, url=f"postgresql://{rest}")


def read_database(path: Path, options: ReadOptions) -> Table:
    query = (options.query or "").strip().removesuffix(";")
    names, rows = _postgresql(options.url, query) if options.url else _sqlite(path, query)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise NextlabelError(
            f"the query gives two columns named {quoted(twice[0])}. Rename one with AS."
        )
    columns = {name: [_plain(row[at]) for row in rows] for at, name in enumerate(names)}
    return Table(
        frame_of(columns), range(1, len(rows) + 1), ["PostgreSQL" if options.url else "SQLite"]
    )


def _plain(cell: Any) -> Any:
    """Exact decimals, UUIDs and the like are kept as their text."""
    if isinstance(cell, dt.time) and cell.tzinfo:  # Polars has no time of day with a zone
        return cell.isoformat()
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    is_plain = isinstance(cell, str | int | float | bytes | list | dict | None)
    return cell if is_plain or hasattr(cell, "isoformat") else str(cell)


def _sqlite(path: Path, query: str) -> Rows:
    """A read-only file is not enough, since ATTACH and VACUUM INTO make other files."""

    def authorize(action: int, *about: Any) -> int:
        # Virtual tables, such as full-text ones, look at the schema and the data's version.
        is_lookup = (action, about[0]) in (
            (sqlite3.SQLITE_PRAGMA, "data_version"),
            (sqlite3.SQLITE_UPDATE, "sqlite_master"),
        )
        is_reading = action in (*READING, sqlite3.SQLITE_RECURSIVE)
        return sqlite3.SQLITE_OK if is_reading or is_lookup else sqlite3.SQLITE_DENY

    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            if not query:
                listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
                tables = [name for (name,) in connection.execute(listing)]
                raise NextlabelError(
                    f"say which rows to read, as in {EXAMPLE.format(next(iter(tables), 'tickets'))}. "
                    f"Its tables are: {', '.join(tables[:20]) or 'none'}."
                )
            connection.set_authorizer(authorize)
            cursor = connection.execute(query)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()
    except (sqlite3.Error, ValueError) as error:
        if isinstance(error, NextlabelError):
            raise
        is_refused = re.search("authoriz|one statement|readonly", str(error))
        cause = "the query must be one SELECT, which changes nothing" if is_refused else error
        raise NextlabelError(f"{cause}.") from None


def _postgresql(url: str, query: str) -> Rows:
    """A server-side cursor takes one SELECT and no more, so nothing can end the read-only transaction."""
    if not query:
        raise NextlabelError(f"say which rows to read, as in {EXAMPLE.format('tickets')}.")
    try:
        import psycopg
    except ImportError:
        raise NextlabelError('PostgreSQL needs its driver: pip install ".[postgresql]"') from None
    try:
        settings = {"connect_timeout": PATIENCE_SECONDS} | psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        settings = {}  # its message would quote the URL
    if not settings or not re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
        raise NextlabelError(
            "its URL is not of the form postgresql://user:password@host:5432/database?sslmode=require. "
            "In a password, write % as %25 and a space as %20."
        )
    try:
        with closing(psycopg.connect(**settings)) as connection:  # type: ignore[arg-type]
            connection.read_only = True
            with connection.cursor("nextlabel") as cursor:
                rows = cursor.execute(query.encode()).fetchall()
                return [column.name for column in cursor.description or ()], rows
    except psycopg.Error as error:
        cause = (error.diag.message_primary or str(error)).strip().partition("\n")[0].rstrip(".")
        if error.sqlstate in ("42601", "0A000", "25006"):
            cause += ". The query must be one SELECT, which changes nothing"
        for secret in filter(None, (settings.get("password"), settings.get("sslpassword"))):
            cause = cause.replace(str(secret), "***")
    raise NextlabelError(f"{cause}.")  # out here, so that it does not carry the driver's error
