"""Read the lines of a pipe or a file as they arrive, in bounded memory."""

import codecs
import threading
from collections.abc import Iterator
from queue import Empty, Queue
from typing import BinaryIO

from nextlabel.errors import NextlabelError

LONGEST_LINE = 2**24
CHUNK, CHUNKS_AHEAD = 2**16, 64
PATIENCE = 0.2
Line = tuple[int, bytes | None]
"""A line's number from 1, and its bytes, or None if it is too long."""


def _chunks(source: BinaryIO) -> Iterator[bytes]:
    """All that has come since the last look; nothing if the source stays quiet for a moment."""
    queue: Queue[bytes | OSError] = Queue(CHUNKS_AHEAD)

    def read() -> None:
        try:
            with source:
                while chunk := source.read(CHUNK):
                    queue.put(chunk)
            queue.put(b"")
        except OSError as error:
            queue.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            come = [queue.get(timeout=PATIENCE), *(queue.get() for _ in range(queue.qsize()))]
        except Empty:
            yield b""
            continue
        yield b"".join(chunk for chunk in come if isinstance(chunk, bytes))
        if isinstance(come[-1], OSError):
            raise come[-1]
        if not come[-1]:
            return


def arriving_lines(source: BinaryIO) -> Iterator[list[Line]]:
    """Batches of whole lines from an unbuffered source, which is closed at its end. A batch is
    empty after a quiet moment, so that the caller can do other work."""
    number, open_line, is_too_long = 0, bytearray(), False

    def finished(end: bytes) -> Line:
        nonlocal number, is_too_long
        line = bytes(open_line) + end if open_line else end
        if not number and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise NextlabelError("The stream is UTF-16. JSON Lines must be UTF-8.")
        number, fits = number + 1, not is_too_long and len(line) <= LONGEST_LINE
        open_line.clear()
        is_too_long = False
        return number, line.removeprefix(codecs.BOM_UTF8).strip() if fits else None

    for chunk in _chunks(source):
        *whole, rest = chunk.split(b"\n")
        lines = [finished(end) for end in whole]
        open_line += rest
        if len(open_line) > LONGEST_LINE:
            open_line.clear()
            is_too_long = True
        yield lines
    if open_line or is_too_long:
        yield [finished(b"")]
