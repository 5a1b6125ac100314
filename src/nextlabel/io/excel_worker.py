"""A script that unpacks a workbook's cells under a memory limit, and pickles them to its caller.

A tiny file can name gigabytes of cells, and Calamine ends its process if they do not fit.
"""

import pickle
import sys
from contextlib import suppress
from typing import Any

import python_calamine as calamine


def _limit_memory(most: int) -> None:
    with suppress(ImportError, ValueError):  # this is Windows, or the limit is lower already
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def _cell(cell: Any) -> Any:
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)  # a workbook keeps every number as a float
    return cell


def _rows(sheet: calamine.CalamineSheet) -> dict[int, list[Any]]:
    """By line, without the empty ones or the margin."""
    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else ()
    return {
        at: list(map(_cell, row)) for at, row in enumerate(rows, 1) if row.count(None) < len(row)
    }


def _unpack(path: str, wanted: str) -> tuple[list[str], dict[str, Any]]:
    """Every sheet's name, and the rows of the one that is wanted, or else of each visible one."""
    with calamine.CalamineWorkbook.from_path(path) as book:
        names = [
            about.name
            for about in book.sheets_metadata
            if about.name.casefold() == wanted.casefold()
            or (not wanted and about.visible == calamine.SheetVisibleEnum.Visible)
            if about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        return book.sheet_names, {
            name: _rows(book.get_sheet_by_name(name, load_merged_cells=False)) for name in names
        }


if __name__ == "__main__":
    _limit_memory(int(sys.argv[3]))
    pickle.dump(_unpack(*sys.argv[1:3]), sys.stdout.buffer)
