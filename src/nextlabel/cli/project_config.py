"""The options that make a project, which `init` and `label` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nextlabel.cli import options
from nextlabel.cli.bundles import bundling, names_in, taking_reading

if TYPE_CHECKING:
    from nextlabel.io.table import ReadOptions
    from nextlabel.learner.importing.create import ProjectConfig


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
    from nextlabel.features.plan import ColumnRoles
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
        task=task or ("preference" if pair else "number" if scale else "classes"),
        scale=scale,
        pair=pair or (),
    )


taking_config = bundling("config", _config)
