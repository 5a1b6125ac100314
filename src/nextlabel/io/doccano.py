"""Read doccano's JSON Lines, in the layouts of its several versions."""

from typing import Any

from nextlabel.io import offsets
from nextlabel.io.cells import cells_of
from nextlabel.io.layout import Field, Layout, Shape, Vote, choices_field, latest, names_in
from nextlabel.io.table import Table
from nextlabel.notes import counted, note

ANSWERS = ("label", "labels", "cats", "entities", "annotations")
MARKS = ("Comments", "relations", "annotation_approver")
BOOKKEEPING = (*MARKS, "comments", "username", "user")


def read_doccano(table: Table) -> Table | None:
    """Some versions write nothing of their own but an id, so their files only look like doccano's."""
    frame, names = table.frame, table.frame.columns
    text = next((name for name in ("text", "data") if name in names), None)
    is_certain = any(name in names for name in MARKS)
    is_bare = {*names} <= {"id", text, "meta", *ANSWERS, *BOOKKEEPING}
    if "id" not in names or text is None or not (is_certain or is_bare):
        return None
    texts, fields, blank = cells_of(frame.get_column(text)), {}, set(range(len(frame)))
    for name in (name for name in ANSWERS if name in names):
        cells = cells_of(frame.get_column(name))
        if all(isinstance(cell, list | None) for cell in cells) and (
            one := _field(cells, texts, text)
        ):
            fields[name] = one
            blank -= {row for row, cell in enumerate(cells) if cell}
    if not fields and not is_certain:
        return None
    if blank and fields and is_certain:
        note(
            f"Taking no label from {counted(len(blank), 'row')} with an empty list, which doccano "
            "also writes for a row that nobody has read."
        )
    ids, withheld = frame.get_column("id"), [n for n in (*ANSWERS, *BOOKKEEPING) if n in names]
    is_id = is_certain and not ids.null_count() and ids.n_unique() == len(ids)
    layout = Layout(fields, "id" if is_id else None, withheld=withheld, is_certain=is_certain)
    return Table(frame, table.lines, [*table.remarks, *["doccano"] * is_certain], layout)


def _field(cells: list[Any], texts: list[Any], text: str) -> Field | None:
    said: dict[tuple[int, str | None], list[Any]] = {}
    for row, cell in enumerate(cells):
        for item in cell or ():
            user = item.get("user") if isinstance(item, dict) else None
            said.setdefault((row, None if user is None else f"annotator {user}"), []).append(
                _item(item)
            )
    kinds = {type(item) for items in said.values() for item in items}
    votes = latest(Vote(row, items, who) for (row, who), items in said.items())
    if kinds == {dict}:
        votes = offsets.placed_votes(votes, texts, [offsets.utf16_units, offsets.code_points])
        return Field(Shape.SPANS, votes, names_in(vote.answer for vote in votes), text)
    return choices_field(votes) if kinds == {str} else None


def _item(item: Any) -> dict[str, Any] | str | None:
    """A span, a class's name, or None for anything else."""
    if isinstance(item, list) and len(item) == 3:
        return {"start": item[0], "end": item[1], "label": str(item[2])}
    if not isinstance(item, dict):
        return item if isinstance(item, str) else None
    if "start_offset" in item and "label" in item:
        start, end = item["start_offset"], item.get("end_offset")
        return {"start": start, "end": end, "label": str(item["label"])}
    return str(item["label"]) if "label" in item and "user" in item else None
