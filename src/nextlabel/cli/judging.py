"""`nextlabel judge`."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, confirm

import nextlabel as nl
from nextlabel.cli import options
from nextlabel.errors import NextlabelError
from nextlabel.notes import detail, note

if TYPE_CHECKING:
    from nextlabel.llm.preview import Pilot


def judge(
    project: options.Project,
    url: Annotated[str, Option(help="The URL of an OpenAI-compatible server. Most end in /v1.")],
    model: Annotated[str, Option(metavar="NAME", help="The model's name on that server.")],
    max_cost: Annotated[
        float,
        Option(
            metavar="USD", help="The most that the project may ever spend, over all runs together."
        ),
    ],
    price_in: Annotated[float, Option(metavar="USD", help="The price of a million prompt tokens.")],
    price_out: Annotated[float, Option(metavar="USD", help="The price of a million reply tokens.")],
    key_env: Annotated[
        str | None, Option(metavar="NAME", help="The environment variable that holds the key.")
    ] = None,
    allow_http: Annotated[
        bool, Option("--allow-http", help="Let the key go unencrypted to another machine.")
    ] = False,
    budget: Annotated[
        int | None,
        Option(
            "--budget",
            "-k",
            min=0,
            metavar="N",
            help="Label at most this many rows, not counting the pilot.",
        ),
    ] = None,
    every: Annotated[
        bool,
        Option(
            "--all",
            help="Take rows in random order. This is the quickest way to label all of them.",
        ),
    ] = False,
    strategy: Annotated[
        str | None, Option(help="The strategy that picks the rows. Default: auto.")
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Also take rows that only judges have answered.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a prompt and the likely bill, and send nothing.")
    ] = False,
    pilot: Annotated[
        int,
        Option(
            min=0,
            metavar="N",
            help="Run a pilot first: compare the judge with people on this many rows.",
        ),
    ] = 50,
    min_agreement: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="SHARE",
            help="Go on only if the judge agrees with people on this share of the pilot.",
        ),
    ] = None,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Go on after the pilot without asking.")
    ] = False,
    prompt: Annotated[
        Path | None,
        Option(metavar="FILE", help="Instructions, in place of the guidelines and descriptions."),
    ] = None,
    doubt: Annotated[
        float,
        Option(
            metavar="P",
            help="Also ask people for rows where the judge's probability is under this.",
        ),
    ] = 0.7,
    concurrency: Annotated[int, Option(metavar="N", help="Calls at once.")] = 8,
    max_tokens: Annotated[
        int, Option(metavar="N", help="The most tokens in a reply, reasoning included.")
    ] = 256,
    reasoning: Annotated[
        str | None, Option(metavar="EFFORT", help="For a model that reasons: none, low and so on.")
    ] = None,
    max_characters: Annotated[
        int, Option(metavar="N", help="Cut each cell to this many characters.")
    ] = 20_000,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="How long a whole call may take.")
    ] = 120,
) -> None:
    """Have a language model label rows, under a cost limit."""
    given = dict(locals())
    from nextlabel.io.text import read_document

    if every and strategy:
        raise NextlabelError("--all takes rows at random. Give it or --strategy, not both.")
    given["prompt"] = None if prompt is None else read_document(prompt)
    oracle = nl.Judge(**{field.name: given[field.name] for field in fields(nl.Judge)})
    learner = nl.open(project, strategy=strategy)
    if dry_run:
        bill = oracle.estimate(learner, budget, pilot=pilot, again=again)
        if bill.example:
            detail(f"One row's prompt:\n\n{bill.example}\n")
        print(bill)
        return
    tried = oracle.pilot(learner, pilot)
    if tried:
        print(tried, flush=True)
    elif pilot:
        note("There is no pilot, since people have labelled no row: the judge is untested.")
    _require_agreement(tried, min_agreement)
    if budget == 0:
        return
    if pilot and not yes and min_agreement is None and _is_attended():
        detail(str(oracle.estimate(learner, budget, again=again)))
        confirm("Go on?", abort=True, err=True)
    tally = oracle.label(learner, budget, ranked=not every, again=again)
    print(tally)
    if tally.doubtful:
        detail("The doubtful rows come first in the next `nextlabel ask` or `nextlabel label`.")


def _is_attended() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _require_agreement(tried: "Pilot | None", least: float | None) -> None:
    if least is None:
        return
    if tried is None or tried.agreement is None:
        raise NextlabelError("--min-agreement needs a pilot, on rows that people have labelled.")
    if tried.agreement.value < least:
        raise NextlabelError(
            f"The pilot's agreement, {tried.agreement.value:.1%}, is under {least:.1%}. "
            "No other row was sent."
        )
