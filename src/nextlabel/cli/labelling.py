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
        bool, Option("--pending", help="Reissue the rows that await an answer.")
    ] = False,
    skipped: Annotated[bool, Option("--skipped", help="Reissue all the skipped rows.")] = False,
    conflicts: Annotated[
        bool, Option("--conflicts", help="The rows on which people differ, and who says what.")
    ] = False,
    search: Annotated[
        str | None, Option(metavar="WORDS", help="Unlabelled rows that hold these words.")
    ] = None,
    who: options.Who = None,
    days: Annotated[float, Option(help="Unanswered rows return to the pool after this long.")] = 7,
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a sheet of the rows most worth labelling."""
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
        detail(f"Fill in nl_label{form}, then: nextlabel tell {shlex.join(files)}")


@taking_reading
def tell(
    project: options.Project,
    answers: Annotated[Path, Argument(metavar="SHEET", help="A file with nl_id and nl_label.")],
    who: options.Who = None,
    overrule: Annotated[
        bool, Option("--overrule", help="Let this sheet undo later corrections.")
    ] = False,
    not_an_export: Annotated[
        bool, Option("--not-an-export", help="Every label in the file is a person's.")
    ] = False,
    export: Annotated[
        int | None, Option(metavar="N", help="The export that the file is from, if tell asks.")
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="No spreadsheet has respelt the file, so 1.1 is not 1.10.")
    ] = False,
    *,
    reading: options.Bundle,
) -> None:
    """Record a sheet's answers: all of them, or none."""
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
            f"Passed over {counted(told.superseded, 'answer')} told before and corrected "
            "since. To go back to this file's, give --overrule."
        )


def export(
    project: options.Project,
    output: options.Output = None,
    no_guesses: Annotated[
        bool, Option("--no-guesses", help="Leave the model's labels out, and fit nothing.")
    ] = False,
    labels_only: Annotated[
        bool, Option("--labels-only", help="Only the labelled rows' ids, labels and sources.")
    ] = False,
    ranking: Annotated[
        bool, Option("--ranking", help="Of preferences: the items with their scores and ranks.")
    ] = False,
    format: Annotated[
        str | None, Option(metavar="conll", help="Of spans: a word and its tag on each line.")
    ] = None,
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Write every row with its label: a person's, or else the model's."""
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
    """Label another file's rows with the model, without adding them."""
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
