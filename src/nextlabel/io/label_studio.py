"""Read Label Studio's exports: JSON, JSON-MIN and CSV. A task is a row, and each control a column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from nextlabel.errors import NextlabelError, listed
from nextlabel.io import offsets
from nextlabel.io.cells import from_json
from nextlabel.io.layout import (
    DECIDED,
    ID,
    LABEL,
    LABELLED_BY,
    SOURCE,
    WITHHELD,
    Field,
    Layout,
    Shape,
    Vote,
    agreed,
    choices_field,
    columns_of,
    essence,
    exported_id,
    frame_of,
    free_name,
    latest,
    names_in,
    records_of,
)
from nextlabel.io.table import Table
from nextlabel.notes import counted, note

Json = dict[str, Any]
Results = dict[str, list[Json]]
"""Each control's values."""
LISTS = ("annotations", "completions", "predictions")
FLAT = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
"""What JSON-MIN and CSV say of each annotation."""
ANSWER_NAME = re.compile(r"(?i)labels?|sentiment|choices?|class|category|topic|intent|answer")
VALUE_KEYS = {"choices", "labels", "rating", "number", "taxonomy", "start", "x", "points"}
FEW_CLASSES, NAME_WORDS = 100, 3
COUNTINGS = offsets.code_points, offsets.utf16_units


class Annotation(NamedTuple):
    results: Results | None
    """None if the task was skipped."""
    who: str | None
    is_timed: bool
    """Whether somebody spent time on it in the editor."""
    is_copy: bool | None
    """Whether it began as a prediction. None if the export does not say."""


@dataclass
class Task:
    id: Any
    data: Json
    line: int
    meta: Any = None
    annotations: list[Annotation] = field(default_factory=list)
    prediction: tuple[Results, Any] | None = None


def read_tasks(table: Table) -> Table | None:
    """The full JSON."""
    frame = table.frame
    if "data" not in frame.columns or not (lists := [n for n in LISTS if n in frame.columns]):
        return None
    records = records_of(frame)
    items = [item for one in records for name in lists for item in _as_list(one.get(name))]
    if not all(isinstance(record.get("data"), dict) for record in records) or not all(
        isinstance(item, int) or (isinstance(item, dict) and {"result", "id"} & item.keys())
        for item in items
    ):
        return None
    tasks, targets = [], dict[str, Any]()
    for record, line in zip(records, table.lines, strict=True):
        tasks.append(
            task := Task(record.get("id"), record["data"], line, record.get("meta") or None)
        )
        for one in _objects(record.get("annotations", record.get("completions"))):
            is_skipped = one.get("was_cancelled") or one.get("skipped")
            task.annotations.append(
                Annotation(
                    None if is_skipped else _results(one, targets),
                    _person(one.get("completed_by")),
                    bool(one.get("lead_time")),
                    one.get("parent_prediction") is not None,
                )
            )
        for one in _objects(record.get("predictions"))[-1:]:
            task.prediction = _results(one, targets), one.get("score")
    remarks = ["Label Studio"] + ["it has its predictions' ids, but not their labels"] * any(
        isinstance(item, int) for item in items
    )
    return _table(tasks, targets, [*table.remarks, *remarks])


def read_flat(table: Table) -> Table | None:
    """JSON-MIN and CSV, which have a line for each annotation, with the task's data beside it."""
    if not {"id", "annotator", "annotation_id", "lead_time"} <= {*table.frame.columns}:
        return None
    records = [{n: c for n, c in one.items() if c != ""} for one in records_of(table.frame)]
    controls, tasks = _flat_controls(table.frame, records), dict[str, Task]()
    cells = {name: [one[name] for one in records if name in one] for name in controls}
    keys = {
        name: "choices" if _are_names(cells[name]) or ID in table.frame else "text"
        for name in controls
    }
    for record, line in zip(records, table.lines, strict=True):
        if "id" not in record:
            raise NextlabelError(f"line {line} has no id, which every Label Studio task needs.")
        data = {n: cell for n, cell in record.items() if n not in ("id", *FLAT, *controls)}
        task = tasks.setdefault(str(record["id"]), Task(record["id"], data, line))
        if "annotation_id" in record:
            results = {
                name: _flat_values(record[name], keys[name]) for name in controls if name in record
            }
            is_timed = record.get("lead_time", 0) not in (0, "0", "0.0")
            one = Annotation(results, _person(record.get("annotator")), is_timed, None)
            task.annotations.insert(0, one)  # the newest comes first
    timed = [one.is_timed for task in tasks.values() for one in task.annotations]
    if any(timed) and not all(timed) and SOURCE not in table.frame.columns:
        note(
            f"{counted(timed.count(False), 'annotation')} did not come from Label Studio's editor. If "
            "they were made from predictions, use the export JSON, which shows that."
        )
    return _table(list(tasks.values()), {}, [*table.remarks, "Label Studio"])


