"""The page's API for one learner's widgets, called in memory. No port is opened."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio
import httpx2

from nextlabel.learner.learner import Learner
from nextlabel.notes import hushed, logger
from nextlabel.project.invitations import new_token
from nextlabel.project.twin import TwinStore
from nextlabel.tasks.project import Project
from nextlabel.web.app import create_app
from nextlabel.web.guard import Access
from nextlabel.web.notebook.worker import ThreadWorker
from nextlabel.web.session import Session, Site

IDLE_SECONDS = 15
"""A widget that is on show calls more often than this."""
MOST_CALLS, LOOK_SECONDS = 16, 0.25
Reply = Callable[[dict[str, Any], list[bytes]], None]


class Backend:
    """The widgets are like tabs of one page. It rests while none calls, and gives back their rows."""

    def __init__(self, learner: Learner) -> None:
        self._project, self._worker = Project(TwinStore(learner.store)), ThreadWorker(learner)
        self._threads, self._lock = ThreadPoolExecutor(MOST_CALLS), threading.Lock()
        self._session: Session | None = None
        self._calls, self._called_at = 0, 0.0

    def caller(self, who: str | None) -> Callable[[dict[str, Any], Reply], None]:
        """A function that takes a request, and replies from another thread so that the kernel is free."""
        site, token = Site(Path(), who=who), new_token()
        app = create_app(site, Access(token, lambda _: None))

        async def call(request: dict[str, Any]) -> httpx2.Response:
            headers = request["headers"] | {"nextlabel-token": token}
            url = f"http://localhost/{request['path']}"
            sent = httpx2.Request(
                request["method"], url, headers=headers, content=request.get("body")
            )
            response = await httpx2.ASGITransport(app).handle_async_request(sent)
            await response.aread()
            return response

        def answer(request: dict[str, Any], reply: Reply) -> None:
            try:
                with hushed(), self._awake() as site.session:
                    response = anyio.run(call, request)
            except Exception as error:
                logger.exception("The widget's call failed.")
                response = httpx2.Response(500, json={"detail": f"The kernel failed: {error}"})
            head = {"status": response.status_code, "headers": dict(response.headers)}
            reply({"id": request["id"], **head}, [response.content])

        def submit(request: dict[str, Any], reply: Reply) -> None:
            self._threads.submit(answer, request, reply)

        return submit

    @contextmanager
    def _awake(self) -> Iterator[Session]:
        with self._lock:
            if self._session is None:
                self._session = Session(self._project, worker=self._worker)
                self._session.scheduler.start()
                threading.Thread(target=self._rest_when_idle, daemon=True).start()
            self._calls, session = self._calls + 1, self._session
        try:
            yield session
        finally:
            with self._lock:
                self._calls, self._called_at = self._calls - 1, time.monotonic()

    def _rest_when_idle(self) -> None:
        while True:
            time.sleep(LOOK_SECONDS)
            with self._lock:
                if not self._calls and time.monotonic() > self._called_at + IDLE_SECONDS:
                    session, self._session = self._session, None
                    assert session is not None
                    return session.close()
