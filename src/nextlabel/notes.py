"""What nextlabel tells the user along the way: the `nextlabel` logger, and progress bars."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

logger = logging.getLogger("nextlabel")
_hushed = ContextVar("hushed", default=False)
_has_a_bar = ContextVar("has_a_bar", default=False)
watcher: ContextVar[Callable[[str, float], None] | None] = ContextVar("watcher", default=None)
"""Told each job's title and the share done, in place of a bar."""


def note(message: str) -> None:
    """Something the user should know. Python prints it on stderr unless logging is set up."""
    if not _hushed.get():
        logger.warning(message)


def announce(message: str) -> None:
    """Something the user must know, even in the midst of hushed work."""
    logger.warning(message)


def detail(message: str) -> None:
    """An account of routine work, which the command line shows and the library only logs."""
    if not _hushed.get():
        logger.info(message)


@contextmanager
def hushed() -> Iterator[None]:
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)


@contextmanager
def progress(title: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on stderr. Off a terminal, only the title is logged.

    A job within one that is shown has no bar of its own.
    """
    if _has_a_bar.get():
        yield lambda steps: None
        return
    with _bar(title, total, shown) as advance:
        _has_a_bar.set(shown)
        try:
            yield advance
        finally:
            _has_a_bar.set(False)


@contextmanager
def _bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    if watch := watcher.get():
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            watch(title, (done := done + steps) / max(total, 1))

        advance(0)
        yield advance
        return
    has_widgets = "ipykernel" in sys.modules and find_spec("ipywidgets")
    if not shown or _hushed.get() or not (sys.stderr.isatty() or has_widgets):
        if shown:
            detail(f"{title}...")
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "class")
    ('1 row', '1,200 classes')
    """
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def printable(name: object) -> str:
    return str(name) if str(name).isprintable() else repr(name)
