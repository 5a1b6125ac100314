"""`nextlabel stream`: choose among rows as they arrive."""

import json
import signal
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nextlabel.cli import options
from nextlabel.cli.options import names_in
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail

if TYPE_CHECKING:
    from nextlabel.io.lines import Line
    from nextlabel.stream.piping import Counts, Sink


def _field(about: str, *names: str) -> Any:
    return Option(*names, metavar="FIELD", help=about)


def stream(
    file: Annotated[Path | None, Argument(help="JSON Lines. Default: standard input.")] = None,
    rate: Annotated[float | None, options.share_option("The share of rows to ask about.")] = None,
    budget: Annotated[
        int | None, Option(help="The most rows to ask about, in each --period or else in all.")
    ] = None,
    period: Annotated[str | None, Option(help="minute, hour, day, week or seconds.")] = None,
    threshold: Annotated[float | None, Option(help="Ask about rows of this score or more.")] = None,
    strategy: Annotated[str | None, Option(help="The score. Default: margin.")] = None,
    explore: Annotated[
        float | None,
        options.share_option(
            "The share of chosen rows that is drawn at random. Default: 0.6; with --threshold, 0.2."
        ),
    ] = None,
    proba: Annotated[
        str | None,
        _field(
            "The field with the probabilities: a list, or an object with a key for each class. "
            "Default: proba."
        ),
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Score raw rows with a folder that `model` wrote."),
    ] = None,
    score: Annotated[
        str | None, _field("A field with your own score. Rows with higher scores are chosen first.")
    ] = None,
    guess: Annotated[
        str | None, _field("The field with the model's guess. Default: the likeliest class.")
    ] = None,
    id_field: Annotated[
        str | None, _field("The field with the row's id. Default: the row's number.", "--id")
    ] = None,
    time: Annotated[str | None, _field("ISO 8601 or Unix seconds. Default: now.")] = None,
    classes: Annotated[
        list[str] | None,
        Option(metavar="a,b,c", help="The classes, in the order of the probabilities."),
    ] = None,
    state: Annotated[
        Path | None,
        Option(metavar="FILE.json", help="Save progress in this file, and resume from it."),
    ] = None,
    project: Annotated[
        Path | None, Option("--project", "-p", help="Put the chosen rows in this project.")
    ] = None,
    show: options.Show = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLS", help="Neither show nor learn from these fields.")
    ] = None,
    encoder: options.EncoderName = None,
    estimate: Annotated[
        bool, Option("--estimate", help="Read no rows: show the figures of --state or --project.")
    ] = False,
    as_json: options.Json = False,
    seed: Annotated[int | None, Option(help="The seed of every random choice.")] = None,
) -> None:
    """Choose rows of live traffic to label, within a budget."""
    if state and project:
        raise NextlabelError("A project keeps its own state: give --state or --project, not both.")
    if not project and (show or ignore or encoder):
        raise NextlabelError("--show, --ignore and --encoder are for a --project.")
    if estimate:
        return _show_estimate(state, project, as_json)
    if as_json:
        raise NextlabelError("--json goes with --estimate. Chosen rows are always JSON Lines.")
    from nextlabel.stream.piping import Printer, pipe
    from nextlabel.stream.records import Fields

    watch, names = None, names_in(classes)
    if model:
        from nextlabel.shipping.watch import DOUBT, GUESS, Watcher

        if proba or score or guess or names or strategy:
            raise NextlabelError(
                "--model takes the place of --proba, --score, --guess, --classes and --strategy."
            )
        watch = Watcher(model)
        score, guess, names = DOUBT, GUESS, watch.classes
    fields = Fields(proba, score, guess, id_field, time)
    given = {"rate": rate, "budget": budget, "period": period, "threshold": threshold}
    others = {
        "strategy": strategy,
        "explore": explore,
        "classes": names or None,
        "seed": seed,
    }
    settings = {name: value for name, value in (given | others).items() if value is not None}
    with ExitStack() as stack:
        sink: Sink
        if project:
            from nextlabel.features.roles import ColumnRoles
            from nextlabel.stream.project_feed import Feed

            roles = ColumnRoles(ignore=names_in(ignore), show=names_in(show))
            sink = Feed(project, settings, fields, roles, encoder, stack)
        else:
            sink = Printer(state, settings, fields, stack)
        if file and str(file) != "-" and file.is_file():
            sink.bookmarks.open(file)
        counts = pipe(_until_stopped(file, stack), sink, watch)
    return _sum_up(counts)


def _until_stopped(file: Path | None, stack: ExitStack) -> Iterator[list["Line"]]:
    """Ctrl-C and SIGTERM end the stream between batches, as its end would."""
    from nextlabel.io.lines import arriving_lines

    signals: list[int] = []
    for kind in (signal.SIGINT, signal.SIGTERM):
        before = signal.signal(kind, lambda number, _: signals.append(number))
        stack.callback(signal.signal, kind, before)
    # Unbuffered, as a thread that waits in a buffered read would block Python's exit.
    named = file is not None and str(file) != "-"
    for batch in arriving_lines(open(file if named and file else 0, "rb", 0, closefd=named)):  # noqa: SIM115
        yield batch
        if signals:
            return


def _sum_up(counts: "Counts") -> None:
    if counts.bad and not counts.rows + counts.answers:
        raise NextlabelError("No line could be used.")
    extras = {
        f" {counted(counts.uncovered, 'row')} came after the budget was spent.": counts.uncovered,
        f" Took {counted(counts.answers, 'answer')}.": counts.answers,
        f" Ignored {counted(counts.bad, 'bad line')}.": counts.bad,
    }
    asked = f"Asked about {counts.asked:,} of {counted(counts.rows, 'row')}."
    detail(asked + "".join(text for text, amount in extras.items() if amount))


def _show_estimate(state: Path | None, project: Path | None, as_json: bool) -> None:
    from nextlabel.stream.recorded import stream_estimate
    from nextlabel.stream.sampler import StreamSampler
    from nextlabel.tasks.base import open_ledger

    if state:
        found = StreamSampler.load(state, strategy="random").estimate()  # nothing is scored
    elif not project:
        raise NextlabelError("--estimate needs the --state or --project of a stream.")
    elif (recorded := stream_estimate(open_ledger(project))) is None:
        raise NextlabelError(f"{project} was not made by a stream. See `nextlabel status`.")
    else:
        found = recorded
    print(json.dumps(found.to_json(), indent=1) if as_json else found)
