"""A second process for the slow work, so that it never holds up an answer."""

import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from operator import methodcaller
from pathlib import Path
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.notes import logger, watcher

NICENESS = 10


class Worker:
    """Runs the methods of `Jobs` in the order asked, and starts afresh if its process dies."""

    def __init__(self, folder: Path, strategy: str | None) -> None:
        self.doing: tuple[str, float] | None = None
        """The title of a long job, and the share of it that is done."""
        self._arguments = folder, strategy, logger.getEffectiveLevel()
        self._in_turn = ThreadPoolExecutor(1)
        self._process: Any = None
        self._pipe: Any = None
        self._lock, self._is_stopped = threading.Lock(), False

    def submit(self, job: str, *arguments: Any, **options: Any) -> Future[Any]:
        return self._in_turn.submit(self._run, methodcaller(job, *arguments, **options))

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            if self._process:
                self._process.kill()  # all that it writes is atomic
                self._process.join()

    def start(self) -> None:
        """The first job does this too."""
        with self._lock:
            if self._is_stopped:
                raise NextlabelError("The server is stopping.")
            if not (self._process and self._process.is_alive()):
                spawning = multiprocessing.get_context("spawn")
                self._pipe, theirs = spawning.Pipe()
                self._process = spawning.Process(target=_work, args=(theirs, *self._arguments))
                self._process.start()
                theirs.close()

    def _run(self, job: methodcaller) -> Any:
        self.start()
        try:
            self._pipe.send(job)
            while (message := self._pipe.recv())[0] == "doing":
                self.doing = message[1]
        except (EOFError, OSError):
            self._process.join()
            raise NextlabelError(
                "The model's process ended, perhaps because memory ran out."
            ) from None
        finally:
            self.doing = None
        if message[0] == "failed":
            raise NextlabelError(message[1])
        return message[1]


def _work(pipe: Any, folder: Path, strategy: str | None, level: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server, which stops this
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(level)
    watcher.set(lambda *doing: pipe.send(("doing", doing)))
    from nextlabel.tasks.project import Project
    from nextlabel.web.jobs import Jobs

    jobs = cache(lambda: Jobs(Project.open(folder), strategy=strategy))  # it may not be made yet
    while pipe.poll(None):
        try:
            job = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(("done", job(jobs())))
        except (NextlabelError, OSError) as error:
            pipe.send(("failed", str(error)))


def _end_with_the_server() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(0)
