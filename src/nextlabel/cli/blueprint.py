"""The options that make a project, which `init` and `label` share."""

import csv
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nextlabel.cli import options

if TYPE_CHECKING:
    from nextlabel.project.create import Blueprint


def _beside(file: Path) -> Path:
    file = file if file.name not in ("", "..") else file.resolve()
    return file.with_name(f"{file.stem}.nextlabel")


def _blueprint(
    file: options.File,
    project: Annotated[
        Path | None, Option("--project", "-p", help="Default: FILE's name, with .nextlabel.")
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option(metavar="a,b,c", help="The classes. Default: whatever is answered."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="Labels already in the file; blanks are unlabelled.")
    ] = None,
    id_column: options.IdColumn = None,
    use: options.Use = None,
    ignore: options.Ignore = None,
    show: options.Show = None,
    features: options.FeatureFile = None,
    encoder: options.EncoderName = None,
    find: Annotated[
        str | None, Option(metavar="CLASS", help="Screening: find every row of this class.")
    ] = None,
    audit: Annotated[
        float, Option(help="The share of rows and asks set aside to measure accuracy.")
    ] = 0.15,
    group: options.Group = None,
    task: options.Task = None,
    scale: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="Answers are numbers in this range.")
    ] = None,
    pair: options.Pair = None,
    seed: options.Seed = 0,
    dates: options.Dates = None,
    header_row: options.HeaderRow = None,
    sep: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Worksheet = None,
) -> "Blueprint":
    from nextlabel.features.plan import Wishes
    from nextlabel.project.create import Blueprint

    names = [name for line in csv.reader(classes or [], skipinitialspace=True) for name in line]
    return Blueprint(
        file,
        project or _beside(file),
        classes=[name for name in names if name.strip()],
        wishes=Wishes(id_column, label, use or [], ignore or [], show or [], dates, group),
        reading=options.reading(header_row, sep, encoding, sheet),
        features=features,
        encoder=encoder,
        find=find,
        audit=audit,
        seed=seed,
        task=task or ("preference" if pair else "number" if scale else "classes"),
        scale=scale,
        pair=pair or (),
    )


def taking_blueprint(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its first argument, and before its own."""
    shared, (_, *own) = signature(_blueprint).parameters, signature(command).parameters.values()

    def run(**given: Any) -> None:
        command(_blueprint(**{name: given.pop(name) for name in shared}), **given)

    both = [one.replace(kind=Parameter.KEYWORD_ONLY) for one in (*shared.values(), *own)]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__signature__ = Signature(both)  # type: ignore[attr-defined]
    return run
