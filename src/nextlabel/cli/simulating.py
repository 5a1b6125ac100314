"""Commands that replay the loop on rows whose labels are known."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nextlabel.cli import options
from nextlabel.cli.bundles import names_in, taking_reading
from nextlabel.cli.page import demo_page
from nextlabel.errors import NextlabelError
from nextlabel.notes import detail

if TYPE_CHECKING:
    from nextlabel.io.table import ReadOptions
    from nextlabel.simulation.result import Simulation

Report = Annotated[
    Path | None,
    Option("--output", "-o", help="A report (.html), plot (.png, .svg, .pdf) or .json file."),
]
Runs = Annotated[int, Option(help="How many paired runs.")]


def _show(run: Callable[[], "Simulation"], as_json: bool, output: Path | None) -> None:
    from nextlabel.io.write import check_writable
    from nextlabel.simulation.result import REPORT_FORMATS

    check_writable(output, REPORT_FORMATS)
    result = run()
    print(json.dumps(result.to_json()) if as_json else result)
    if output:
        result.save(output)
        detail(f"Wrote {output}.")


@taking_reading
def simulate(
    file: options.File,
    label: Annotated[str, Option(metavar="COL", help="The column of true labels.")],
    strategy: Annotated[
        list[str] | None, Option(help="Repeat for several. Default: auto, or margin for a stream.")
    ] = None,
    stream: Annotated[
        bool, Option("--stream", help="Take the rows in order, each decided on the spot.")
    ] = False,
    first: Annotated[int, Option(help="Random rows that all start from; 0 for none.")] = 20,
    batch: Annotated[int, Option(help="Rows in each round.")] = 10,
    budget: Annotated[int, Option(help="Labels in each run.")] = 300,
    runs: Runs = 15,
    target: Annotated[
        float | None, Option(help="The score to reach. Default: random's last.")
    ] = None,
    metric: Annotated[
        str | None, Option(help="For classes: accuracy, balanced-accuracy or macro-f1.")
    ] = None,
    classes: options.Classes = None,
    task: options.Task = None,
    pair: options.Pair = None,
    group: options.Group = None,
    as_json: options.Json = False,
    output: Report = None,
    jobs: Annotated[int | None, Option(help="Processes. Default: one for each core.")] = None,
    id_column: options.IdColumn = None,
    use: options.Use = None,
    ignore: options.Ignore = None,
    features: options.FeatureFile = None,
    encoder: options.EncoderName = None,
    seed: options.Seed = 0,
    dates: options.Dates = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Measure on a labelled file whether a strategy beats random."""
    from nextlabel.features.plan import ColumnRoles
    from nextlabel.simulation.labelled_file import labelled_pairs, labelled_rows
    from nextlabel.simulation.runs import simulate

    if pair and features:
        raise NextlabelError("--pair does not go with --features: its items are not the rows.")
    roles = ColumnRoles(id_column, label, use or [], ignore or [], [], dates, group)

    def run() -> "Simulation":
        if pair:
            labelled = labelled_pairs(file, reading, roles, pair, encoder)
        else:
            kind, names = task or "classes", names_in(classes)
            labelled = labelled_rows(file, reading, roles, features, encoder, kind, names)
        given: dict[str, Any] = {"task": task, "group": group}
        return simulate(
            **given | labelled,
            strategies=strategy or None,
            first=first,
            batch=batch,
            budget=budget,
            runs=runs,
            target=target,
            metric=metric,
            seed=seed,
            jobs=jobs,
            stream=stream,
        )

    _show(run, as_json, output)


def demo(
    runs: Runs = 15,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    output: Report = None,
    page: Annotated[bool, Option("--page", help="Try the labelling page, on digits.")] = False,
    port: options.Port = None,
    no_browser: options.NoBrowser = False,
) -> None:
    """Run the textbook experiment: margin against random. No download."""
    if page:
        demo_page(port, no_browser)
        return
    from nextlabel.simulation.demo import demo

    _show(lambda: demo(seed, runs), as_json, output)
