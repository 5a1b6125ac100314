"""A `.txt` file: an item on each line, unless it plainly holds another format."""

import csv
import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from nextlabel.errors import NextlabelError
from nextlabel.io import conll, references
from nextlabel.io.delimited import read_delimited
from nextlabel.io.json_lines import read_json_lines
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import decode, numbered_lines, read_lines

LINES_LOOKED_AT = 200
AS_LINES = "To take each line as a row all the same, give --sep none --header-row 0."
AS_RIS = "Export the references as RIS."
UNREAD = [
    (r"\A%0 .*\n%[A-Z0-9] ", "EndNote's tagged format", AS_RIS),
    (r"\ART .*\n(SR|A1|T1|ID) ", "RefWorks' tagged format", AS_RIS),
    (r"\A<\d+\. ?>\n", "Ovid's tagged format", AS_RIS),
    (r"\AScopus\nEXPORT DATE", "Scopus's plain text", AS_RIS),
    (r"(?m)\A(Search Name:.*\n(.*\n)*?ID:\t|Record #\d+ of \d+\nID: )", "Cochrane's text", AS_RIS),
    (r"(?m)^@[A-Za-z]+\s*\{.*,\s*\n\s*\w+\s*=", "BibTeX", AS_RIS),
    (r"(?m)\A1[.:] (.*\n)+?.*\bPMID: \d+", "PubMed's summaries", "Save them in the format PubMed."),
    (r"(?i)\A\s*<(\?xml|!doctype|html\b)", "XML or HTML", "Convert it to CSV or JSON Lines."),
    (r"\A(WEBVTT|1\n\d\d:\d\d:\d\d,\d+ --> )", "subtitles", "Put each item on one line."),
    (r"\A(\{\\rtf|%PDF-)", "a formatted document", "Save it as plain text."),
    (
        r"\A(__label__\S+ .*\n){2}",
        "fastText's labelled lines",
        "Put the labels in a column of a CSV file.",
    ),
    (r"(?im)^@relation .*\n(.*\n)*?@attribute ", "ARFF", "Convert it to CSV."),
    (r"\A(#.*\n)*1\t([^\t\n]*\t){8}", "CoNLL-U", "Keep only each word and its tag."),
]
"""A pattern for the start of each format that is known but not read, its name, and what to do."""


def read_txt(path: Path, options: ReadOptions) -> Table:
    if options.sep == "none" and options.header_row == 0:
        return read_lines(path, options)
    text = decode(path, options.encoding)[0]
    lines = [line for _, line in islice(numbered_lines(text), LINES_LOOKED_AT)]
    if options.sep or options.header_row:
        return read_delimited(path, options)
    if references.are_references(lines):
        return references.read_references(path, options)
    if _is_json(text):
        return read_json_lines(path, options)
    if conll.is_conll(lines):
        return conll.read_conll(path, options)
    if options.key_column:
        return read_delimited(path, options)
    start = "".join(f"{line[:500]}\n" for line in lines)
    for pattern, name, remedy in UNREAD:
        if re.search(pattern, start):
            raise NextlabelError(
                f"it holds {name}, which nextlabel does not read. {remedy} {AS_LINES}"
            )
    for sep in "\t,;|":
        if rows := _as_table(lines, sep):
            if _is_header(rows):
                return read_delimited(path, replace(options, sep=sep))
            if sep == "\t" or _has_a_short_column(rows):
                option = "tab" if sep == "\t" else f"'{sep}'"
                raise NextlabelError(
                    f"it looks like a table of {len(rows[0])} columns. Give --sep {option}, and "
                    f"--header-row 0 if its first line is a row like the others. {AS_LINES}"
                )
    return read_lines(path, options)


def _is_json(text: str) -> bool:
    """Also if it is damaged further on, which the reader then says."""
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', text):
        return True
    with suppress(ValueError, RecursionError):
        return text.lstrip().startswith("[") and isinstance(json.loads(text), list)
    return False


def _as_table(lines: list[str], sep: str) -> list[list[str]] | None:
    """If nearly all the lines have the same number of cells, and more than one."""
    with suppress(csv.Error):
        quoting: Any = csv.QUOTE_NONE if sep == "\t" else csv.QUOTE_MINIMAL
        rows = list(csv.reader(lines, delimiter=sep, quoting=quoting))
        width = len(rows[0]) if rows else 0
        # Web of Science ends each row with a tab, and some programs leave out a row's last blanks.
        least = 2 if sep == "\t" else width
        alike = [row for row in rows if len(row) >= least and not any(row[width:])]
        is_indented = all(not row[0] for row in alike) and width == 2
        is_prose = sep != "\t" and all(row[-1].startswith(" ") for row in alike)
        if len(rows) > 1 and width > 1 and len(alike) >= 0.9 * len(rows):
            return None if is_indented or is_prose else alike
    return None


def _is_header(rows: list[list[str]]) -> bool:
    """Names that do not come again in their columns, one of which is a usual one."""
    first, rest = rows[0], rows[1:]
    are_names = all(re.fullmatch(r"([^\W\d][\w .()/-]{0,39})?", cell) for cell in first)
    recur = any(a and a == b for row in rest for a, b in zip(first, row, strict=False))
    usual = r"(?i)(.*[ _])?(id|text|label|title|name|sentence|review|comment|message|tweet|body|ti)"
    return are_names and not recur and any(re.fullmatch(usual, cell) for cell in first)


def _has_a_short_column(rows: list[list[str]]) -> bool:
    """Such as labels or numbers. A sentence with a comma in it has none."""
    columns = zip(*rows, strict=False)
    return len(rows) > 2 and any(all(re.fullmatch(r"\S{1,30}", c) for c in one) for one in columns)
