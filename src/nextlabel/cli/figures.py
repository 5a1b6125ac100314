"""Commands that judge the work: its status, a report, a certificate, and a second look."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, confirm

import nextlabel as nl
from nextlabel.cli import options
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail, printable

Systems = Annotated[
    list[str] | None,
    Option(
        "--system",
        metavar="COL",
        help="Also measure another model, whose predictions are in this column. Can be repeated.",
    ),
]

By = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="Compare the shares for each value of this column, such as a prompt's version.",
    ),
]

DETAILS = ("classes", "baseline")


def status(
    project: options.Project,
    details: Annotated[
        bool, Option("--details", help="Also show the figures for each class and each person.")
    ] = False,
    as_json: options.Json = False,
    system: Systems = None,
    by: By = None,
    margin: Annotated[
        str | None,
        Option(
            metavar="X", help="With --estimate: say how many answers a margin such as 0.03 takes."
        ),
    ] = None,
) -> None:
    """Show whether you are done, and how good the model is."""
    from nextlabel.evaluation.markup import aligned
    from nextlabel.learner.overview import overview
    from nextlabel.project.status import status
    from nextlabel.tasks.base import evaluator_of, open_ledger

    wanted = None if margin is None else _read("--margin", margin)
    ledger = open_ledger(project)
    with ledger.reading() as state:
        now, evaluator = status(ledger), evaluator_of(ledger)
        if (
            now.only_estimates
            and "%" in (margin or "")
            and evaluator.quantities(state).classes is None
        ):
            raise NextlabelError("For numbers, a margin is in the answers' own unit, such as 0.5.")
        if now.only_estimates or (system, by, margin) != (None, None, None):  # these read the rows
            found = nl.open(project).overview(systems=system, by=by, margin=wanted)
        else:
            found = overview(ledger)
    if as_json:
        print(json.dumps(asdict(now) | found, indent=1))
        return
    sentences = dict(found["sentences"])
    is_brief = now.only_estimates and not details
    head = evaluator.counts(now) if is_brief else evaluator.describe(now, details)
    print(*sentences.pop("goal"), head, sep="\n")
    left_out = () if details else (*DETAILS, *(("accuracy",) if found["goal"] else ()))
    for topic, lines in sentences.items():
        if lines and topic not in left_out:
            print(
                *lines, *([aligned(found["class_table"])] if topic == "classes" else ()), sep="\n"
            )
    rated = [one for one in found["people"] if one["accuracy"] is not None]
    if details and rated:
        print("Each person's accuracy, estimated from how they agree with the others:")
        print("\n".join(f"{one['accuracy']:>8.0%}  {printable(one['name'])}" for one in rated[:30]))
    elif not details and (rated or found["class_table"]):
        print("`status --details` has more figures.")


def goal(
    project: options.Project,
    share: Annotated[
        str | None,
        Argument(metavar="[X]", help="A share such as 0.97, or none to remove the goal."),
    ] = None,
) -> None:
    """Show or set how right the labels must be."""
    learner = nl.open(project)
    if share is not None:
        learner.goal = None if share.lower() == "none" else _read("the goal", share)
    print(learner.progress())


def _read(name: str, share: str) -> float:
    try:
        return options.share(share)
    except BadParameter as error:
        error.param_hint = name
        raise


def _point_to_ask(project: Path, k: int) -> None:
    detail(f"Next: nextlabel ask {shlex.quote(str(project))} -k {k} -o sheet.xlsx")


def report(
    project: options.Project,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: PROJECT's name, with -report.html.")
    ] = None,
    system: Systems = None,
    by: By = None,
) -> None:
    """Write every figure and chart to an HTML file."""
    folder = project.resolve()
    output = output or folder.with_name(f"{folder.stem}-report.html")
    print(nl.open(project).report(output, systems=system, by=by))
    detail(f"Wrote {output}.")


def certify(
    project: options.Project,
    accuracy: Annotated[
        float | None,
        options.share_option("Show that this share of the model's labels is right."),
    ] = None,
    above: Annotated[
        float | None,
        Option(
            metavar="CONFIDENCE",
            parser=options.share,
            help="Test only the labels with at least this confidence. People label the other rows.",
        ),
    ] = None,
    recall: Annotated[
        float | None, options.share_option("Screening: show that this share has been found.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say how many answers it would take.")
    ] = False,
    yes: Annotated[
        bool, Option("--yes", "-y", help="At a terminal, start without asking.")
    ] = False,
    drop: Annotated[
        bool, Option("--drop", help="Stop the test that is under way, or give up the certificate.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Test today's model against a target, on random rows."""
    from nextlabel.evaluation.certificate import of_certificate

    def announce(plan: Any) -> None:
        if dry_run:
            print(json.dumps(plan.to_json(), indent=1) if as_json else plan)
            raise Exit
        print(plan, file=sys.stderr if as_json else sys.stdout)
        if not yes and sys.stdin.isatty():
            confirm("Start?", default=True, abort=True, err=True)

    has_terms = (accuracy, recall, above) != (None, None, None)
    if drop and (has_terms or dry_run):
        raise NextlabelError("Give --drop by itself.")
    opened = nl.open(project)
    found = opened.drop_certificate() if drop else opened.certificate
    if has_terms or found is None:
        found = opened.certify(accuracy, recall=recall, above=above, announce=announce)
    print(json.dumps(asdict(found), indent=1) if as_json else of_certificate(found))
    if found.state == "open":
        _point_to_ask(project, 50)


def recheck(
    project: options.Project,
    k: Annotated[
        int | None,
        Option("-k", help="How many rows. Default: 20, or all of them with --earlier or --later."),
    ] = None,
    earlier: Annotated[
        bool,
        Option(
            "--earlier",
            help="Recheck the answers from before a drift, or from under older guidelines.",
        ),
    ] = False,
    later: Annotated[
        bool, Option("--later", help="Recheck the answers from after a drift.")
    ] = False,
    added: Annotated[
        bool, Option("--added", help="Ask for a random sample of the rows that were added last.")
    ] = False,
) -> None:
    """Ask again for the labels that are most likely wrong."""
    given = [
        name for name, is_on in (("earlier", earlier), ("later", later), ("added", added)) if is_on
    ]
    if len(given) > 1:
        raise NextlabelError("Give only one of --earlier, --later and --added.")
    opened = nl.open(project)
    ids = opened.recheck(given[0] if given else "doubted", k)
    waiting = len(opened.ledger.state.leases.requests)
    print(
        f"Added {counted(len(ids), 'row')} to those that are asked for first. There are now "
        f"{waiting:,}."
    )
    if waiting:
        _point_to_ask(project, waiting)
