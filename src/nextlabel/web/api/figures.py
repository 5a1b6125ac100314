"""Second looks, certificates and the report. The worker does these, so they may take a while."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter, Response

from nextlabel.web.api.shared import Message, TheSession

router = APIRouter(tags=["figures"])


class Recheck(Message):
    which: Literal["doubted", "earlier", "later", "added"] = "doubted"


class Claim(Message):
    target: float
    """The accuracy to show; in a screening project, the recall."""
    above: float | None = None
    """Only of the labels with at least this confidence."""
    start: bool = False
    """Without it, only the cost is stated."""


@router.post("/recheck")
def recheck(session: TheSession, wanted: Recheck) -> int:
    """Put rows first in line for another look, and give their number."""
    return session.in_worker("recheck", wanted.which)


@router.post("/certificate")
def certify(session: TheSession, claim: Claim) -> str:
    """State what an attempt to certify would cost, or start it."""
    return session.in_worker("certify", claim.target, claim.above, claim.start)


@router.delete("/certificate", status_code=204)
def drop_certificate(session: TheSession) -> None:
    """End the open attempt, or else give up the last success."""
    session.in_worker("drop_certificate")


@router.post("/report", response_class=Response, responses={200: {"content": {"text/html": {}}}})
def report(session: TheSession) -> Response:
    """Every figure, with plots, as one file."""
    with TemporaryDirectory() as folder:
        session.in_worker("report", path := Path(folder, "report.html"))
        headers = {"content-disposition": "attachment"}
        return Response(path.read_bytes(), media_type="text/html", headers=headers)
