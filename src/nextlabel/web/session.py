"""A project that is open for live labelling."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, number_between, number_within
from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig
from nextlabel.learner.learner import Learner
from nextlabel.learner.search import find_rows
from nextlabel.project import Capability
from nextlabel.project.answers import undo
from nextlabel.project.invitations import remember_address
from nextlabel.project.people import Member
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.project import Project
from nextlabel.web.cards import Cards
from nextlabel.web.guard import keep_token, token_of
from nextlabel.web.progress_cache import ProgressCache
from nextlabel.web.refit_scheduler import RefitScheduler
from nextlabel.web.screenful_queue import ScreenfulQueue
from nextlabel.web.task_queue import LEASE_SECONDS, TaskQueue
from nextlabel.web.worker import Worker


class Session:
    def __init__(
        self,
        project: Project,
        strategy: str | None = None,
        lease: float = LEASE_SECONDS,
        worker: Worker | None = None,
    ) -> None:
        """Without a `worker`, the slow work is done by a process that opens the project's folder."""
        folder = project.store.folder or Path("nextlabel")
        self.project, self.ledger, self.name = project, project.ledger, folder.stem
        self.learner = Learner(project)
        self.id: str = self.ledger.state.settings.project
        self.queue = TaskQueue(project.questions, lease)
        self.scheduler = RefitScheduler(self.queue, worker or Worker(folder, strategy))
        self.progress = ProgressCache(self.scheduler)
        self.screenfuls = ScreenfulQueue(self.ledger, self.scheduler.worker)
        self._cards = Cards(project.questions, project.store.corpus)

    def close(self) -> None:
        self.scheduler.stopping.set()
        self.scheduler.worker.stop()
        self.queue.give_back()

    @property
    def cards(self) -> Cards:
        with self.ledger.reading():
            if self._cards.corpus is not (corpus := self.project.store.corpus):
                self._cards = Cards(self.project.questions, corpus)
            return self._cards

    def known(self, row: int) -> int:
        if not (0 <= row < 2**53 and self.project.questions.exists(row)):
            raise NextlabelError(f"There is no row {row}.")
        return row

    def undo(self, key: str, row: int, undone: str) -> None:
        """The row goes back to whoever was asked for it."""
        with self.ledger.writing() as state:
            if undo(self.ledger, key, row, undone):
                self.queue.assign_again(row, state.leases.holders[row])

    def search(self, words: str | None, like: int | None, *, unlabelled: bool) -> np.ndarray:
        """The rows that hold the words, nearest first if there is a row to be like."""
        self.project.task.require(Capability.SEARCH)
        if like is not None and not self.scheduler.has_features:
            raise NextlabelError("Similar rows cannot be found yet: the rows are still being read.")
        example = None if like is None else self.known(like)
        return find_rows(self.project.store, words, example, self.cards.searched, unlabelled)

    def in_worker(self, job: str, *arguments: Any, **options: Any) -> Any:
        """A method of the worker's learner, once the jobs before it are done."""
        return self.scheduler.worker.submit(job, *arguments, **options).result()


@dataclass
class Site:
    """What a server serves: a file that awaits its set-up, and then a project."""

    folder: Path
    strategy: str | None = None
    lease: float = LEASE_SECONDS
    who: str | None = None
    team: bool = False
    overlap: float | None = None
    images: Sequence[Path] = ()
    address: str = ""
    """Where other people find the page."""
    unmade: tuple[ProjectConfig, Table] | None = None
    session: Session | None = None
    worker: Worker | None = None
    """If one was started ahead of the project."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def token(self) -> str:
        return token_of(self.folder)

    def open(self, project: Project) -> None:
        session = Session(project, self.strategy, self.lease, self.worker)
        if self.overlap is not None:
            session.learner.overlap = self.overlap
        if self.images:
            project.ledger.set(images=[str(folder.resolve()) for folder in self.images])
        keep_token(self.folder, self.token)
        remember_address(self.folder, self.address)
        self.session, self.unmade = session, None
        session.scheduler.start()

    def needs_names(self, session: Session) -> bool:
        state = session.ledger.state
        named = state.people.members or any(state.consensus.people)
        return bool(self.team or state.settings.overlap or named)

    def invited_by(self, token: str) -> Member | None:
        if self.session is None:
            return None
        with self.session.ledger.reading() as state:
            return state.people.invited_by(token)

    def check(self) -> None:
        number_within("--overlap", self.overlap or 0, 0, 1)
        number_between("--minutes", self.lease / 60, 0)
        for folder in self.images:
            if not folder.is_dir():
                raise NextlabelError(f"--images takes a folder, and there is no folder {folder}.")
        if self.strategy:
            Strategy.of(self.strategy)
