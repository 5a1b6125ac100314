"""Put the page, the API and their guard together."""

import mimetypes
from importlib.metadata import version
from inspect import getfile
from pathlib import Path

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from nextlabel.errors import NextlabelError
from nextlabel.project.connection import Unavailable
from nextlabel.tasks.registry import TASKS, task_class
from nextlabel.web.api import bulk, classes, explore, labelling, people, progress, rows, setup
from nextlabel.web.api.shared import is_owner
from nextlabel.web.guard import Access, Guard
from nextlabel.web.session import Site

MOST_BYTES = 2**21
STATIC = Path(__file__).with_name("static")
FOR_LABELLERS = (
    *(labelling.assign, labelling.remaining, labelling.answer, labelling.undo),
    *(rows.read_row, rows.read_image, rows.search, rows.history),
    *(people.read_me, people.rename_me),
    *(setup.read_setup, classes.read_guidelines, progress.read_project, progress.read_progress),
    *(progress.confused_rows, explore.groups, bulk.screenful, bulk.confirm, bulk.unconfirm),
)
"""Every other route is for owners, so a new one is safe before anyone has thought of it."""


def create_app(site: Site, access: Access) -> ASGIApp:
    app = FastAPI(
        title="nextlabel",
        version=version("nextlabel"),
        description="Send the token from the printed link as `Authorization: Bearer TOKEN`. "
        "An error has its cause in `detail`. After a status of 500 or more, send the request again.",
        docs_url=None,  # these pages would load scripts from elsewhere
        redoc_url=None,
        dependencies=[Depends(_check_role)],
        max_body_size=MOST_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            NextlabelError: _refused,
            OSError: _refused,
            RequestValidationError: _malformed,
        },
    )
    app.state.site = site
    for part in (setup, labelling, rows, classes, progress, explore, bulk):
        app.include_router(part.router, prefix="/api")
    app.include_router(people.router, prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text
    folders = {f"/tasks/{name}/": static_folder(name) for name in TASKS}
    public = {"/"}
    for prefix, folder in (folders | {"/": STATIC}).items():
        app.mount(prefix, StaticFiles(directory=folder, html=True))
        public.update(prefix + file.relative_to(folder).as_posix() for file in folder.rglob("*.*"))
    return Guard(app, access, frozenset(public))


def static_folder(task: str) -> Path:
    return Path(getfile(task_class(task))).with_name("static")


async def _check_role(request: Request) -> None:
    if not is_owner(request) and request.scope["endpoint"] not in FOR_LABELLERS:
        raise HTTPException(403, "Only an owner can do that.")


async def _refused(request: Request, error: Exception) -> JSONResponse:
    is_passing = isinstance(error, Unavailable | OSError)
    return JSONResponse({"detail": str(error)}, 503 if is_passing else 400)


async def _malformed(request: Request, error: RequestValidationError) -> JSONResponse:
    """Without the input, which may not even be text that can be sent back."""
    faults = [{name: fault[name] for name in ("loc", "msg", "type")} for fault in error.errors()]
    return JSONResponse({"detail": faults}, 422)
