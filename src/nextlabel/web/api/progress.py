"""Where the project stands, its export, second looks, certificates and the report."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import APIRouter, Response

from nextlabel.evaluation.certificate import certificate_of, of_certificate, open_attempt
from nextlabel.evaluation.goal import coverage
from nextlabel.evaluation.label_issues import confusions
from nextlabel.evaluation.progress import progress
from nextlabel.evaluation.screening import Reading
from nextlabel.learner.overview import team_overview
from nextlabel.notes import counted
from nextlabel.project import State, Status
from nextlabel.project.records import PROMISE, TOP_UP
from nextlabel.web.api.rows import Listing, Start, listing
from nextlabel.web.api.shared import Message, Reader, TheCaller, TheSession, TheSite
from nextlabel.web.refit_scheduler import RefitScheduler

router = APIRouter(tags=["progress"])
MOST_CONFUSIONS = 6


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
    classes_version: int
    """It rises with each change to the classes."""
    capabilities: list[str]
    """What its task can do, of the things that only some can."""
    scale: Sequence[float] | None
    screening: bool
    has_added_rows: bool
    goal: float | None
    done: bool
    """Whether the goal is met."""
    second_looks: int
    """How many rows are waiting for one."""
    promise_rows: int
    """And how many for a shipped model's promise."""
    audited: bool
    verdict: str | None
    """How the latest attempt to certify ended, if it has."""
    guidelines: int
    """The version in force, or 0."""
    model: str | None
    """Why rows are drawn at random for now, if they are."""
    encoded: int | None
    """How many random rows the model picks from, while the others are being encoded."""
    strong: float | None
    """The share of the rows that the strong encoder has read, while it is at work."""
    needs_names: bool
    who: str | None
    """The name given on the command line."""


class Goal(Message):
    goal: float | None
    """A share, such as 0.97."""


class Export(Message):
    format: Literal["csv", "xlsx", "jsonl", "parquet", "conll"] = "csv"
    guesses: bool = True
    """Whether the model labels the rest."""
    ranking: bool = False
    """Of preferences, the items' ranks in place of the pairs."""


def _why_random(scheduler: RefitScheduler) -> str | None:
    if scheduler.failure:
        return f"The model stopped: {scheduler.failure}"
    if scheduler.has_picks:
        return None
    doing = scheduler.worker.doing
    return f"{doing[0]}: {doing[1]:.0%}." if doing else "Preparing the model."


def _verdict(state: State) -> str | None:
    if not state.attempts or open_attempt(state):
        return None
    return of_certificate(certificate_of(state, state.attempts[-1]))


@router.get("/project")
def read_project(site: TheSite, session: TheSession) -> Project:
    """Counts and classes. It is cheap enough to poll."""
    with session.ledger.reading() as state:
        now, about = session.learner.status(), state.classes.descriptions
        classes = [
            Class(key, str(name), about.get(key, ""), labels)
            for (key, name), labels in zip(
                state.classes.names.items(), now.class_counts, strict=True
            )
        ]
        return Project(
            session.id,
            session.name,
            now,
            classes,
            state.classes.version,
            state.task.capability_names,
            state.settings.scale,
            state.sought is not None,
            state.first_added is not None,
            state.settings.goal,
            state.settings.goal is not None and coverage(state).is_done,
            sum(map(state.leases.awaits_second_look, state.leases.requests)),
            len(state.leases.requested_for(PROMISE, TOP_UP)),
            bool(state.settings.audit),
            _verdict(state),
            state.guideline,
            _why_random(session.scheduler),
            session.scheduler.encoded.part,
            session.scheduler.encoded.strong,
            site.needs_names(session),
            site.who,
        )


@router.get("/progress")
def read_progress(session: TheSession) -> dict[str, Any]:
    """The figures of `nextlabel status --json`. Those from the audit are `as_of` some answers."""
    shown, team = session.progress.now(), team_overview(session.ledger)
    with session.ledger.reading() as state:
        pairs = list(confusions(state).items())[:MOST_CONFUSIONS]
        reading = (
            Reading.of(state) if state.sought is not None and not state.settings.goal else None
        )
        goal = progress(session.ledger)
        live = goal.to_json() | {
            "answers": goal.answers,
            "goal_advice": goal.advice,
            "blocked": len(goal.blocked),
            "in_bulk": len(state.consensus.in_bulk()),
            "confusions": [{"classes": pair, "rows": len(rows)} for pair, rows in pairs],
            "sentences": shown.overview["sentences"] | team["sentences"],
            "covered": shown.covered and asdict(shown.covered),
            "as_of": shown.answers,
            "is_updating": session.scheduler.owes_a_review,
        }
    return shown.overview | team | live | {"outlook": reading and asdict(reading.outlook())}


@router.put("/goal", status_code=204)
def set_goal(session: TheSession, wanted: Goal) -> None:
    """Set how right an export must be, or with null drop the goal."""
    session.learner.goal = wanted.goal


@router.get("/confusions")
def confused_rows(
    session: TheSession,
    caller: TheCaller,
    first: int,
    second: int,
    who: Reader = None,
    start: Start = 0,
) -> Listing:
    """Rows that have one of two classes, where a model without them says the other.

    None is of a random sample: to look again only where the model disagrees would flatter it.
    """
    with session.ledger.reading() as state:
        found = confusions(state).get(tuple(sorted((first, second))), [])
    return listing(session, found, start, caller.who(who))


@router.post(
    "/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def export(session: TheSession, wanted: Export) -> Response:
    """Every row with its label, as `nextlabel export` writes it."""
    fits = wanted.guesses or wanted.ranking  # the labels alone need not wait for the worker
    write = partial(session.in_worker, "export") if fits else session.learner.export
    name = f"{'ranked' if wanted.ranking else 'labelled'}.{wanted.format}"
    content, sources = _written(partial(write, guesses=fits, ranking=wanted.ranking), name)
    notes = []
    if wanted.guesses and sources[None]:
        blank = counted(sources[None], "row")
        notes.append(f"There is no model yet, so the file has {blank} without a label.")
    with session.ledger.reading() as state:
        if state.settings.goal is not None and not coverage(state).is_done:
            notes.append("The goal is not met yet, so nothing is promised about this file.")
    headers = {"nextlabel-note": " ".join(notes)} if notes else None
    return Response(content, headers=headers, media_type="application/octet-stream")


def _written(write: Callable[[Path], Any], name: str) -> tuple[bytes, Any]:
    with TemporaryDirectory() as folder:
        result = write(path := Path(folder, name))
        return path.read_bytes(), result


class Recheck(Message):
    which: Literal["doubted", "earlier", "later", "added"] = "doubted"
    rows: int | None = None
    """The most to ask for."""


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
    return len(session.in_worker("recheck", wanted.which, wanted.rows))


@router.post("/certificate")
def certify(session: TheSession, claim: Claim) -> str:
    """State what an attempt to certify would cost, or start it."""
    return session.in_worker("claim", claim.target, claim.above, claim.start)


@router.delete("/certificate", status_code=204)
def drop_certificate(session: TheSession) -> None:
    """End the open attempt, or else give up the last success."""
    session.in_worker("drop_certificate")


@router.post("/report", response_class=Response, responses={200: {"content": {"text/html": {}}}})
def report(session: TheSession) -> Response:
    """The figures that `/progress` gives, with plots, as one file."""
    write = partial(session.in_worker, "report_of", session.progress.reviewed().figures)
    content, _ = _written(write, "report.html")
    return Response(content, headers={"content-disposition": "attachment"}, media_type="text/html")
