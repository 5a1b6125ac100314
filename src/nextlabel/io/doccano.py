"""Read doccano's JSON Lines, in the layouts of its several versions."""

from dataclasses import replace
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
    """Some versions write nothing of their own, so their files only look like doccano's."""
    frame, names = table.frame, table.frame.columns
    text = next((name for name in ("text", "data") if name in names), None)
    has_id = "id" in names
    is_certain = has_id and any(name in names for name in MARKS)
    is_bare = {*names} <= {"id", text, "meta", *ANSWERS, *BOOKKEEPING}
    if text is None or not (has_id or is_bare) or not {*names} & {*ANSWERS, *MARKS}:
        return None
    records = (*ANSWERS, *BOOKKEEPING) if is_certain or is_bare else ()
    withheld = [name for name in records if name in names]
    if "cats" in names and (ticked := _ticked(cells_of(frame["cats"]))):
        return replace(table, layout=Layout({"cats": ticked}, withheld=withheld))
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
    is_id = is_certain and frame["id"].drop_nulls().n_unique() == len(frame)
    layout = Layout(fields, "id" if is_id else None, withheld=withheld, is_certain=is_certain)
    return replace(table, remarks=[*table.remarks, *["doccano"] * is_certain], layout=layout)


def _ticked(cells: list[Any]) -> Field | None:
    """spaCy's categories, as Prodigy's data is often passed on: an object of 0s and 1s."""
    said = {row: cell for row, cell in enumerate(cells) if cell}
    if not said or not all(
        isinstance(cell, dict) and all(one in (0, 1, None) for one in cell.values())
        for cell in said.values()
    ):
        return None
    votes = [Vote(row, [name for name in cell if cell[name]]) for row, cell in said.items()]
    classes = names_in(map(list, said.values()))
    if all(vote.answer for vote in votes):
        return choices_field(votes, classes)
    return Field(Shape.CLASSES, votes, classes)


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
