"""Read references as RIS, PubMed and Web of Science tag them, and write them as RIS with their labels.

Columns have rispy's names, as they do in ASReview. A tag that repeats is a cell of several lines.
"""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import rispy

from nextlabel.errors import NextlabelError, quoted
from nextlabel.io.cells import name_key, to_json
from nextlabel.io.layout import (
    DECIDED,
    ID,
    LABEL,
    LABELLED_BY,
    SOURCE,
    Field,
    Layout,
    Vote,
    agreed,
    choices_field,
    columns_of,
    exported_id,
    frame_of,
    free_name,
)
from nextlabel.io.limits import check_shape, parse_json
from nextlabel.io.table import ReadOptions, Table
from nextlabel.io.text import decode, numbered_lines

Tags = dict[str, list[str]]
DASH = r"[-\u2013\u2014](?:\s+(.*)|$)"
RIS_LINE = re.compile(rf"\ufeff?([A-Z][A-Z0-9])\s\s{DASH}", re.DOTALL)
LOOSE_RIS_LINE = re.compile(rf"\ufeff?([A-Z][A-Z0-9])\s{{1,3}}{DASH}", re.DOTALL)
"""Only for a file that writes its tags so, since a line of an abstract may start with `UK - `."""
PUBMED_LINE = re.compile(rf"\ufeff?(?=.{{4}}[^\w\s])([A-Z]{{2,4}})\s*{DASH}", re.DOTALL)
WOS_LINE = re.compile(r"\ufeff?([A-Z][A-Z0-9])(?: (.*)|$)", re.DOTALL)
NAMES = {tag: name for tag, name in rispy.TAG_KEY_MAPPING.items() if tag not in ("ER", "UK")}
TAGS = {name: tag for tag, name in NAMES.items()}
OLDER_TAGS = {"TI": ("T1", "CT"), "AB": ("N2",), "AU": ("A1",)}
ONE_A_LINE = ("KW", "AU", "UR", "L1", "L2")
"""EndNote gives these tags once, and then a value on each line."""
PROSE = ("TI", "AB")
FROM_PUBMED = {"TI": "TI", "AB": "AB", "FAU": "AU", "JT": "T2", "TA": "J2", "VI": "VL", "IP": "IS"}
FROM_PUBMED |= {"PG": "SP", "IS": "SN", "LA": "LA", "AD": "AD", "PT": "M3", "PMID": "AN"}
FROM_PUBMED |= {"MH": "KW", "OT": "KW", "DP": "DA", "PL": "CY", "TT": "TT"}
FROM_WOS = {tag: tag for tag in ("TI", "AB", "PY", "VL", "IS", "EP", "SN", "LA")}
FROM_WOS |= {"AF": "AU", "SO": "T2", "JI": "J2", "BP": "SP", "DI": "DO", "UT": "AN", "C1": "AD"}
FROM_WOS |= {"DE": "KW", "DT": "M3", "PU": "PB"}
SHOWN: tuple[str, ...] = (
    "title",
    "abstract",
    "authors",
    "year",
    "publication_year",
    "secondary_title",
)
SHOWN += ("journal_name", "alternate_title3")
"""Ovid has the year and the journal under other tags than most."""

RELEVANT, IRRELEVANT, NOT_SEEN = "relevant", "irrelevant", "not_seen"
ASREVIEW = re.compile(rf"ASReview_({RELEVANT}|{IRRELEVANT}|{NOT_SEEN})")
OWN, GUESSED, YES_NO = "nextlabel: ", "nextlabel guess: ", "nl_relevant_irrelevant"
"""How nextlabel's note and keywords start, and where the note has the classes for ASReview's."""


def is_ris(lines: Sequence[str]) -> bool:
    tags = [found[1] for line in lines if (found := LOOSE_RIS_LINE.match(line))]
    return tags[:1] == ["TY"] and len(tags) > 1


def is_pubmed(lines: Sequence[str]) -> bool:
    tags = [found[1] for line in lines if (found := PUBMED_LINE.match(line))]
    return "PMID" in tags and len(tags) > 1 and not is_ris(lines)


