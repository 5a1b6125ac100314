"""Commands that make a project, and change its rows, columns and classes."""

import shlex
from typing import Annotated, Literal

from typer import Argument, Option

import nextlabel as nl
from nextlabel.cli import options
from nextlabel.cli.options import taking_config, taking_reading
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail

USAGE = "add NAME..., rename OLD NEW, describe NAME TEXT, merge NAME... INTO, or remove NAME..."


@taking_config
def init(config: options.Bundle, scheduler: options.Scheduler = None) -> None:
    """Make a project from a file of rows."""
    from nextlabel.project import Capability
    from nextlabel.tasks.base import evaluator_of

    made = nl.Learner.from_file(**config)
    now, folder = made.status(), made.ledger.path and made.ledger.path.parent
    answers = evaluator_of(made.ledger).describe_answers(now)
    print(f"Made {folder}: {counted(now.rows, 'row')}, {now.labelled:,} labelled, {answers}.")
    looks_again = not (now.unasked or made.goal) and made.project.task.can(Capability.SECOND_LOOK)
    step = "recheck {}" if looks_again else "ask {} -k 50 -o sheet.xlsx"
    detail(f"Next: nextlabel {step.format(shlex.quote(str(folder)))}")


@taking_reading
def add(
    project: options.Project,
    file: options.File,
    label: Annotated[
        str | None, Option(metavar="COL", help="The column of labels. Default: the project's.")
    ] = None,
    id: Annotated[
        str | None, Option(metavar="COL", help="The column of ids. Default: the project's.")
    ] = None,
    features: options.FeatureFile = None,
    replace: Annotated[
        bool,
        Option("--replace", help="Update the project's rows even if most of them would change."),
    ] = False,
    *,
    reading: options.Bundle,
) -> None:
    """Add a file's new rows, and update those that changed."""
    added = nl.open(project).add(
        file, label=label, id=id, features=features, replace=replace, **reading
    )
    imported = added.told.labelled + added.told.corrected
    labels = f" Imported {counted(imported, 'label')}." * bool(imported)
    print(f"{added.new:,} new, {added.changed:,} changed, {added.known:,} known.{labels}")


def columns(
    project: options.Project,
    use: options.Use = None,
    ignore: options.Ignore = None,
    show: options.Show = None,
    hints: options.Hints = None,
    encoder: options.EncoderName = None,
    dates: options.Dates = None,
) -> None:
    """Show or change what the model learns from."""
    from nextlabel.features.corpus import Recipe
    from nextlabel.features.recipes import TableRecipe

    opened = nl.open(project)
    if use or ignore or show or hints or encoder or dates:
        opened.set_columns(
            use=use, ignore=ignore, show=show, hints=hints, dates=dates, encoder=encoder
        )
        if not opened.ledger.state.settings.only_estimates:
            opened.store.prepare_features()
    if opened.store.defers_recipe and (plan := opened.columns):
        recipe: Recipe = TableRecipe(plan, None, None)
    else:
        opened.store.keep_recipe()  # the plan and the encoder that are shown are then those in use
        recipe = opened.store.corpus.recipe
    if not isinstance(recipe, TableRecipe):
        print(f"{counted(recipe.width, 'feature')}, as given.")
        return
    width = max(len(column.name) for column in recipe.columns)
    for column in recipe.columns:
        print(f"{column.name:{width}}  {column.kind}" + f": {column.remark}" * bool(column.remark))
    for used in filter(None, (recipe.encoder, recipe.strong_encoder, recipe.image_encoder)):
        print(f"Encoder: {used.name} {used.revision or ''}".rstrip())


def classes(
    project: options.Project,
    action: Annotated[
        Literal["add", "rename", "describe", "merge", "remove"] | None,
        Argument(help=USAGE, metavar="[ACTION]"),
    ] = None,
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...")] = None,
    unlabel: Annotated[
        bool,
        Option("--unlabel", help="With remove: also take the class's labels away from their rows."),
    ] = False,
) -> None:
    """List, add, rename, describe, merge or remove classes."""
    from nextlabel.evaluation.progress import progress
    from nextlabel.project import class_changes as changes
    from nextlabel.project.status import class_counts_text, status
    from nextlabel.tasks.base import open_ledger

    ledger = open_ledger(project)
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
            raise NextlabelError(f"Give {USAGE} Put quotes round a name or text that has spaces.")
    print(class_counts_text(status(ledger)))
    if action and ledger.state.settings.goal:
        print(progress(ledger))
