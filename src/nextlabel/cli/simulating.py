"""Commands that list the strategies, and replay them on rows whose labels are known."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import nextlabel as nl
from nextlabel.cli import options
from nextlabel.cli.options import taking_reading
from nextlabel.cli.page import demo_page
from nextlabel.errors import NextlabelError
from nextlabel.notes import detail, hushed

if TYPE_CHECKING:
    from nextlabel.simulation.result import Simulation

Report = Annotated[
    Path | None,
    Option("--output", "-o", help="A report (.html), plot (.png, .svg, .pdf) or .json file."),
]
Runs = Annotated[int, Option(help="How many paired runs.")]
OF_THE_FILE = "label classes task pair group id use ignore hints features encoder dates".split()  # noqa: SIM905
OF_THE_RUNS = ("stream", "first", "batch", "budget", "runs", "target", "metric", "jobs", "seed")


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
    first: Annotated[int, Option(help="How many random rows every strategy starts with.")] = 20,
    batch: Annotated[int, Option(help="Rows in each round.")] = 10,
    budget: Annotated[int, Option(help="Labels in each run.")] = 300,
    runs: Runs = 15,
    target: Annotated[
        float | None, Option(help="The score to reach. Default: random's last.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(help="Accuracy, macro-f1, and balanced-accuracy for classes or micro-f1 for lists."),
    ] = None,
    classes: options.Classes = None,
    task: options.Task = None,
    pair: options.Pair = None,
    group: options.Group = None,
    as_json: options.Json = False,
    output: Report = None,
    jobs: Annotated[int | None, Option(help="Processes. Default: one for each core.")] = None,
    id: options.IdColumn = None,
    use: options.Use = None,
    ignore: options.Ignore = None,
    hints: options.Hints = None,
    features: options.FeatureFile = None,
    encoder: options.EncoderName = None,
    seed: options.Seed = 0,
    dates: options.Dates = None,
    *,
    reading: options.Bundle,
) -> None:
    """Measure on a labelled file whether a strategy beats random."""
    given = dict(locals())
    from nextlabel.learner.importing.create import ProjectConfig
    from nextlabel.simulation.labelled_file import labelled_file

    config = ProjectConfig.of(file, **{name: given[name] for name in OF_THE_FILE}, **reading)
    schedule = {name: given[name] for name in OF_THE_RUNS}
    schedule["strategies"] = strategy or None
    _show(lambda: nl.simulate(**labelled_file(config), **schedule), as_json, output)


def demo(
    runs: Runs = 15,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    output: Report = None,
    goal: Annotated[
        float | None,
        options.share_option("Watch a simulated person label digits to a goal, such as 0.95."),
    ] = None,
    page: Annotated[bool, Option("--page", help="Try the labelling page, on digits.")] = False,
    port: options.Port = None,
    no_browser: options.NoBrowser = False,
) -> None:
    """Run a small experiment that needs no download."""
    if goal is not None:
        if page or as_json or output:
            raise NextlabelError("--goal cannot be used with --page, --json or --output.")
        from nextlabel.simulation.goal_demo import label_digits

        with hushed():
            for line in label_digits(goal, seed):
                print(line, flush=True)
        return
    if page:
        demo_page(port, no_browser)
        return
    from nextlabel.simulation.demo import demo

    _show(lambda: demo(seed, runs), as_json, output)


def strategies(as_json: options.Json = False) -> None:
    """List the strategies that can pick rows."""
    from nextlabel.tasks.catalogue import catalogue

    entries, kind = catalogue(), None
    if as_json:
        print(json.dumps(entries, indent=1))
        return
    for entry in entries:
        if entry["kind"] != kind:
            kind = entry["kind"]
            print({"strategy": "The default", "score": "\nScores"}.get(kind, "\nBatch rules"))
        alone = " Also works alone." * (kind == "batch rule" and entry["stands_alone"])
        print(f"  {entry['name']:20}{entry['summary']}{alone}")
        print(f"  {'':20}Needs: {', '.join(entry['needs']) or 'nothing'}. Cost: {entry['cost']}.")
    print("\nJoin a score and a batch rule with +, and add options after commas:")
    print("  --strategy margin+dpp,calibrate=temperature,density=0.5,outliers=0.02,explore=0.1")