def is_wos(lines: Sequence[str]) -> bool:
    return re.match(r"FN .*\nVR |PT [A-Z]\n(AU|TI|AF) ", "\n".join(lines[:2])) is not None


def are_references(lines: Sequence[str]) -> bool:
    return is_ris(lines) or is_pubmed(lines) or is_wos(lines)


def read_references(path: Path, options: ReadOptions) -> Table:
    """Any of the formats, whatever the file's name says."""
    text, encoding = decode(path, options.encoding)
    lines = list(numbered_lines(text))
    start = [line for _, line in lines[:100]]
    format = "Web of Science" if is_wos(start) else "PubMed" if is_pubmed(start) else "RIS"
    found = list({"Web of Science": _wos, "PubMed": _pubmed, "RIS": _ris}[format](lines))
    if lines and not found:
        raise NextlabelError("no line starts a reference, as `TY  - ` and `PMID- ` do.")
    votes, records = list[Vote](), []
    for row, (_, tags) in enumerate(found):
        own = _own_cells(tags)
        votes += _votes(row, tags, own)
        cells = {NAMES.get(tag, tag): "\n".join(values) for tag, values in tags.items() if values}
        records.append({"title": None, "abstract": None} | cells | own)
    check_shape(len(records), len({n for one in records for n in one}), sum(map(len, records)))
    columns, fields = columns_of(records), {}
    yes_no = next(filter(None, columns.pop(YES_NO, ())), None)
    if votes:
        name, field = free_name("decision", columns), _decisions(votes, yes_no, ID in columns)
        columns[name], fields[name] = agreed(field.votes or (), len(records)), field
    frame = frame_of(columns)
    shown = [name for name in SHOWN if name in columns]
    layout = Layout(fields, exported_id(frame) if ID in columns else None, SHOWN[:2], shown)
    return Table(frame, [line for line, _ in found], [encoding, format], layout)


def _unwrapped(
    lines: Iterable[tuple[int, str]], pattern: re.Pattern[str], one_a_line: Sequence[str] = ()
) -> list[tuple[int, str, str]]:
    """Each tag with its line and its whole value. A line without a tag goes on from the last."""
    found: list[tuple[int, str, list[str]]] = []
    for at, line in lines:
        if tagged := pattern.match(line):
            found.append((at, tagged[1], [(tagged[2] or "").strip()]))
        elif found and found[-1][1] in one_a_line:
            found.append((at, found[-1][1], [line.strip()]))
        elif found:
            found[-1][2].append(line.strip())
    return [(at, tag, " ".join(parts).strip()) for at, tag, parts in found]


def _ris(lines: list[tuple[int, str]]) -> Iterator[tuple[int, Tags]]:
    """rispy would lose a reference that is not closed, so that is refused. Between references,
    Ovid and others write lines of their own."""
    starts, kept, is_open, last = list[int](), [], False, 0
    loose = (
        one[1]
        for _, line in lines
        if (one := LOOSE_RIS_LINE.match(line)) and not RIS_LINE.match(line)
    )
    pattern = LOOSE_RIS_LINE if {"TY", "ER", "TI", "AB"}.intersection(loose) else RIS_LINE
    for at, tag, value in _unwrapped(lines, pattern, ONE_A_LINE):
        if tag == "TY" and is_open:
            break
        if tag == "TY":
            starts.append(at)
        elif not is_open and tag in ("TI", "T1", "AB", "N2"):
            raise NextlabelError(f"line {at} is in no reference. Start each with `TY  - JOUR`.")
        if is_open or tag == "TY":
            kept.append(f"{tag}  - {value * (tag != 'ER')}")
            is_open, last = tag != "ER", at
    if is_open:
        raise NextlabelError(
            f"the reference on line {starts[-1]} has no end, so the file may have been cut short. "
            f"If it is whole, add the line `ER  - ` after line {last}."
        )
    tags = {line[:2]: line[:2] for line in kept}
    how = {"mapping": tags, "list_tags": [*tags.keys() - {"TY"}], "delimiter_tags_mapping": {}}
    for at, record in zip(starts, rispy.loads("\n".join(kept), **how), strict=True):
        record["TY"] = [record["TY"]]
        record = {tag: list(filter(None, values)) for tag, values in record.items()}
        for tag, older in OLDER_TAGS.items():
            if not record.get(tag) and (other := next(filter(record.get, older), None)):
                record[tag] = record.pop(other)
        yield at, record