def _flat_controls(frame: pl.DataFrame, records: list[Json]) -> list[str]:
    """Nothing marks them, but they are blank where there is no annotation, and a task's lines
    differ only in them. JSON-MIN puts them after the id, unless the data has an id of its own."""
    columns, bare = frame.columns, [one for one in records if "annotation_id" not in one]
    names = [name for name in columns if name not in ("id", *FLAT) and not name.startswith("nl_")]
    names = [name for name in names if not any(name in one for one in bare)]
    is_in_order = columns.index("id") < columns.index("annotator")
    last = max(at for at, name in enumerate(columns) if name == "id" or name.startswith("nl_"))
    after = [name for name in columns[last:] if name in names] if is_in_order else []
    tasks = len({str(one.get("id")) for one in records})

    def is_control(name: str) -> bool:
        cells = [one[name] for one in records if name in one]
        values = (value for cell in cells for value in _as_list(from_json(cell)))
        if any(isinstance(value, dict) and VALUE_KEYS & value.keys() for value in values):
            return True
        if len({(str(one.get("id")), str(one.get(name))) for one in records}) > tasks:
            return True
        if not is_in_order:
            return bool(cells and (bare or ANSWER_NAME.fullmatch(name)))
        is_likely = name == after[-1] if after else False
        return (
            name in after
            and bool(cells)
            and (is_likely or bool(bare) or (last > 0 and _are_names(cells)))
        )

    return sorted(filter(is_control, names), key=lambda name: not ANSWER_NAME.fullmatch(name))


def _are_names(cells: list[Any]) -> bool:
    """Whether they could be classes, and are not typed text."""
    distinct = {cell for cell in cells if isinstance(cell, str) and from_json(cell) is cell}
    words = sum(len(cell.split()) for cell in distinct)
    return 2 * len(distinct) <= len(cells) or (
        len(distinct) <= FEW_CLASSES and words <= NAME_WORDS * len(distinct)
    )


def _flat_values(cell: Any, key: str) -> list[Json]:
    """A lone choice is written as its name, and so is typed text. `key` says which it is."""
    values = _as_list(from_json(cell))
    return [value if isinstance(value, dict) else {key: [value]} for value in values]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _objects(value: Any) -> list[Json]:
    return [one for one in _as_list(value) if isinstance(one, dict)]


def _person(given: Any) -> str | None:
    given = given.get("email") or given.get("id") if isinstance(given, dict) else given
    return None if given is None else f"annotator {given}" if str(given).isdecimal() else str(given)


def _results(annotation: Json, targets: dict[str, Any]) -> Results:
    found: Results = {}
    for result in _objects(annotation.get("result")):
        if isinstance(result.get("value"), dict):  # a relation has none
            found.setdefault(name := str(result.get("from_name", "label")), []).append(
                result["value"]
            )
            targets.setdefault(name, result.get("to_name"))
    return found


def _shape_of(value: Json) -> Shape | None:
    """None for whatever nextlabel has no task for, such as boxes, typed text or sound."""
    value = {key: one for key, one in value.items() if one is not None}
    if {"start", "end", "labels"} <= value.keys():
        return Shape.SPANS if type(value["start"]) is type(value["end"]) is int else None
    if {"start", "x", "points"} & value.keys():
        return None
    if isinstance(value.get("choices", value.get("taxonomy")), list):
        return Shape.CLASSES
    return Shape.NUMBER if {"rating", "number"} & value.keys() else None


def _answer(values: list[Json], shape: Shape) -> Any:
    if shape is Shape.NUMBER:
        numbers = (one.get(key) for one in values for key in ("rating", "number"))
        return next((number for number in numbers if number is not None), None)
    if shape is Shape.SPANS:
        return [
            {key: one[key] for key in ("start", "end", "text") if one.get(key) is not None}
            | {"label": str(label)}
            for one in values
            for label in _as_list(one["labels"]) or ()
        ]
    chosen = (item for one in values for item in one.get("choices") or one.get("taxonomy") or ())
    return list(dict.fromkeys(" > ".join(map(str, _as_list(item))) for item in chosen))


