"""Arguments and options that several commands share, singly or in sets."""

import csv
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Option

from nextlabel.errors import quoted
from nextlabel.tasks.registry import TASKS


def share(text: str) -> float:
    """
    >>> share("0.03"), share("3%"), share("99.9 %")
    (0.03, 0.03, 0.999)
    """
    number, percent, rest = text.partition("%")
    try:
        # An exponent, since 99.9 / 100 is not quite 0.999.
        return float(f"{number.strip()}e-2" if percent and not rest.strip() else text)
    except ValueError:
        raise BadParameter(f"Give a number such as 0.95, or 95%: got {quoted(text)}.") from None


def share_option(help: str) -> Any:
    return Option(metavar="X", parser=share, help=help)


Function = Callable[..., Any]
Bundle = dict[str, Any]
Project = Annotated[Path, Argument(help="The project folder, such as tickets.nextlabel.")]
File = Annotated[
    str,
    Argument(
        help="A table, another tool's export, references, a folder of images or texts, or a "
        "database's URL."
    ),
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="A .csv, .tsv, .xlsx, .jsonl or .parquet file. Default: CSV on stdout.",
    ),
]
Exact = Annotated[
    bool, Option("--exact", help="In CSV, write no byte-order mark, and do not escape formulas.")
]
Force = Annotated[bool, Option("--force", help="Replace the output file whatever it holds.")]
Precision = Annotated[
    float | None,
    share_option(
        "The share of the model's labels that must be right, such as 0.95. It gives no label "
        "where it is too unsure."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
StrategyName = Annotated[
    str | None, Option(help="How rows are picked, such as margin or margin+dpp. Default: auto.")
]
Port = Annotated[int | None, Option(min=0, max=65535, help="The page's port; 0 for any free one.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the page's address.")]


def names_in(lists: list[str] | None) -> list[str]:
    """From a repeatable option whose values are lists, such as `a,"b, c"`."""
    names = (name for line in csv.reader(lists or [], skipinitialspace=True) for name in line)
    return [name for name in names if name.strip()]


def _connect(context: Context, address: str | None) -> None:
    if address:
        from nextlabel.data.parallel import using_scheduler

        context.with_resource(using_scheduler(address))


Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", callback=_connect, help="A Dask scheduler, for a large project."),
]
if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]
Task = Annotated[
    TaskName | None,
    Option(help="The kind of answer. Default: classes, unless --scale or --pair says otherwise."),
]
Pair = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Compare the items in these two columns: each row is one pair."),
]
Group = Annotated[
    str | None,
    Option(
        metavar="COL",
        help=(
            "Rows with the same value here belong together, such as one customer's. They are "
            "all in the audit or all outside it. Preferences compare items only within a group."
        ),
    ),
]
Classes = Annotated[
    list[str] | None,
    Option(
        metavar="a,b,c",
        callback=names_in,
        help="The classes. Without them, each new answer makes a class.",
    ),
]
Seed = Annotated[int, Option(help="The seed of every random choice.")]
Who = Annotated[str | None, Option(metavar="NAME", help="Who labels these rows.")]

IdColumn = Annotated[str | None, Option(metavar="COL", help="The column that holds each row's id.")]
Use = Annotated[list[str] | None, Option(metavar="COLS", help="Learn from these columns only.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="COLS", help="Do not learn from these columns.")
]
Show = Annotated[
    list[str] | None, Option(metavar="COLS", help="Show only these columns to labellers.")
]
Hints = Annotated[
    list[str] | None,
    Option(
        "--hint",
        metavar="COL[:CONFIDENCE_COL]",
        help="A column of labels that may be wrong, such as a language model's. Can be repeated.",
    ),
]
Dates = Annotated[
    Literal["day-first", "month-first"] | None, Option(help="How to read 01/02/2024.")
]
FeatureFile = Annotated[
    Path | None,
    Option(
        "--features",
        metavar="FILE.npy",
        help="Learn from this array, which has one row for each row of the file.",
    ),
]
EncoderName = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="NAME",
        help="The text encoder: auto, small, strong, none, a model or a folder.",
    ),
]

HeaderRow = Annotated[
    int | None,
    Option(min=0, metavar="N", help="The line number of the header, or 0 if there is none."),
]
Separator = Annotated[str | None, Option("--sep", help="The separator: a character, tab or none.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252.")]
Worksheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The worksheet to read.")]


def bundling(name: str, options: Function) -> Callable[[Function], Function]:
    """Put the parameters of `options` in place of the argument `name`, which gets them as a dict."""
    bundled = signature(options).parameters

    def decorate(command: Function) -> Function:
        def run(**given: Any) -> Any:
            given[name] = {option: given.pop(option) for option in bundled}
            return command(**given)

        shown = [
            option.replace(kind=Parameter.KEYWORD_ONLY)
            for own in signature(command).parameters.values()
            for option in (bundled.values() if own.name == name else [own])
        ]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
        return run

    return decorate


def _reading(
    header_row: HeaderRow = None,
    sep: Separator = None,
    encoding: Encoding = None,
    sheet: Worksheet = None,
    query: Annotated[
        str | None, Option(metavar="SQL", help="For a database: the query that gives the rows.")
    ] = None,
) -> None: ...


taking_reading = bundling("reading", _reading)


@taking_reading
def _config(
    file: File,
    path: Annotated[
        Path | None, Option("--project", "-p", help="Default: FILE's name, with .nextlabel.")
    ] = None,
    classes: Classes = None,
    label: Annotated[
        str | None,
        Option(
            metavar="COL",
            help=(
                "A column of labels that you trust. Blank cells are unlabelled. For "
                "multilabel, it can also be several 0/1 columns."
            ),
        ),
    ] = None,
    id: IdColumn = None,
    use: Use = None,
    ignore: Ignore = None,
    show: Show = None,
    hints: Hints = None,
    features: FeatureFile = None,
    encoder: EncoderName = None,
    find: Annotated[
        str | None, Option(metavar="CLASS", help="Screening: find every row of this class.")
    ] = None,
    goal: Annotated[
        float | None,
        share_option("Stop once this share of the labels is shown to be right."),
    ] = None,
    audit: Annotated[
        float | None,
        share_option(
            "The share of answers that is spent on measuring the model. Default: 0.15, or 0.05 "
            "with a goal."
        ),
    ] = None,
    estimate: Annotated[
        bool,
        Option("--estimate", help="Only measure the shares, such as a pass rate, on random rows."),
    ] = False,
    group: Group = None,
    task: Task = None,
    scale: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="Answers are numbers in this range.")
    ] = None,
    pair: Pair = None,
    seed: Seed = 0,
    dates: Dates = None,
    *,
    reading: Bundle,
) -> None: ...


taking_config = bundling("config", _config)