def _pubmed(lines: list[tuple[int, str]]) -> Iterator[tuple[int, Tags]]:
    """With RIS's tags where it has one that means the same."""
    found: list[tuple[int, Tags]] = []
    for at, tag, value in _unwrapped(lines, PUBMED_LINE):
        if tag == "PMID":
            found.append((at, {"TY": ["JOUR"]}))
        if found and value:
            name = FROM_PUBMED.get(tag, f"pubmed_{tag.lower()}")
            found[-1][1].setdefault(name, []).append(value)
    for at, tags in found:
        ids = (*tags.get("pubmed_aid", ()), *tags.get("pubmed_lid", ()))
        tags["DO"] = [one.removesuffix(" [doi]") for one in ids if one.endswith(" [doi]")][:1]
        tags["PY"] = re.findall(r"\b\d{4}\b", " ".join(tags.get("DA", ())))[:1]
        tags["TY"] = ["CHAP" if "TI" in tags else "BOOK"] if "pubmed_bti" in tags else tags["TY"]
        for tag, other in (("TI", "bti"), ("AB", "oab"), ("AU", "au")):
            tags.setdefault(tag, tags.get(f"pubmed_{other}", []))
        yield at, tags


def _wos(lines: list[tuple[int, str]]) -> Iterator[tuple[int, Tags]]:
    """Likewise. rispy's reader of this format would lose a last reference that is cut short."""
    found: list[tuple[int, Tags]] = []
    for at, tag, value in _unwrapped(lines, WOS_LINE, ("AU", "AF", "CR", "C1")):
        if tag == "PT":
            found.append((at, {"TY": ["BOOK" if value == "B" else "JOUR"]}))
        if found and value and tag not in ("FN", "VR"):
            found[-1][1].setdefault(FROM_WOS.get(tag, f"wos_{tag.lower()}"), []).append(value)
    for at, tags in found:
        tags.setdefault("AU", tags.get("wos_au", []))
        yield at, tags


def _plain(note: str) -> str:
    """Zotero keeps a note as HTML."""
    if not note.startswith("<"):
        return note
    return html.unescape(re.sub(r"<[^<>]*>", "", note)).replace("\xa0", " ").strip()


def _own_cells(tags: Tags) -> dict[str, Any]:
    """Takes nextlabel's note out of the tags, and gives what it holds."""
    for note in tags.get("N1", ()):
        if (plain := _plain(note)).startswith(OWN + "{"):
            with suppress(ValueError, RecursionError):
                cells = parse_json(plain.removeprefix(OWN))
                tags["N1"].remove(note)
                return dict(cells)
            raise NextlabelError(f"the note {quoted(plain)} has been changed. Mend or delete it.")
    return {}


def _votes(row: int, tags: Tags, own: Mapping[str, Any]) -> list[Vote]:
    """Takes the decisions out of the notes and keywords. Those that differ from what nextlabel
    wrote there are new."""
    notes, words = tags.get("N1", []), tags.get("KW", [])
    marks = [found[1] for note in notes for found in ASREVIEW.finditer(note)]
    named = [word.removeprefix(OWN) for word in words if word.startswith(OWN)]
    rest = (ASREVIEW.sub("", note).strip(". ") if "ASReview_" in note else note for note in notes)
    tags["N1"] = [n for n in rest if _plain(n) and not _plain(n).startswith("asreview_label")]
    tags["KW"] = [word for word in words if not word.startswith((OWN, GUESSED))]
    names = dict(zip((RELEVANT, IRRELEVANT), own.get(YES_NO) or (None, None), strict=False))
    said = [mark if names.get(mark) is None else names[mark] for mark in marks if mark != NOT_SEEN]
    label = own.get(LABEL) if own.get(SOURCE) in DECIDED else None
    written = [] if label is None else list(map(str, label if isinstance(label, list) else [label]))
    if isinstance(own.get(LABEL), list) and (named or written):
        return [Vote(row, named, own.get(LABELLED_BY), is_carried={*named} == {*written})]
    if new := [one for one in dict.fromkeys(map(str, [*said[:1], *named])) if one not in written]:
        if len(new) > 1:
            raise NextlabelError(
                f"reference {row + 1} is both {quoted(new[0])} and {quoted(new[1])}."
            )
        return [Vote(row, new)]
    return [] if label is None else [Vote(row, written, own.get(LABELLED_BY), is_carried=True)]


