"""Which rows changed in each arrival, and so whether an answer was given to today's content."""

import numpy as np

REVISION = np.dtype([("row", "<i8"), ("before", "<u8"), ("after", "<u8")])
"""A row whose shown cells changed, with digests of those cells."""
OTHER_CONTENT = -1
"""In place of an arrival's number: the row looked as it does not now, and it is not known when."""


class Revisions:
    def __init__(self) -> None:
        self._contents: dict[int, list[tuple[int, int]]] = {}
        """For each changed row, its digests, each with the arrival that brought it."""

    def __len__(self) -> int:
        return len(self._contents)

    def add(self, arrival: int, changes: bytes) -> None:
        for row, before, after in np.frombuffer(changes, REVISION).tolist():
            self._contents.setdefault(row, [(0, before)]).append((arrival, after))

    def last_change(self, row: int) -> int:
        """The arrival that last changed a row, or 0."""
        return self._contents[row][-1][0] if row in self._contents else 0

    def is_current(self, row: int, arrival: int) -> bool:
        """Whether a row reads now as it did after that arrival. It may have changed and come back."""
        if (contents := self._contents.get(row)) is None:
            return True
        then = next((digest for start, digest in reversed(contents) if start <= arrival), None)
        return then == contents[-1][1]

    def changed_since(self, arrival: int) -> list[int]:
        return [row for row in self._contents if not self.is_current(row, arrival)]
