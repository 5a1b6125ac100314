"""Where the project stands, and its export."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter, Response

from nextlabel.audit.estimate import Estimate, NoEstimate, estimate_from_audit
from nextlabel.desk.coach import Coach
from nextlabel.ledger.status import Status, status
from nextlabel.ledger.team import Person, agreement, people
from nextlabel.statistics.intervals import Interval
from nextlabel.web.api.shared import Message, TheDesk, TheSite

router = APIRouter(tags=["progress"])


@dataclass(frozen=True)
class Class:
    key: int
    name: str
    description: str
    labels: int


@dataclass(frozen=True)
class Project:
    id: str
    name: str
    status: Status
    classes: list[Class]
    guidelines: int
    """The version in force, or 0."""
    model: str | None
    """Why rows are drawn at random for now, if they are."""
    needs_names: bool
    who: str | None
    """The name given on the command line."""


@dataclass(frozen=True)
class Progress:
    estimate: Estimate | None
    no_estimate: str | None
    people: list[Person]
    agreement: Interval | None


class Export(Message):
    format: Literal["csv", "xlsx", "jsonl", "parquet"] = "csv"
    guesses: bool = True
    """Whether the model labels the rest."""


def _why_random(coach: Coach) -> str | None:
    if coach.failure:
        return f"The model stopped: {coach.failure}"
    if coach.has_picks:
        return None
    doing = coach.worker.doing
    return f"{doing[0]}: {doing[1]:.0%}." if doing else "Preparing the model."


@router.get("/project")
def read_project(site: TheSite, desk: TheDesk) -> Project:
    """Counts and classes. It is cheap enough to poll."""
    with desk.ledger.reading() as state:
        now, about = status(desk.ledger), state.classes.descriptions
        classes = [
            Class(key, str(name), about.get(key, ""), labels)
            for (key, name), labels in zip(
                state.classes.names.items(), now.class_counts, strict=True
            )
        ]
        return Project(
            desk.project,
            desk.name,
            now,
            classes,
            max(state.guidelines, default=0),
            _why_random(desk.coach),
            site.needs_names(desk),
            site.who,
        )


@router.get("/progress")
def read_progress(desk: TheDesk) -> Progress:
    """Accuracy from the audit, each person's count and pace, and their agreement."""
    estimate = why_not = None
    with desk.ledger.reading() as state:
        try:
            estimate = estimate_from_audit(state, desk.ledger.last_fit())
        except NoEstimate as reason:
            why_not = str(reason)
    return Progress(estimate, why_not, people(desk.ledger), agreement(desk.ledger))


@router.post(
    "/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def export(desk: TheDesk, wanted: Export) -> Response:
    """Every row with its label, as `nextlabel export` writes it."""
    with TemporaryDirectory() as folder:
        desk.export(path := Path(folder, f"export.{wanted.format}"), guesses=wanted.guesses)
        return Response(path.read_bytes(), media_type="application/octet-stream")
