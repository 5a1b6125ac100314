"""Sets of options that a command takes as one argument."""

import csv
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any

from nextlabel.cli import options

if TYPE_CHECKING:
    from nextlabel.io.table import ReadOptions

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
