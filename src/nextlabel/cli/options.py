"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

Project = Annotated[Path, Argument(help="The project folder, such as tickets.nextlabel.")]
File = Annotated[
    Path,
    Argument(help="CSV, TSV, Excel, JSON Lines, Parquet, lines of text, or a folder of images."),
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
Json = Annotated[bool, Option("--json", help="Print JSON.")]
StrategyName = Annotated[str | None, Option(help="Such as margin or margin+dpp. Default: auto.")]
Port = Annotated[int | None, Option(min=0, max=65535, help="The page's port; 0 for any free one.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the page's address.")]


def _connect(context: Context, address: str | None) -> None:
    if address:
        from nextlabel.data.parallel import using_scheduler

        context.with_resource(using_scheduler(address))


Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", callback=_connect, help="A Dask scheduler, for a large project."),
]
Task = Annotated[
    Literal["classes", "number", "preference"] | None,
    Option(help="The kind of answer. Default: classes, unless --scale or --pair says otherwise."),
]
Pair = Annotated[
    list[str] | None, Option(metavar="A,B", help="Each row is a pair, of these two columns' items.")
]
Group = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="Rows that share this cell stay on one side of the audit; items are compared only so.",
    ),
]
Classes = Annotated[
    list[str] | None, Option(metavar="a,b,c", help="The classes. Default: whatever is answered.")
]
Seed = Annotated[int, Option(help="The seed of every random choice.")]
Who = Annotated[str | None, Option(metavar="NAME", help="Who labels these rows.")]

IdColumn = Annotated[
    str | None, Option("--id", metavar="COL", help="The column that names each row.")
]
Use = Annotated[list[str] | None, Option(metavar="COLS", help="Learn from these columns only.")]
Ignore = Annotated[
    list[str] | None, Option(metavar="COLS", help="Do not learn from these columns.")
]
Show = Annotated[list[str] | None, Option(metavar="COLS", help="Put only these columns on sheets.")]
Dates = Annotated[
    Literal["day-first", "month-first"] | None, Option(help="How to read 01/02/2024.")
]
FeatureFile = Annotated[
    Path | None,
    Option("--features", metavar="FILE.npy", help="Learn from this array, a row for each row."),
]
EncoderName = Annotated[
    str | None,
    Option("--encoder", metavar="NAME|none", help="A text encoder, by name or folder."),
]

HeaderRow = Annotated[
    int | None, Option(min=0, metavar="N", help="The header's line, from 1; 0 for none.")
]
Separator = Annotated[str | None, Option("--sep", help="The separator: a character, tab or none.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252.")]
Worksheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The worksheet to read.")]
