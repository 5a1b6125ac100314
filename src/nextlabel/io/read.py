"""Read any file of rows, by its extension."""

from collections.abc import Callable
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.io import conll
from nextlabel.io.delimited import read_delimited
from nextlabel.io.excel import read_excel
from nextlabel.io.folder import read_folder
from nextlabel.io.json_lines import read_json_lines
from nextlabel.io.parquet import check_growth, read_parquet
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import read_lines
from nextlabel.notes import counted, detail


def _read_txt(path: Path, options: ReadOptions) -> Table:
    """An item a line, unless the user or the caller knows it to be a table."""
    is_table = options.sep or options.header_row or options.key_column
    return (read_delimited if is_table else read_lines)(path, options)


Reader = Callable[[Path, ReadOptions], Table]
READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ""], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_excel),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys(conll.SUFFIXES, conll.read_conll),
    ".parquet": read_parquet,
    ".txt": _read_txt,
}


def has_typed_cells(path: Path) -> bool:
    return READERS.get(path.suffix.lower()) not in (read_delimited, _read_txt)


def read_table(
    path: Path, options: ReadOptions, *, may_be_empty: bool = False, reader: Reader | None = None
) -> Table:
    """Read a file, and say what was chosen and passed over."""
    try:
        if not path.exists():
            raise NextlabelError("there is no such file.")
        reader = reader or (read_folder if path.is_dir() else READERS.get(path.suffix.lower()))
        if reader is None:
            raise NextlabelError(f"its name must end in one of {' '.join(filter(None, READERS))}")
        if path.suffix.lower() == ".parquet" and path.is_file():
            check_growth(path)
        table = reader(path, options)
        if not len(table.frame) and not may_be_empty:
            raise NextlabelError("it has no rows.")
    except NextlabelError as error:
        raise NextlabelError(f"Cannot read {path}: {error}") from None
    detail(f"Read {counted(len(table.frame), 'row')} from {path} ({'; '.join(table.remarks)}).")
    return table
