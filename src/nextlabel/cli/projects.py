"""Commands that put rows into a project."""

import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nextlabel.cli import options
from nextlabel.cli.bundles import taking_reading
from nextlabel.cli.project_config import taking_config
from nextlabel.errors import listed
from nextlabel.notes import counted, detail, note

if TYPE_CHECKING:
    from nextlabel.io.table import ReadOptions
    from nextlabel.learner.importing.create import ProjectConfig


@taking_config
def init(config: "ProjectConfig", scheduler: options.Scheduler = None) -> None:
    """Make a project from a file of rows."""
    from nextlabel.evaluation.related_rows import find_related_rows
    from nextlabel.evaluation.wording import of_related
    from nextlabel.learner.importing.create import create_project
    from nextlabel.project.status import status

    store, folder = create_project(config, config.read()), config.folder
    _ = store.corpus.features
    if related := find_related_rows(store):
        note(of_related(related))
    now = status(store.ledger)
    rows, known = counted(now.rows, "row"), counted(len(now.classes), "class")
    known = known if now.task == "classes" else f"answers are {now.task}s"
    print(f"Made {folder}: {rows}, {now.labelled:,} labelled, {known}.")
    step = "ask {} -k 50 -o sheet.xlsx" if now.unasked or now.task != "classes" else "recheck {}"
    detail(f"Next: nextlabel {step.format(shlex.quote(str(folder)))}")


@taking_reading
def add(
    project: options.Project,
    file: options.File,
    label: Annotated[
        str | None, Option(metavar="COL", help="Labels in the file. Default: as at init.")
    ] = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COL", help="The id column. Default: as at init.")
    ] = None,
    features: options.FeatureFile = None,
    replace: Annotated[
        bool, Option("--replace", help="Change known rows even if that is most of them.")
    ] = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Add a file's new rows, and update those that changed."""
    from nextlabel.evaluation.summary import new_rows_notice
    from nextlabel.learner.covariate_shift import compare_new_rows
    from nextlabel.learner.importing.add import add_file
    from nextlabel.project.connection import Unavailable
    from nextlabel.project.store import Store

    store = Store.open(project)
    added = add_file(store, file, reading, id_column, label, features, may_replace=replace)
    _ = store.corpus.features
    imported = added.told.labelled + added.told.corrected
    labels = f" Imported {counted(imported, 'label')}." * bool(imported)
    print(f"{added.new:,} new, {added.changed:,} changed, {added.known:,} known.{labels}")
    with suppress(Unavailable):  # the rows are in, and the next review compares them
        compare_new_rows(store)
    if added.new and (notice := new_rows_notice(store.ledger.state)):
        note(notice)
    if added.changed_labelled:
        note(
            "These rows changed, so their labels do not count until they are given again: "
            f"{listed(added.changed_labelled, 20)}."
        )


def columns(
    project: options.Project,
    use: options.Use = None,
    ignore: options.Ignore = None,
    show: options.Show = None,
    encoder: options.EncoderName = None,
    dates: options.Dates = None,
) -> None:
    """Show or change the columns and encoder that the model learns from."""
    from nextlabel.features.recipes import TableRecipe
    from nextlabel.learner.importing.create import change_columns
    from nextlabel.project.store import Store

    store = Store.open(project)
    given = {"use": use, "ignore": ignore, "show": show, "dates": dates}
    if (changes := {name: value for name, value in given.items() if value}) or encoder:
        change_columns(store, encoder, **changes)
        _ = store.corpus.features
    recipe = store.corpus.recipe
    if not isinstance(recipe, TableRecipe):
        print(f"{counted(recipe.width, 'feature')}, as given.")
        return
    width = max(len(column.name) for column in recipe.columns)
    for column in recipe.columns:
        print(f"{column.name:{width}}  {column.kind}" + f": {column.remark}" * bool(column.remark))
    for used in filter(None, (recipe.encoder, recipe.image_encoder)):
        print(f"Encoder: {used.name} {used.revision or ''}".rstrip())
