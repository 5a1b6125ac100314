"""Read Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from nextlabel.errors import NextlabelError, choices, listed, quoted
from nextlabel.files.grid import HEAD_ROWS, Row, filled, holds_column, table_from_grid
from nextlabel.files.table import ReadOptions, Table
from nextlabel.files.text import blank_lines


def read_excel(path: Path, options: ReadOptions) -> Table:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose_sheet(book, options)
            grid = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    except CalamineError as error:
        raise NextlabelError(f"it is not a readable workbook ({error}). Save it again.") from None
    margin = sheet.start[1] if sheet.start else 0
    rows: dict[int, Row] = {
        line: [_cell(cell) for cell in row[margin:]]
        for line, row in enumerate(grid, 1)
        if filled(row)
    }
    table = table_from_grid(list(rows.values()), list(rows), options)
    table.account[:0] = [f"sheet {quoted(sheet.name)}", *blank_lines(len(grid) - len(rows))]
    return table


def _cell(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)  # a workbook keeps every number as a float
    return cell


def _choose_sheet(book: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    if options.sheet is not None:
        for name in book.sheet_names:
            if name.casefold() == options.sheet.casefold():
                return book.get_sheet_by_name(name, load_merged_cells=False)
        raise NextlabelError(
            f"it has no sheet {quoted(options.sheet)}. {choices(options.sheet, book.sheet_names)}"
        )
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise NextlabelError("it has no visible worksheet.")
    keyed = [
        sheet
        for sheet in sheets
        if any(holds_column(row, options.key_column) for row in sheet.to_python(nrows=HEAD_ROWS))
    ]
    # A cover page or a list of notes is far smaller than the table; two tables are a choice.
    most = max(sheet.height * sheet.width for sheet in sheets)
    tables = keyed or [sheet for sheet in sheets if 4 * sheet.height * sheet.width >= most]
    if len(tables) > 1 and most:
        names = listed(sheet.name for sheet in tables)
        raise NextlabelError(f"the rows could be in any of {names}. Say which with --sheet.")
    return tables[0]
