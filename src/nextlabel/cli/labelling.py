"""Commands that send rows out, take answers in and write the result."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nextlabel.cli import options
from nextlabel.cli.options import taking_reading
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail, note

if TYPE_CHECKING:
    from nextlabel.io.table import ReadOptions
    from nextlabel.learner.learner import Learner
    from nextlabel.tasks.export import Output
    from nextlabel.tasks.project import Project


def _open_to_write(
    project: Path, output: Path | None, force: bool, strategy: str | None = None
) -> "Learner":
    from nextlabel.io.write import check_writable
    from nextlabel.learner import learner
    from nextlabel.learner.sheets.write import check_replaceable

    check_writable(output)
    opened = learner.open(project, strategy=strategy)
    if not force:
        check_replaceable(opened.project, output)
    return opened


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
    from nextlabel.learner.importing.incoming import note_newer_files
    from nextlabel.learner.sheets.write import write_sheet
    from nextlabel.project import Capability

    reissues = pending + skipped + conflicts + (search is not None)
    if reissues > 1:
        raise NextlabelError("Give only one of --pending, --skipped, --conflicts and --search.")
    learner = _open_to_write(project, output, force, strategy)
    note_newer_files(learner.store)
    if not reissues:
        ids: Any = learner.ask(k, who=who, lease=days * 86_400)
    elif search is not None:
        learner.project.task.require(Capability.SEARCH)
        ids = learner.search(search, k)
    elif pending:
        ids = learner.pending_for(who)
    else:
        ids = learner.skipped if skipped else list(learner.conflicts)
    try:
        write_sheet(learner.project, ids, output, exact=exact, with_answers=conflicts)
    except BaseException:
        if not reissues:
            learner.give_back(ids)
        raise
    detail(f"Wrote {counted(len(ids), 'row')} to {output or 'standard output'}.")
    if output and len(ids):
        detail(f"Fill in nl_label, then: nextlabel tell {shlex.join(map(str, (project, output)))}")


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
    reading: "ReadOptions",
) -> None:
    """Record a sheet's answers: all of them, or none."""
    from nextlabel.evaluation.certificate import certificate_of, of_certificate
    from nextlabel.learner.sheets.read import TellOptions, tell_sheet
    from nextlabel.tasks.project import Project

    if not_an_export and export is not None:
        raise NextlabelError("Give only one of --not-an-export and --export.")
    opened = Project.open(project)
    before = [
        certificate_of(opened.ledger.state, last) for last in opened.ledger.state.attempts[-1:]
    ]
    told = tell_sheet(
        opened, answers, reading, who, TellOptions(overrule, not_an_export, export, exact)
    )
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
    for was in before:
        now = certificate_of(opened.ledger.state, opened.ledger.state.attempts[was.attempt - 1])
        if was.state == "open" or was.awaits_skipped or now.state != was.state:
            print(of_certificate(now))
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
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Write every row with its label: a person's, or else the model's."""
    from nextlabel.io.write import check_holds
    from nextlabel.learner import export as exporting
    from nextlabel.learner.importing.incoming import note_newer_files

    if labels_only and ranking:
        raise NextlabelError("Give only one of --labels-only and --ranking.")
    learner, name = _open_to_write(project, output, force), output.name if output else ""
    if labels_only:
        found = exporting.labels_alone(learner.project, name)
    else:
        check_holds(output, learner.ledger.state.rows)
        note_newer_files(learner.store)
        found = exporting.export(learner.project, name, guesses=not no_guesses, ranking=ranking)
    _write(learner.project, found, output, exact)


@taking_reading
def predict(
    project: options.Project,
    file: options.File,
    output: options.Output = None,
    features: options.FeatureFile = None,
    exact: options.Exact = False,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Label another file's rows with the model, without adding them."""
    from nextlabel.learner import export as exporting

    opened, name = _open_to_write(project, output, force).project, output.name if output else ""
    _write(opened, exporting.predict_file(opened, file, reading, features, name), output, exact)


def _write(opened: "Project", found: "Output", output: Path | None, exact: bool) -> None:
    from nextlabel.io.write import check_holds, write_table
    from nextlabel.learner.sheets.write import remember_written

    check_holds(output, total := found.sources.total())
    write_table(found.frames, output, exact=exact)
    remember_written(opened.store, output)
    counts = ", ".join(f"{source or 'no label'} {n:,}" for source, n in found.sources.most_common())
    detail(f"Wrote {counted(total, 'row')} to {output or 'standard output'} ({counts or 'none'}).")
