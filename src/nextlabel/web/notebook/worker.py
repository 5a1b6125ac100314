"""The slow work in a thread of the kernel, where the user's own model and rows are."""

from operator import methodcaller
from pathlib import Path
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.learner.learner import Learner
from nextlabel.notes import hushed, watcher
from nextlabel.project.twin import TwinStore
from nextlabel.tasks.project import Project
from nextlabel.web.jobs import Jobs
from nextlabel.web.worker import Worker


class ThreadWorker(Worker):
    """It outlasts its sessions, and so keeps its features and its model between them."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(Path(), None)
        self._learner = learner
        self._jobs = Jobs(Project(TwinStore(learner.store)), model=learner.project.estimator)

    def stop(self) -> None:
        """A thread cannot be stopped. It ends its job, and is given no more."""

    def _run(self, job: methodcaller) -> Any:
        watcher.set(lambda *doing: setattr(self, "doing", doing))
        self._jobs.strategy = self._learner.strategy
        try:
            with hushed():  # its notes would land under whichever cell ran last
                return job(self._jobs)
        except NextlabelError:
            raise
        except Exception as error:  # the user's model may raise anything
            raise NextlabelError(f"{type(error).__name__}: {error}") from error
        finally:
            self.doing = None
