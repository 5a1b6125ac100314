"""`nextlabel model`: write a folder that labels rows without nextlabel."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nextlabel as nl
from nextlabel.cli import options


def model(
    project: options.Project,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write it.")],
    precision: options.Precision = None,
    top_up: Annotated[
        int,
        Option(min=0, metavar="N", help="Ask for N more random rows, so that it abstains less."),
    ] = 0,
    retrain: Annotated[
        bool, Option("--retrain", help="Test a new model, even if few labels are new.")
    ] = False,
) -> None:
    """Write the model as a small folder that runs without nextlabel."""
    found = nl.open(project).save_model(output, precision=precision, top_up=top_up, retrain=retrain)
    print(f"Wrote {output}.", *found.sentences, sep="\n")
