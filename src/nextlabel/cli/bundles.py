"""Sets of options that a command takes as one argument."""

import csv
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nextlabel.cli import options
from nextlabel.tasks.registry import implied_task

if TYPE_CHECKING:
    from nextlabel.io.table import ReadOptions
    from nextlabel.learner.importing.create import ProjectConfig

Function = Callable[..., Any]


def bundling(name: str, make: Function) -> Callable[[Function], Function]:
    """Put the options of `make` in place of the argument `name`, which gets what it returns."""
    bundled = signature(make).parameters

    def decorate(command: Function) -> Function:
        def run(**given: Any) -> Any:
            given[name] = make(**{option: given.pop(option) for option in bundled})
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
    header_row: options.HeaderRow = None,
    sep: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Worksheet = None,
) -> "ReadOptions":
    from nextlabel.io.table import ReadOptions

    return ReadOptions(header_row, sep, encoding, sheet)


taking_reading = bundling("reading", _reading)


def names_in(lists: list[str] | None) -> list[str]:
    """From a repeatable option whose values are lists, such as `a,"b, c"`."""
    names = (name for line in csv.reader(lists or [], skipinitialspace=True) for name in line)
    return [name for name in names if name.strip()]


def _beside(file: Path) -> Path:
    file = file if file.name not in ("", "..") else file.resolve()
    return file.with_name(f"{file.stem}.nextlabel")


@taking_reading
def _config(
    file: options.File,
    project: Annotated[
        Path | None, Option("--project", "-p", help="Default: FILE's name, with .nextlabel.")
    ] = None,
    classes: options.Classes = None,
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
    *,
    reading: "ReadOptions",
) -> "ProjectConfig":
    from nextlabel.features.roles import ColumnRoles
    from nextlabel.learner.importing.create import ProjectConfig

    return ProjectConfig(
        file,
        project or _beside(file),
        classes=names_in(classes),
        roles=ColumnRoles(id_column, label, use or [], ignore or [], show or [], dates, group),
        reading=reading,
        features=features,
        encoder=encoder,
        find=find,
        audit=audit,
        seed=seed,
        task=task or implied_task(has_pairs=bool(pair), has_numbers=bool(scale)),
        scale=scale,
        pair=pair or (),
    )


taking_config = bundling("config", _config)
