"""`nextlabel classes`."""

from typing import Annotated, Literal

from typer import Argument, Option

from nextlabel.cli import options
from nextlabel.cli.status import class_table
from nextlabel.errors import NextlabelError

USAGE = "add NAME..., rename OLD NEW, describe NAME TEXT, merge NAME... INTO, or remove NAME..."


def classes(
    project: options.Project,
    action: Annotated[
        Literal["add", "rename", "describe", "merge", "remove"] | None,
        Argument(help=USAGE, metavar="[ACTION]"),
    ] = None,
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...")] = None,
    unlabel: Annotated[
        bool, Option("--unlabel", help="Let remove return labelled rows to the pool.")
    ] = False,
) -> None:
    """List, add, rename, describe, merge or remove classes."""
    from nextlabel.project import classes as changes
    from nextlabel.project.ledger import Ledger
    from nextlabel.project.status import status

    ledger = Ledger(project)
    match action, names or []:
        case None, _:
            pass
        case "add", [_, *_] as new:
            changes.add_distinct_classes(ledger, new)
        case "rename", [old, name]:
            changes.rename_class(ledger, old, name)
        case "describe", [name, description]:
            changes.describe_class(ledger, name, description)
        case "merge", [_, _, *_] as merged:
            changes.merge_classes(ledger, merged[:-1], merged[-1])
        case "remove", [_, *_] as removed:
            changes.remove_classes(ledger, removed, unlabel=unlabel)
        case _:
            raise NextlabelError(f"Give {USAGE}")
    print(class_table(status(ledger)))
