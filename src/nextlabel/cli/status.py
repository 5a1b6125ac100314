"""`nextlabel status`, which reads only the ledger."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nextlabel.cli import options
from nextlabel.errors import listed
from nextlabel.notes import counted

if TYPE_CHECKING:
    from nextlabel.project.status import Status

Systems = Annotated[
    list[str] | None,
    Option("--system", metavar="COL", help="Also score this column of predictions. Repeatable."),
]


def status(project: options.Project, as_json: options.Json = False, system: Systems = None) -> None:
    """Show what is labelled, how good the model is, and whether to go on."""
    from nextlabel.learner.overview import overview
    from nextlabel.project.ledger import Ledger
    from nextlabel.project.status import status

    ledger, systems = Ledger(project), None
    if system:  # only this needs the rows
        from nextlabel.learner.systems import read_systems
        from nextlabel.project.store import Store

        systems = read_systems(Store(ledger, project.absolute()), system)
    with ledger.reading():
        now, found = status(ledger), overview(ledger, systems)
    if as_json:
        print(json.dumps(asdict(now) | found, indent=1))
        return
    print(_progress(now))
    if now.task == "classes":
        print(class_table(now))
    for topic, lines in found["sentences"].items():
        for line in lines:
            print(line)
        if topic == "classes" and lines:
            print(_aligned(found["class_table"]))
    if rated := [one for one in found["people"] if one["accuracy"] is not None]:
        print("Each rater's accuracy, as estimated from agreeing with the others:")
        print(
            "\n".join(f"{one['accuracy']:>8.0%}  {_printable(one['name'])}" for one in rated[:30])
        )


def _printable(name: object) -> str:
    return str(name) if str(name).isprintable() else repr(name)


def _aligned(table: list[list[str]]) -> str:
    """With the names last, since they may be of any width."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)][1:]
    return "\n".join(
        "  " + "   ".join([*map(str.ljust, cells, widths), _printable(name)])
        for name, *cells in table
    )


def _progress(now: "Status") -> str:
    imported = f" ({now.imported:,} imported)" * bool(now.imported)
    what = f"Pairs of {now.rows:,} items" if now.task == "preference" else counted(now.rows, "row")
    line = (
        f"{what}: {now.labelled:,} labelled{imported}, {now.pending:,} pending, "
        f"{now.skipped:,} skipped, {now.unasked:,} not yet asked."
    )
    conflicts = (
        f"\nPeople differ on {counted(now.conflicts, 'row')}: see `nextlabel ask --conflicts`."
    )
    return line + " Finished." * now.finished + conflicts * bool(now.conflicts)


def class_table(now: "Status") -> str:
    if not now.classes:
        return "No classes yet."
    counts = list(zip(now.classes, now.class_counts, strict=True))
    lines = ["Labels by class (chosen rows, so not the file's shares):"]
    lines += [f"{number:>8,}  {_printable(name)}" for name, number in counts]
    if now.labelled and (unseen := [name for name, number in counts if not number]):
        lines.append(
            f"Not seen yet: {listed(unseen)}. Look for examples with `ask --search WORDS`."
        )
    return "\n".join(lines)
