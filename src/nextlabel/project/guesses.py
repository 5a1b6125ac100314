"""Remember the model's labels in recent exports, to tell a person's edits from its guesses."""

from contextlib import suppress
from hashlib import blake2b

import numpy as np

from nextlabel.files.atomic import atomically
from nextlabel.notes import note
from nextlabel.store.store import Store

KEPT_EXPORTS = 10
AGREEING_SHARE = 0.9


def _code(confidence: np.ndarray) -> np.ndarray:
    return np.rint(np.nan_to_num(confidence, nan=-1e-4).clip(-1, 1) * 10_000).astype(np.int16)


def as_if_classes(numbers: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Short digests of numbers and their deviations, which stand in for keys and confidences."""
    first, second = (np.asarray(one, np.float32).view(np.uint32) for one in (numbers, deviations))
    return first % 32_749, np.where(np.isnan(deviations), np.nan, second % 9973 / 10_000)


def remember_guesses(store: Store, keys: np.ndarray, confidence: np.ndarray) -> None:
    assert store.folder is not None
    guesses, folder = np.array([keys.astype(np.int16), _code(confidence)]), store.folder / "guesses"
    name = blake2b(guesses.data, digest_size=8).hexdigest()
    try:
        folder.mkdir(exist_ok=True)
        with atomically(folder / f"{name}.npy") as draft:
            np.save(draft, guesses)
    except OSError as error:
        note(
            f"The project cannot remember this export's guesses ({error.strerror}). "
            "If you correct one, set its nl_source to 'person'."
        )
    with suppress(OSError):  # another export may be tidying too
        exports = sorted(folder.glob("[!.]*"), key=lambda path: path.stat().st_mtime)
        for old in exports[:-KEPT_EXPORTS]:
            old.unlink()


def guesses_behind(store: Store, rows: np.ndarray, confidence: np.ndarray) -> list[np.ndarray]:
    """The classes that each export with these confidences gave these rows; -1 where they differ."""
    assert store.folder is not None
    found = []
    for path in (store.folder / "guesses").glob("[!.]*") if len(rows) else ():
        with suppress(OSError, ValueError, EOFError, IndexError):
            keys, codes = np.load(path)[:, rows]
            agrees = (codes == _code(confidence)) & (codes >= 0)
            if agrees.mean() >= AGREEING_SHARE:
                found.append(np.where(agrees, keys, -1))
    return found
