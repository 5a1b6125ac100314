"""Read what Prodigy's `db-out` writes: a line for each question, of which a text may have several."""

from collections import defaultdict
from typing import Any

from nextlabel.io import offsets
from nextlabel.io.cells import from_json
from nextlabel.io.layout import (
    Field,
    Layout,
    Shape,
    Vote,
    choices_field,
    latest,
    names_in,
    records_of,
)
from nextlabel.io.table import Table
from nextlabel.notes import counted, note

Json = dict[str, Any]
ACCEPT, REJECT, IGNORE = "accept", "reject", "ignore"
ANSWERS = ("accept", "spans", "label")
BOOKKEEPING = {"answer", "tokens", "options", "config", "score", "priority", "relations", "cats"}
BOOKKEEPING |= {"versions", "sessions", "view_id", "flagged", "user_input", *ANSWERS}
MODELS_NOTES = {"score", "pattern"}
"""In `meta`: what Prodigy's own model or patterns said of a question."""


def read_prodigy(table: Table) -> Table | None:
    names = table.frame.columns
    has_hashes = "_input_hash" in names or "_task_hash" in names
    if not has_hashes and not ({"answer", "text"} <= {*names} and {*ANSWERS} & {*names}):
        return None
    records = [
        {
            name: from_json(cell) if name in (*BOOKKEEPING, "meta") else cell
            for name, cell in one.items()
        }
        for one in records_of(table.frame)
    ]
    verdicts = {str(record["answer"]) for record in records if "answer" in record}
    if not has_hashes and not (verdicts and verdicts <= {ACCEPT, REJECT, IGNORE}):
        return None
    places: dict[Any, int] = {}
    firsts, questions = list[int](), []
    for at, record in enumerate(records):
        # The hash has only 32 bits, so two texts may share one.
        key = str(record.get("_input_hash", f"line {at}")), str(record.get("text")), _about(record)
        if (row := places.setdefault(key, len(places))) == len(firsts):
            firsts.append(at)
        if record.get("answer") in (ACCEPT, REJECT, IGNORE):
            questions.append((row, record))
    found = {
        "accept": _choices(questions),
        "spans": _spans(questions, [records[at].get("text") for at in firsts]),
        "label": _verdicts(questions),
    }
    fields = {name: one for name, one in found.items() if name in names}
    heard = {v.row for one in fields.values() for v in one.votes or () if v.answer is not None}
    if unheard := {row for row, _ in questions} - heard:
        note(
            f"Taking no label from {counted(len(unheard), 'row')} that Prodigy marks as rejected or "
            "ignored, or where only one suggested span was judged."
        )
    withheld = [name for name in names if name.startswith("_") or name in BOOKKEEPING]
    metas = (one["meta"] for one in records if isinstance(one.get("meta"), dict))
    withheld += sorted({f"meta.{name}" for meta in metas for name in MODELS_NOTES & meta.keys()})
    return Table(
        table.frame[firsts],
        [table.lines[at] for at in firsts],
        [*table.remarks, "Prodigy"],
        Layout(fields, use=["text"] * ("text" in names), withheld=withheld),
        table.null_keys,
    )


def _about(record: Json) -> str:
    """A choice may be about one mention in a text, as in entity linking."""
    spans = (
        record.get("spans") if "accept" in record and record.get("_view_id") == "choice" else None
    )
    return str([(one.get("start"), one.get("end")) for one in _objects(spans)])


def _objects(value: Any) -> list[Json]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _who(record: Json) -> str | None:
    who = record.get("_annotator_id") or record.get("_session_id")
    return None if who is None else str(who)


def _choices(questions: list[tuple[int, Json]]) -> Field:
    """An option is named by its id, or by its text where the id is only a number."""
    votes, classes, takes_several = [], dict[Any, None](), False
    for row, record in questions:
        options = _objects(record.get("options"))
        if not isinstance(chosen := record.get("accept", [] if options else None), list):
            continue
        ids = ((one.get("id"), one.get("text")) for one in options)
        names = {str(key): key if isinstance(key, str) or not text else text for key, text in ids}
        classes |= dict.fromkeys(map(str, names.values()))
        config = record.get("config")
        takes_several |= isinstance(config, dict) and config.get("choice_style") == "multiple"
        if record["answer"] == ACCEPT:
            votes.append(Vote(row, [str(names.get(str(one), one)) for one in chosen], _who(record)))
    if takes_several:
        return Field(Shape.CLASSES, latest(votes), names_in([*classes, *(v.answer for v in votes)]))
    return choices_field(latest(votes), list(classes))


def _spans(questions: list[tuple[int, Json]], texts: list[Any]) -> Field:
    """A yes to one suggested span says nothing of the rest of the text. In a question about
    classes, spans only highlight words."""
    votes = []
    for row, record in questions:
        view = record.get("_view_id", record.get("view_id"))
        is_binary = record.get("_is_binary") is True or view in ("ner", "pos", "spans")
        is_of_classes = view in ("classification", "choice") or (not view and "label" in record)
        spans = record.get("spans", [])
        if (
            record["answer"] == ACCEPT
            and not (is_binary or is_of_classes)
            and isinstance(spans, list)
        ):
            kept = [
                {key: span[key] for key in ("start", "end", "label") if key in span}
                for span in spans
                if isinstance(span, dict) and span.get("answer") not in (REJECT, IGNORE)
            ]
            votes.append(Vote(row, kept, _who(record)))
    votes = offsets.placed_votes(latest(votes), texts, [offsets.code_points])
    return Field(Shape.SPANS, votes, names_in(vote.answer for vote in votes), "text")


def _verdicts(questions: list[tuple[int, Json]]) -> Field:
    """Each question is whether one class applies. With only one class, a no is the other class."""
    said: dict[tuple[int, str | None], dict[str, bool]] = defaultdict(dict)
    for row, record in questions:
        if (
            isinstance(record.get("label"), str | int)
            and record["answer"] != IGNORE
            and "accept" not in record
        ):
            said[row, _who(record)][str(record["label"])] = record["answer"] == ACCEPT
    classes = list(dict.fromkeys(name for one in said.values() for name in one))
    if len(classes) == 1:
        yes, no = classes[0], f"not {classes[0]}"
        votes = [Vote(row, yes if one[yes] else no, who) for (row, who), one in said.items()]
        return Field(Shape.CLASS, votes, [yes, no], is_yes_no=True)
    votes = [
        Vote(row, [name for name in one if one[name]], who, is_whole=len(one) == len(classes))
        for (row, who), one in said.items()
    ]
    return choices_field([vote for vote in votes if vote.answer or vote.is_whole], classes)
