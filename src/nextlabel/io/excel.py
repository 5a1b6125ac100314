"""Read Excel and OpenDocument workbooks."""

import pickle
import subprocess
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from nextlabel.errors import NextlabelError, choices, listed, quoted
from nextlabel.io.grid import HEAD_ROWS, Row, filled, holds_column, table_from_grid
from nextlabel.io.limits import WORKBOOK_GROWTH, WORKBOOK_MEMORY, WORKBOOK_UNPACKED
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import blank_lines

Sheets = dict[str, dict[int, Row]]


def read_excel(path: Path, options: ReadOptions) -> Table:
    names, sheets = _unpacked(path, options.sheet)
    if options.sheet and not sheets:
        raise NextlabelError(
            f"it has no sheet {quoted(options.sheet)}. {choices(options.sheet, names)}"
        )
    name = _choose_sheet(sheets, options.key_column)
    rows = {line: row for line, row in sheets[name].items() if filled(row)}
    table = table_from_grid(list(rows.values()), list(rows), options)
    table.remarks[:0] = [f"sheet {quoted(name)}", *blank_lines(max(rows) - len(rows))]
    return table


def _unpacked(path: Path, sheet: str | None) -> tuple[list[str], Sheets]:
    growth = WORKBOOK_GROWTH * path.stat().st_size
    with suppress(BadZipFile), ZipFile(path) as archive:
        if (size := sum(part.file_size for part in archive.filelist)) > WORKBOOK_UNPACKED + growth:
            raise NextlabelError(f"it unpacks to {size >> 20:,} MiB, which is past the limit.")
    script, memory = Path(__file__).with_name("excel_worker.py"), WORKBOOK_MEMORY + growth
    command = [sys.executable, "-P", str(script), str(path), sheet or "", str(memory)]
    done = subprocess.run(command, capture_output=True)
    if not done.returncode:
        return pickle.loads(done.stdout)
    said = done.stderr.decode(errors="replace").strip()
    if any(words in said for words in ("Cell limit", "memory allocation", "MemoryError")):
        raise NextlabelError(
            "it has more cells than the limit. Delete any stray cell far from the table "
            "(Ctrl+End finds it), or save the sheet as CSV."
        )
    cause = said.rpartition("\n")[2].partition(": ")[2]
    raise NextlabelError(f"it is not a readable workbook ({cause}). Save it again.")


def _choose_sheet(sheets: Sheets, key_column: str | None) -> str:
    if not sheets:
        raise NextlabelError("it has no visible worksheet.")
    heads = {name: islice(rows.values(), HEAD_ROWS) for name, rows in sheets.items()}
    keyed = [name for name in sheets if any(holds_column(row, key_column) for row in heads[name])]
    # A cover page or a list of notes is far smaller than the table; two tables are a choice.
    sizes = {name: sum(map(len, rows.values())) for name, rows in sheets.items()}
    most = max(sizes.values())
    tables = keyed or [name for name, size in sizes.items() if 4 * size >= most]
    if len(tables) > 1 and most:
        raise NextlabelError(
            f"the rows could be in any of {listed(tables)}. Say which with --sheet."
        )
    return tables[0]
