"""Apply what a format says of its columns, wherever the user has said nothing else."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from nextlabel.data.labels import loose
from nextlabel.errors import listed, quoted
from nextlabel.features.roles import ColumnRoles
from nextlabel.io.cells import as_text, cells_of, column_of, match_column
from nextlabel.io.layout import Field, Layout, Shape, Vote, agreed
from nextlabel.io.table import Table
from nextlabel.notes import counted, detail, note
from nextlabel.project import Answer, Ledger
from nextlabel.project.answers import Replays, Told, record_answers
from nextlabel.project.class_changes import with_its_opposite
from nextlabel.tasks.columns import Columns

AS_HINT = "_as_hint"
YES = re.compile(r"relevant|include[d]?|eligible|accept(ed)?|keep|in|yes|y|1")
NO = re.compile(r"irrelevant|exclude[d]?|ineligible|reject(ed)?|drop|out|no|n|0|not[ _].*")


class Question(NamedTuple):
    """What a project asks, as far as that is known."""

    shape: Shape | None
    classes: Sequence[Any]
    sought: Any = None


def yes_and_no(classes: Sequence[Any], sought: Any = None) -> tuple[Any, Any]:
    """The classes that mean relevant and irrelevant. Either is None if nothing says which.

    >>> yes_and_no(["Exclude", "maybe", "Include"]), yes_and_no(["other", "trial"], "trial")
    (('Include', 'Exclude'), ('trial', 'other'))
    """
    yes, no = (
        next((name for name in classes if pattern.fullmatch(loose(name))), None)
        for pattern in (YES, NO)
    )
    if sought is not None and loose(sought) != loose(no):
        yes = next((name for name in classes if loose(name) == loose(sought)), yes)
    if len(classes) == 2 and (yes is None) != (no is None):
        other = next(name for name in classes if name not in (yes, no))
        return (other, no) if yes is None else (yes, other)
    return yes, no


def in_its_terms(layout: Layout, question: Question) -> Layout:
    """With any yes and no under the names that the project has for them."""

    def renamed(field: Field) -> Field:
        if not field.is_yes_no or {*map(loose, field.classes)} <= {*map(loose, question.classes)}:
            return field
        is_named = loose(field.classes[0]) in map(loose, question.classes)
        classes = question.classes
        if len(classes) == 1 and not is_named:  # only the sought one is named
            classes = with_its_opposite(classes[0])
        names = yes_and_no(classes, field.classes[0] if is_named else question.sought)
        if any(name is None for name in names):
            return field
        new = dict(zip(field.classes, names, strict=True))
        votes = [vote._replace(answer=new[vote.answer]) for vote in field.votes or ()]
        return replace(field, votes=votes, classes=names)

    return replace(layout, fields={name: renamed(one) for name, one in layout.fields.items()})


def usual_field(layout: Layout, question: Question, taken: Collection[str] = ()) -> str | None:
    """The field that answers the project's question: of several, the one with most answers."""
    known = {*map(loose, question.classes)}

    def answers(name: str) -> int:
        votes = layout.fields[name].votes
        return 1 if votes is None else sum(vote.answer not in (None, []) for vote in votes)

    def fits(field: Field) -> bool:
        is_alike = question.shape is None or field.shape.suits(question.shape)
        return is_alike and (not known or not known.isdisjoint(map(loose, field.classes)))

    offered = [
        n for n, one in layout.fields.items() if n not in taken and (answers(n) or one.hints)
    ]
    chosen = max((n for n in offered if fits(layout.fields[n])), key=answers, default=None)
    if chosen and answers(chosen):
        detail(f"Taking the labels in {quoted(chosen)}. --label '' takes none.")
    if others := [name for name in offered if name != chosen and answers(name)]:
        why = "" if chosen else ", since they do not fit the project's classes or task"
        note(f"Taking no labels from {listed(others)}{why}. To take them, name one with --label.")
    return chosen


def unaliased(roles: ColumnRoles, aliases: Mapping[str, str]) -> ColumnRoles:
    def own(name: Any) -> Any:
        return name and ",".join(aliases.get(part, part) for part in name.split(","))

    changes: dict[str, Any] = {role: own(getattr(roles, role)) for role in ("id", "label", "group")}
    changes |= {role: [*map(own, getattr(roles, role))] for role in ("use", "ignore", "show")}
    return replace(roles, hints={own(h): own(sure) for h, sure in roles.hints.items()}, **changes)


def with_hints(table: Table, names: Collection[str], question: Question) -> Table:
    """With those of the columns `FIELD_as_hint` whose field it has.

    A field's own cells are in its tool's terms, such as classes' numbers, and must stay so.
    """
    frame = table.frame
    for name, field in in_its_terms(table.layout, question).fields.items():
        if name + AS_HINT in names:
            frame = frame[:]
            frame = frame.with_columns(_answers(frame[name], field, question).alias(name + AS_HINT))
    return replace(table, frame=frame)


def hinted(table: Table, roles: ColumnRoles, question: Question) -> tuple[Table, ColumnRoles]:
    """Each hint that is a field gives way to its `FIELD_as_hint`, unless that would say the same."""
    hints = {}
    for name, confidence in roles.hints.items():
        if name in table.layout.fields:
            more = with_hints(table, [name + AS_HINT], question)
            if not as_text(more.frame[name]).equals(as_text(more.frame[name + AS_HINT])):
                table, name = more, name + AS_HINT
        hints[name] = confidence
    return table, replace(roles, hints=hints)


