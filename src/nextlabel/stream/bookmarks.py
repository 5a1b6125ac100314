"""How far each log was read, so that one which has grown is not counted twice."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from zlib import crc32

from nextlabel.io.lines import arriving_lines
from nextlabel.notes import counted, note

MOST_KEPT = 100


def _after(checksum: int, line: bytes | None) -> int:
    return crc32(b"\n", crc32(line or b"", checksum))


class Bookmarks:
    """Each is a number of lines and their checksum. A log is not known by its name, since rotation
    gives that to another file."""

    def __init__(self, earlier: Iterable[Sequence[int]] = ()) -> None:
        self._earlier = [(lines, checksum) for lines, checksum in earlier]
        self._mark: tuple[int, int] | None = None
        """Of the file that is being read. A pipe has none, as it cannot be read again."""
        self._checksum = 0

    def open(self, file: Path) -> None:
        """Find where in this file an earlier run stopped."""
        self._mark, checksum, known = (0, 0), 0, set(self._earlier)
        lines = chain.from_iterable(arriving_lines(file.open("rb", 0))) if known else ()
        for number, line in lines:
            if (number, checksum := _after(checksum, line)) in known:
                self._mark = number, checksum
        if read := self._mark[0]:
            self._earlier.remove(self._mark)
            note(f"Leaving out the first {counted(read, 'line')}, which an earlier run has read.")

    def is_new(self, number: int, line: bytes | None) -> bool:
        """Call it for every line, in order."""
        if self._mark is None:
            return True
        self._checksum = _after(self._checksum, line)
        return number > self._mark[0]

    def move_to(self, number: int) -> None:
        """Only to a line that was used: a bad last line may have been half written."""
        if self._mark is not None:
            self._mark = number, self._checksum

    def to_json(self) -> list[tuple[int, int]]:
        marks = [*self._earlier, self._mark] if self._mark and self._mark[0] else self._earlier
        return marks[-MOST_KEPT:]
