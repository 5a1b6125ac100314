"""The command line: parse, call, show. Commands import what they need only when they run."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from nextlabel.cli import (
    figures,
    judging,
    labelling,
    options,
    page,
    projects,
    shipping,
    simulating,
    streaming,
)
from nextlabel.cli.help import Command, Group
from nextlabel.errors import NextlabelError
from nextlabel.notes import logger

app = typer.Typer(
    cls=Group,
    help="Pick the rows worth labelling, keep every answer, and say how good the result is.",
    epilog="Start with `nextlabel label FILE`. Each command has its own --help.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
SECTIONS: dict[str, tuple[options.Function, ...]] = {
    "The main path": (page.label, figures.status, labelling.export, shipping.model),
    "Label without the page": (projects.init, labelling.ask, labelling.tell, judging.judge),
    "Check the labels": (figures.goal, figures.recheck, figures.certify, figures.report),
    "Change a project": (
        projects.add,
        projects.classes,
        projects.columns,
        page.guidelines,
        page.invite,
    ),
    "New rows": (labelling.predict, streaming.stream),
    "Experiments": (simulating.demo, simulating.simulate, simulating.strategies),
}
for section, commands in SECTIONS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=section)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("nextlabel"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Results go to standard output; notes and errors go to standard error."""
    gc.set_threshold(100_000)  # imports and a ledger's replay make many objects, and no garbage
    notes = logging.StreamHandler()
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Into a pipe or a file, Windows would write a code page that lacks most letters.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(arguments, prog_name="nextlabel")
    except (NextlabelError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except MemoryError:
        print("Error: Out of memory. Use a smaller file, or a Parquet folder.", file=sys.stderr)
        raise SystemExit(1) from None
    finally:
        logger.removeHandler(notes)
        logger.setLevel(logging.NOTSET)
