"""`nextlabel model`: write a folder that labels rows without nextlabel."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nextlabel as nl
from nextlabel.cli import options
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted


def model(
    project: options.Project,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="Where to write it.")
    ] = None,
    precision: options.Precision = None,
    top_up: Annotated[
        int,
        Option(min=0, metavar="N", help="Ask for N more random rows, so that it abstains less."),
    ] = 0,
    retrain: Annotated[
        bool, Option("--retrain", help="Test a new model, even if few labels are new.")
    ] = False,
    size: Annotated[
        str, Option(metavar="small|large", help="A large model holds the strong text encoder.")
    ] = "small",
    drop: Annotated[
        bool, Option("--drop", help="Stop asking for the random rows that --precision needed.")
    ] = False,
) -> None:
    """Write the model as a small folder that runs without nextlabel."""
    if drop:
        if output or precision is not None or top_up or retrain:
            raise NextlabelError("Give --drop by itself.")
        waiting = nl.open(project).drop_promise()
        print(f"Withdrew {counted(waiting, 'row')} that --precision had asked for.")
        return
    if output is None:
        raise NextlabelError("Name the folder to write, as in -o classifier.")
    found = nl.open(project).save_model(
        output, precision=precision, top_up=top_up, retrain=retrain, size=size
    )
    print(f"Wrote {output}.", *found.sentences, sep="\n")
