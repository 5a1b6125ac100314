"""What every export said, kept so that a person's edits can be told from its guesses."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from nextlabel.data.labels import packed, unpacked
from nextlabel.io.atomic import atomically
from nextlabel.notes import note
from nextlabel.project.frames import NONE, SOURCE
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Seen
from nextlabel.project.store import Store

FOLDER = "guesses"


@dataclass(frozen=True)
class Exported:
    """An export, or what it said of some rows."""

    name: str
    """Of its file, if it had one."""
    seen: Seen
    last_answer: int
    values: np.ndarray
    """Where there is a source."""
    certainty: np.ndarray
    sources: np.ndarray
    """As places in SOURCES."""
    at: float = 0.0
    labels: int = 0
    """How many labels the whole export had."""


def remember(store: Store, export: Exported, rows: np.ndarray | None = None) -> None:
    """`rows`, in order, are those that it holds, if that is not all."""
    arrays: dict[str, Any] = {
        "name": np.array(export.name),
        "seen": np.array([*export.seen[:3], export.last_answer]),
        "values": packed(export.values),
        "certainty": export.certainty.astype(np.float32),
        "sources": export.sources.astype(np.int8),
    } | ({} if rows is None else {"rows": rows})
    digest = blake2b(b"".join(array.tobytes() for array in arrays.values()), digest_size=8)
    if store.folder is None:
        store.exports.setdefault(digest.hexdigest(), arrays | {"at": time.time()})
        return
    path = store.folder / FOLDER / f"{digest.hexdigest()}.npz"
    try:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with atomically(path) as draft:
                np.savez(draft, at=time.time(), **arrays)
    except OSError as error:
        note(
            f"The project cannot remember this export ({error.strerror}). If you correct a "
            f"label, set its {SOURCE} to 'person', and pass only those lines to `tell`."
        )


def exports_of(
    store: Store, rows: np.ndarray, read_older: Callable[[Ledger, Path], dict[str, Any]]
) -> list[Exported]:
    """What each export said of some rows, oldest first. `read_older` is for those before format 3."""
    found = [_of_rows(kept, rows) for kept in store.exports.values() if len(kept["sources"])]
    for path in (store.folder / FOLDER).glob("[!.]*") if store.folder else ():
        with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile):
            stored = (
                read_older(store.ledger, path) if path.suffix == ".npy" else dict(np.load(path))
            )
            found.append(_of_rows(stored, rows))
    return sorted(found, key=lambda export: export.at)


def _of_rows(stored: dict[str, Any], rows: np.ndarray) -> Exported:
    sources = stored["sources"]
    held = stored["rows"] if "rows" in stored else np.arange(len(sources))
    if not len(held):
        raise ValueError
    places = held.searchsorted(rows).clip(max=len(held) - 1)
    arrival, classes, guideline, last_answer = map(int, stored["seen"])
    return Exported(
        str(stored["name"]),
        Seen(arrival, classes, guideline),
        last_answer,
        unpacked(stored["values"])[places],
        stored["certainty"][places],
        np.where(held[places] == rows, sources[places], NONE),
        float(stored["at"]),
        int(np.count_nonzero(sources)),
    )
