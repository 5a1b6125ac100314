"""Commands that send rows out, take answers in and write the result."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import nextlabel as nl
from nextlabel.cli import options
from nextlabel.cli.options import taking_reading
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail, note


def ask(
    project: options.Project,
    k: Annotated[int, Option("-k", help="How many rows.")] = 50,
    output: options.Output = None,
    strategy: options.StrategyName = None,
    pending: Annotated[
        bool,
        Option(
            "--pending", help="Write the pending rows again: those handed out and not yet answered."
        ),
    ] = False,
    skipped: Annotated[bool, Option("--skipped", help="Write all the skipped rows again.")] = False,
    conflicts: Annotated[
        bool,
        Option(
            "--conflicts",
            help="Write the rows on which people disagree, with each person's answer.",
        ),
    ] = False,
    search: Annotated[
        str | None, Option(metavar="WORDS", help="Write unlabelled rows that contain these words.")
    ] = None,
    who: options.Who = None,
    days: Annotated[
        float,
        Option(help="How long the rows are kept for this sheet. After that, others may get them."),
    ] = 7,
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a sheet of the rows most worth labelling."""
    from nextlabel.learner.sheets.to_tools import format_of
    from nextlabel.project import Capability

    if pending + skipped + conflicts + (search is not None) > 1:
        raise NextlabelError("Give only one of --pending, --skipped, --conflicts and --search.")
    learner = nl.open(project, strategy=strategy)
    ids = learner.pending_for(who) if pending else learner.skipped if skipped else None
    if search is not None:
        learner.project.task.require(Capability.SEARCH)
        ids = learner.search(search, k)
    how: dict[str, Any] = {"conflicts": conflicts, "exact": exact, "force": force}
    ids = learner.write_sheet(output or "-", ids, k=k, who=who, lease=days * 86_400, **how)
    detail(f"Wrote {counted(len(ids), 'row')} to {output or 'standard output'}.")
    if output and len(ids):
        form, files = learner.project.columns.how_to_answer, map(str, (project, output))
        if format_of(output):
            detail(
                f"Label and export them in that tool, then: nextlabel tell {shlex.quote(str(project))} FILE"
            )
        else:
            detail(f"Fill in nl_label{form}, then: nextlabel tell {shlex.join(files)}")


@taking_reading
def tell(
    project: options.Project,
    answers: Annotated[
        Path, Argument(metavar="SHEET", help="A filled-in sheet, or a corrected export.")
    ],
    who: options.Who = None,
    overrule: Annotated[
        bool,
        Option("--overrule", help="Use this file's answers even where they were corrected later."),
    ] = False,
    not_an_export: Annotated[
        bool, Option("--not-an-export", help="Take every label in the file as a person's answer.")
    ] = False,
    export: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The number of the export that the file came from. Give it only when asked to.",
        ),
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Read the cells exactly as written, so that 1.1 is not 1.10.")
    ] = False,
    *,
    reading: options.Bundle,
) -> None:
    """Record the answers in a sheet or a corrected export."""
    from nextlabel.evaluation.certificate import of_certificate

    was = (learner := nl.open(project)).certificate
    how: dict[str, Any] = {"overrule": overrule, "not_an_export": not_an_export, "export": export}
    told = learner.tell_sheet(answers, who=who, exact=exact, **how, **reading)
    others = {
        "corrected": told.corrected,
        "confirmed": told.confirmed,
        "outvoted": told.outvoted,
        "outdated": told.outdated,
        "skipped": told.skipped,
        "already known": told.known,
        "left blank": told.blank,
    }
    rest = "".join(f", {number:,} {what}" for what, number in others.items() if number)
    print(f"Recorded {counted(told.labelled, 'new label')}{rest}.")
    if (
        was
        and (now := learner.certificate)
        and (was.state == "open" or was.awaits_skipped or now.state != was.state)
    ):
        print(of_certificate(now))
    if learner.goal is not None:
        print(learner.progress())
    if told.outvoted:
        note(
            f"On {counted(told.outvoted, 'row')}, other people's answers still decide the label. "
            "To settle them, fill in the sheet from `nextlabel ask --conflicts`."
        )
    if told.superseded:
        note(
            f"Ignored {counted(told.superseded, 'answer')} that had been recorded before and "
            "then corrected. To use this file's instead, give --overrule."
        )


def export(
    project: options.Project,
    output: options.Output = None,
    no_guesses: Annotated[
        bool, Option("--no-guesses", help="Leave out the model's guesses.")
    ] = False,
    labels_only: Annotated[
        bool,
        Option("--labels-only", help="Write only the id, label and source of each labelled row."),
    ] = False,
    ranking: Annotated[
        bool,
        Option("--ranking", help="For preferences: write the items with their scores and ranks."),
    ] = False,
    format: Annotated[
        str | None,
        Option(
            metavar="label-studio|ris|conll",
            help="Another tool's format. Default: by the output's name.",
        ),
    ] = None,
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Write every row with its answer, or the model's guess."""
    what: dict[str, Any] = {
        "guesses": not no_guesses,
        "labels_only": labels_only,
        "ranking": ranking,
    }
    learner = nl.open(project)
    _sum_up(learner.export(output or "-", format=format, exact=exact, force=force, **what), output)
    if learner.goal is not None and not (no_guesses or labels_only):
        detail(str(learner.progress()))


@taking_reading
def predict(
    project: Annotated[Path, Argument(help="A project, or a folder that `model` wrote.")],
    file: options.File,
    output: options.Output = None,
    precision: options.Precision = None,
    abstained: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the rows that get no label, for `add`."),
    ] = None,
    features: options.FeatureFile = None,
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
    *,
    reading: options.Bundle,
) -> None:
    """Label another file's rows with the model."""
    from nextlabel.shipping.folder import is_model_folder

    how = {"abstained": abstained, "exact": exact, "force": force, **reading}
    if not is_model_folder(project):
        how |= {"features": features, "precision": precision}
        return _sum_up(nl.open(project).predict_file(file, output or "-", **how), output)
    if features or precision is not None:
        raise NextlabelError(
            "A model folder reads raw rows, at the precision that it was written with. "
            "--features and --precision go with a project."
        )
    from nextlabel.learner.predict_shipped import predict_with_folder

    return _sum_up(predict_with_folder(project, file, output or "-", **how), output)


def _sum_up(sources: Counter[str | None], output: Path | None) -> None:
    counts = ", ".join(f"{source or 'no label'} {n:,}" for source, n in sources.most_common())
    rows = counted(sources.total(), "row")
    detail(f"Wrote {rows} to {output or 'standard output'} ({counts or 'none'}).")