def _answers(cells: pl.Series, field: Field, question: Question) -> pl.Series:
    if field.votes is None:
        return column_of("", cells_of(_with_names(cells, field, question.classes)))
    return column_of("", agreed(votes_for(field, question.shape or field.shape), len(cells)))


def laid_out(
    roles: ColumnRoles, layout: Layout, name: str | None, field: Field | None
) -> ColumnRoles:
    """The user's roles, which name columns as the file does, with the layout's for the rest.

    `field` is the one that the project asks about, and `name` is its own if it holds the labels.
    """
    roles = replace(roles, label=roles.label or name)
    if field and not roles.hints and field.shape is not Shape.NUMBER:
        named = {*roles.use, *roles.ignore, roles.id, roles.group}
        roles = replace(
            roles, hints={h: s for h, s in field.hints.items() if not {h, s} & named - {None}}
        )
    taken = {roles.id, *roles.label_columns, *roles.hint_columns}
    usual = [field.text] if field and field.text else layout.use
    return replace(
        roles,
        id=roles.id or (layout.id if layout.id not in (*taken, *roles.use) else None),
        use=roles.use or [one for one in usual if one not in {*taken, *roles.ignore}],
        show=roles.show or [one for one in layout.show if one not in taken],
        # With the labels' own column, which tells `add` that the format has a say in reading it.
        withheld=[one for one in layout.set_aside if one not in taken or one == name],
    )


class Imported(NamedTuple):
    labels: list[Any]
    """For each row. Where its votes differ it has none."""
    votes: list[Vote] | None
    classes: list[Any]


def field_named(table: Table, name: str) -> Field | None:
    found = match_column(name, table.layout.fields)
    return table.layout.fields[found] if found else None


def imported(
    file: Path, frame: Any, name: str, field: Field, columns: Columns, classes: Collection[Any]
) -> Imported:
    """A field's labels, read by the task as those of any other column are."""
    own = list(field.classes) if len(field.classes) > 1 else []
    if field.votes is None:
        named = pl.DataFrame(_with_names(frame.get_column(name), field, classes))
        return Imported(columns.imported(file, named, name, classes or own)[0], None, own)
    votes = [vote for vote in votes_for(field, columns.shape) if vote.answer is not None]
    answers = [vote.answer for vote in votes]
    rows = pl.Series([vote.row for vote in votes], dtype=pl.Int64)
    lines = frame[rows].with_columns(column_of(name, answers))
    labels = columns.imported(file, lines, name, classes or field.classes)[0]
    votes = [vote._replace(answer=label) for vote, label in zip(votes, labels, strict=True)]
    return Imported(agreed(votes, len(frame)), votes, own)


def votes_for(field: Field, shape: Shape | None) -> list[Vote]:
    """With a lone class in a list or out of one, as a task of that shape takes it."""
    votes = []
    for vote in field.votes or ():
        answer, is_list = vote.answer, isinstance(vote.answer, list)
        if shape is Shape.CLASSES and vote.is_whole:
            votes.append(vote if is_list or answer is None else vote._replace(answer=[answer]))
        elif shape is Shape.CLASS and answer != []:
            is_lone = is_list and len(answer) == 1 and field.shape is Shape.CLASSES
            votes.append(vote._replace(answer=answer[0]) if is_lone else vote)
        elif shape not in (Shape.CLASS, Shape.CLASSES):
            votes.append(vote)
    return votes


def _with_names(numbers: pl.Series, field: Field, classes: Collection[Any]) -> pl.Series:
    """Hugging Face's numbers, of which -1 is no label, unless the project's classes are those numbers."""
    is_list = numbers.dtype.is_nested()
    items = numbers.explode() if is_list else numbers
    used = set(items.drop_nulls().cast(pl.String).unique()) - {"-1"}
    known = {*map(loose, classes)}
    if not items.dtype.is_integer() or (
        used <= known and known.isdisjoint(map(loose, field.classes))
    ):
        return numbers
    names: dict[str, Any] = {str(at): name for at, name in enumerate(field.classes)} | {"-1": None}
    if not is_list:
        return numbers.cast(pl.String).replace(names)
    named = numbers.cast(pl.List(pl.String)).list.eval(pl.element().replace(names))
    is_whole = named.list.len() == named.list.drop_nulls().list.len()
    return pl.select(pl.when(is_whole).then(named)).to_series().alias(numbers.name)


def record_imports(
    ledger: Ledger,
    rows: Sequence[int],
    labels: list[Any],
    votes: list[Vote] | None,
    table: Table,
    like: Answer,
    replays: Replays | None = None,
) -> Told:
    """Each vote is kept under its giver's name. `rows` are where the table's rows are in the project."""
    if votes is None:
        return record_answers(ledger, rows, labels, table.place, like, replays=replays)
    by_person: dict[str | None, list[Vote]] = {}
    for vote in votes:
        by_person.setdefault(vote.who, []).append(vote)
    told, disputed = Told(), len(ledger.state.consensus.conflicts)
    with ledger.writing() as state:
        for who, own in by_person.items():
            told += record_answers(
                ledger,
                [rows[vote.row] for vote in own],
                [vote.answer for vote in own],
                lambda at, own=own: table.place(own[at].row),  # type: ignore[misc]
                like._replace(who=who),
                replays=replays,
            )
        if (disputed := len(state.consensus.conflicts) - disputed) > 0:
            note(
                f"The file's annotators differ on {counted(disputed, 'row')}. To settle that, fill in "
                "the sheet from `nextlabel ask --conflicts`."
            )
    return told
