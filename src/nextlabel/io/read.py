"""Read rows from any source: a file by its extension, a folder, or a database."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from nextlabel.errors import NextlabelError
from nextlabel.io import conll, hugging_face, label_studio
from nextlabel.io.chatgpt import read_chatgpt
from nextlabel.io.database import SQLITE_SUFFIXES, read_database
from nextlabel.io.delimited import read_delimited
from nextlabel.io.doccano import read_doccano
from nextlabel.io.excel import read_excel
from nextlabel.io.folder import read_folder
from nextlabel.io.json_lines import read_json_lines
from nextlabel.io.layout import LABEL, Layout
from nextlabel.io.parquet import check_growth, read_parquet
from nextlabel.io.plain_text import read_txt
from nextlabel.io.prodigy import read_prodigy
from nextlabel.io.references import read_references
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import is_gzip, suffix_of
from nextlabel.notes import counted, detail, hushed

Reader = Callable[[Path, ReadOptions], Table]
READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ""], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_excel),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys(conll.SUFFIXES, conll.read_conll),
    **dict.fromkeys([".ris", ".nbib", ".medline", ".ciw"], read_references),
    **dict.fromkeys(SQLITE_SUFFIXES, read_database),
    ".parquet": read_parquet,
    ".txt": read_txt,
}
TOOLS: list[Callable[[Table], Table | None]] = [
    label_studio.read_tasks,
    label_studio.read_flat,
    read_prodigy,
    read_doccano,
    read_chatgpt,
]
"""Each knows another tool's export by its columns, and gives None for any other table."""


def has_typed_cells(path: Path) -> bool:
    return READERS.get(suffix_of(path)) not in (read_delimited, read_txt)


def read_table(
    path: Path, options: ReadOptions, *, may_be_empty: bool = False, reader: Reader | None = None
) -> Table:
    """Read a file, and say what was chosen and passed over."""
    name = f"the database {path.stem}" if options.url else path
    try:
        table = (reader or _reader_for(path, options))(_checked(path, options), options)
        if not len(table.frame) and not may_be_empty:
            raise NextlabelError(
                "it has no rows." if options.query is None else "the query gives no rows."
            )
        if parquet := _parquet_in(path):
            table = hugging_face.with_parquets_features(table, parquet)
        table = _as_its_tool_meant(table)
    except NextlabelError as error:
        raise NextlabelError(f"Cannot read {name}: {error}") from None
    detail(f"Read {counted(len(table.frame), 'row')} from {name} ({'; '.join(table.remarks)}).")
    return table


def _checked(path: Path, options: ReadOptions) -> Path:
    if not options.url and not path.exists():
        raise NextlabelError("there is no such file.")
    if path.suffix.lower() == ".parquet" and path.is_file():
        check_growth(path)
    return path


def _parquet_in(path: Path) -> Path | None:
    files = sorted(path.rglob("[!._]*.parquet")) if path.is_dir() else [path]
    return next(
        (file for file in files if file.suffix.lower() == ".parquet" and file.is_file()), None
    )


def _reader_for(path: Path, options: ReadOptions) -> Reader:
    if options.url or options.query is not None:
        return read_database
    if path.is_dir():
        return hugging_face.read_saved if hugging_face.is_saved(path) else read_folder
    if (reader := READERS.get(suffix_of(path))) is None and path.exists():
        raise NextlabelError(
            f"its name must end in one of {' '.join(filter(None, READERS))}. "
            "Save it in one of those formats, such as CSV, or RIS for references."
        )
    if is_gzip(path) and reader in (read_excel, read_database, read_parquet):
        raise NextlabelError("only a file of text can be read from gzip. Unpack it first.")
    return reader or read_delimited


def _as_its_tool_meant(table: Table) -> Table:
    if (
        table.layout != Layout()
        or not isinstance(table.frame, pl.DataFrame)
        or not len(table.frame)
    ):
        return table
    if LABEL not in table.frame.columns or "annotation_id" in table.frame.columns:
        return next(filter(None, (tool(table) for tool in TOOLS)), table)
    with hushed():  # nextlabel's own export has its own labels, but may still have a tool's hashes
        found = read_prodigy(table) or read_doccano(table)
    return replace(table, layout=Layout(withheld=found.layout.set_aside)) if found else table
