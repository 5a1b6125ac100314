"""What a server serves: a file that awaits its set-up, and then a project."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.io.table import Table
from nextlabel.learner.importing.create import ProjectConfig
from nextlabel.project.store import Store
from nextlabel.web.session import Session
from nextlabel.web.task_queue import LEASE_SECONDS
from nextlabel.web.token import keep_token, token_of


@dataclass
class Site:
    folder: Path
    strategy: str | None = None
    lease: float = LEASE_SECONDS
    who: str | None = None
    team: bool = False
    overlap: float | None = None
    images: Sequence[Path] = ()
    unmade: tuple[ProjectConfig, Table] | None = None
    session: Session | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def token(self) -> str:
        return token_of(self.folder)

    def open(self, store: Store) -> None:
        settings = store.ledger.state.settings
        if self.overlap not in (None, settings.get("overlap")):
            store.ledger.set(overlap=self.overlap)
        if self.images:
            store.ledger.set(images=[str(folder.resolve()) for folder in self.images])
        keep_token(self.folder, self.token)
        self.session, self.unmade = Session(store, self.strategy, self.lease), None
        self.session.open()

    def needs_names(self, session: Session) -> bool:
        state = session.ledger.state
        return bool(self.team or state.settings.get("overlap") or any(state.people))

    def check(self) -> None:
        if not 0 <= (self.overlap or 0) <= 1:
            raise NextlabelError(f"--overlap is a share from 0 to 1: got {self.overlap}.")
        if not self.lease > 0:
            raise NextlabelError("--minutes must be above 0.")
        for folder in self.images:
            if not folder.is_dir():
                raise NextlabelError(f"--images takes a folder, and there is no folder {folder}.")
        if self.strategy:
            from nextlabel.query.strategy import Strategy

            Strategy.of(self.strategy)