def _decisions(votes: list[Vote], yes_no: Any, is_ours: bool) -> Field:
    if is_ours or not all(vote.answer in ([RELEVANT], [IRRELEVANT]) for vote in votes):
        return choices_field(votes, [str(name) for name in yes_no or () if name is not None])
    return choices_field(votes, [RELEVANT, IRRELEVANT], is_yes_no=True)


def ris_lines(records: Iterable[dict[str, Any]], yes_no: Sequence[Any]) -> Iterator[bytes]:
    """`yes_no` are the classes that ASReview calls relevant and irrelevant, or None.

    Zotero shows the keywords as tags. Cells for which RIS has no tag go into nextlabel's note.
    """
    for record in records:
        tags: dict[str, Any] = {}
        own = {}
        for name, cell in record.items():
            tag = TAGS.get(name_key(name), name if re.fullmatch("[A-Z][A-Z0-9]", name) else None)
            if cell is None:
                continue
            if tag and tag not in (*tags, "ER", "UK") and _suits(tag, cell):
                tags[tag] = _values(tag, str(cell))
            else:
                own[name] = cell
        if (label := own.get(LABEL)) is not None:
            start = OWN if own.get(SOURCE) in DECIDED else GUESSED
            names = label if isinstance(label, list) else [label]
            tags["KW"] = [*tags.get("KW", ()), *(" ".join(f"{start}{n}".split()) for n in names)]
        notes = []
        if any(name is not None for name in yes_no):
            marks = dict(zip(map(str, yes_no), (RELEVANT, IRRELEVANT), strict=True))
            is_decided = own.get(SOURCE) in DECIDED
            notes = [f"ASReview_{marks.get(str(label), NOT_SEEN) if is_decided else NOT_SEEN}"]
            own[YES_NO] = list(yes_no)
        tags["N1"] = [
            *notes,
            *(n for n in tags.get("N1", ()) if not ASREVIEW.search(n)),
            _note(own),
        ]
        yield _written(tags).encode()


def _suits(tag: str, cell: Any) -> bool:
    is_plain = isinstance(cell, str | int) and bool(str(cell).strip())
    return is_plain and (tag != "TY" or re.fullmatch("[A-Za-z ]{2,30}", str(cell)) is not None)


def _values(tag: str, cell: str) -> list[str]:
    lines = [line.strip() for line in cell.splitlines() if line.strip()]
    return [" ".join(lines)] if tag in PROSE else lines


def _note(cells: dict[str, Any]) -> str:
    """ASReview takes any note with its marks for a decision, and Zotero reads tags as HTML."""
    text = re.sub(r"[<>&\x85\xa0\u2028\u2029]|(?<=ASReview)_", _escaped, to_json(cells))
    return OWN + text


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


class _Writer(rispy.RisWriter):  # type: ignore[misc]
    REFERENCE_TYPE_KEY = "ty"

    def set_header(self, count: int) -> None:
        """No number before a reference, which is no part of RIS."""


def _written(tags: Tags) -> str:
    record = {tag.lower(): values for tag, values in tags.items()} | {
        "ty": tags.get("TY", ["JOUR"])[0]
    }
    how = {"mapping": {tag.upper(): tag for tag in record}, "list_tags": list(tags)}
    return rispy.dumps([record], implementation=_Writer, **how) + "\n"