def _table(tasks: list[Task], targets: dict[str, Any], remarks: list[str]) -> Table:
    data = columns_of([task.data for task in tasks])
    aliases, columns = {f"data.{name}": name for name in data}, dict[str, list[Any]]()
    ids, own_id, withheld = [task.id for task in tasks], None, list[str]()
    if ID not in data and any(one is not None for one in ids):
        columns[own_id := free_name("task_id" if "id" in data else "id", data)] = ids
        if None in ids or len(set(map(str, ids))) < len(ids):
            withheld, own_id = [own_id], None
    columns |= data
    withheld += [str(n) for n in _as_list(from_json(tasks[0].data.get(WITHHELD))) if str(n) in data]
    if any(task.meta for task in tasks):
        withheld.append(name := free_name("meta", columns))
        columns[name] = [task.meta for task in tasks]
    said = [one.results or {} for task in tasks for one in task.annotations]
    said += [task.prediction[0] for task in tasks if task.prediction]
    fields, others = {}, []
    for control in dict.fromkeys(name for results in said for name in results):
        values = [value for results in said for value in results.get(control, ())]
        shape, *more = {*map(_shape_of, values)} or {None}
        name = free_name(control, columns)
        text = _marked(values, targets.get(control), data) if shape is Shape.SPANS else None
        if shape is None or more or (shape is Shape.SPANS and text is None):
            others.append(name)
            columns[name] = [
                [v for one in task.annotations for v in (one.results or {}).get(control, ())]
                or None
                for task in tasks
            ]
        else:
            fields[name] = _field(tasks, control, name, shape, text, columns)
    if others:
        note(f"Taking no labels from {listed(others)}: they are not classes, spans or numbers.")
    aliases |= dict.fromkeys(LISTS[:2], next(iter(fields))) if fields else {}
    frame = frame_of(columns)
    own_id = exported_id(frame) if ID in data else own_id
    layout = Layout(fields, own_id, withheld=[*withheld, *others], aliases=aliases)
    return Table(frame, [task.line for task in tasks], remarks, layout)


def _marked(values: list[Json], target: Any, data: dict[str, list[Any]]) -> str | None:
    """A control names the tag that shows the text, which need not be named like the column."""
    texts = {
        name: "\n".join(cell for cell in cells if isinstance(cell, str))
        for name, cells in data.items()
        if any(isinstance(cell, str) for cell in cells) and not name.startswith("nl_")
    }
    words = [value["text"] for value in values[:100] if isinstance(value.get("text"), str)]

    def fit(name: str) -> tuple[int, bool, int]:
        return sum(one in texts[name] for one in words), name == target, len(texts[name])

    return max(texts, key=fit, default=None)


def _field(
    tasks: list[Task],
    control: str,
    name: str,
    shape: Shape,
    text: str | None,
    columns: dict[str, list[Any]],
) -> Field:
    """It also adds the field's columns."""

    def read(each: Iterable[tuple[int, Results | None, Any]]) -> list[Vote]:
        votes = [
            Vote(row, None if said is None else _answer(said.get(control, []), shape), tag)
            for row, said, tag in each
            if said is None or control in said or shape is not Shape.NUMBER
        ]
        return offsets.placed_votes(votes, columns[text], COUNTINGS) if text else votes

    each = ((row, one.results, one) for row, task in enumerate(tasks) for one in task.annotations)
    votes = latest(_peoples(read(each), tasks))
    guesses = read(
        (row, task.prediction[0], None) for row, task in enumerate(tasks) if task.prediction
    )
    guessed, hints = agreed(guesses, len(tasks)), dict[str, str | None]()
    classes = [] if shape is Shape.NUMBER else names_in([*(v.answer for v in votes), *guessed])
    found = Field(shape, votes, classes, text, hints)
    if shape is Shape.CLASSES and all(len(one or ()) < 2 for one in guessed):
        found = choices_field(votes, classes, hints=hints)
    is_single = found.shape is Shape.CLASS
    answers = agreed(found.votes or (), len(tasks))
    columns[name] = [one or None for one in answers] if is_single else answers
    if any(one not in (None, []) for one in guessed):
        hints[hint := free_name("prediction", columns)] = None
        columns[hint] = [one[0] if one else None for one in guessed] if is_single else guessed
        scores = [task.prediction and task.prediction[1] for task in tasks]
        known = [score for score in scores if score is not None]
        if any(known) and all(type(score) in (int, float) and 0 <= score <= 1 for score in known):
            hints[hint] = sure = free_name(f"{hint}_score", columns)
            columns[sure] = scores
    return found


def _peoples(votes: list[Vote], tasks: list[Task]) -> list[Vote]:
    """Without predictions that were turned into annotations unseen. `who` holds each annotation."""
    kept, unseen = [], 0
    for vote in votes:
        one: Any = vote.who
        data = tasks[vote.row].data
        is_ours = SOURCE in data and essence(vote.answer) == essence(from_json(data.get(LABEL)))
        if one.is_timed or vote.answer is None:
            kept.append(vote._replace(who=one.who))
        elif is_ours and data[SOURCE] in DECIDED:
            kept.append(vote._replace(who=data.get(LABELLED_BY), is_carried=True))
        elif one.is_copy or (is_ours and one.is_copy is None):
            unseen += 1
        else:
            kept.append(vote._replace(who=one.who))
    if unseen:
        note(
            f"Ignoring {counted(unseen, 'annotation')} that Label Studio made from a "
            "prediction, and that nobody opened."
        )
    return kept
