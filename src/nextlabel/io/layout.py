"""What a format itself says of its columns: which hold answers, whose they are, and so on."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import polars as pl

from nextlabel.io.cells import cells_of, column_of, plain_name

ID, LABEL, SOURCE, CONFIDENCE = "nl_id", "nl_label", "nl_source", "nl_confidence"
LABELLED_BY, TICKET = "nl_labelled_by", "nl_ticket"
"""The last is a sheet's stamp. Under its usual name it would make the guesses beside it answers."""
WITHHELD = "nl_withheld"
"""In a task that nextlabel wrote: its columns of older labels, hints and a tool's records."""
DECIDED = ("person", "import")
"""The sources whose labels go to another tool as people's. All others go as guesses."""


class Shape(Enum):
    """Of an answer, as other tools know them."""

    CLASS, CLASSES, SPANS, NUMBER = "one class", "several classes", "spans", "a number"

    def suits(self, other: "Shape | None") -> bool:
        return self is other or {self, other} == {Shape.CLASS, Shape.CLASSES}


class Vote(NamedTuple):
    row: int
    answer: Any
    """None is a skip, and [] says that nothing applies."""
    who: str | None = None
    is_carried: bool = False
    """Whether nextlabel wrote it there, and nobody has touched it since."""
    is_whole: bool = True
    """False if other classes may apply too, since nobody was asked about them."""


@dataclass(frozen=True)
class Field:
    """A column of answers."""

    shape: Shape
    votes: Sequence[Vote] | None = None
    """None if the column's cells say it all."""
    classes: Sequence[Any] = ()
    text: str | None = None
    """The column in which spans are marked."""
    hints: Mapping[str, str | None] = field(default_factory=dict)
    """Columns of a model's guesses at it, each with the column of its confidence."""
    is_yes_no: bool = False
    """Whether the two classes only stand for yes and no, which a project may call otherwise."""


@dataclass(frozen=True)
class Layout:
    fields: Mapping[str, Field] = field(default_factory=dict)
    id: str | None = None
    use: Sequence[str] = ()
    show: Sequence[str] = ()
    withheld: Sequence[str] = ()
    """Besides the fields and their hints: columns that are neither learnt from nor shown."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """What the file calls a column that has another name here."""
    is_certain: bool = True
    """False if the file only looks like the format, so that `--label` reads it as any other."""

    @property
    def set_aside(self) -> list[str]:
        hints = (
            name for one in self.fields.values() for pair in one.hints.items() for name in pair
        )
        return list(dict.fromkeys([*self.fields, *filter(None, hints), *self.withheld]))


def records_of(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Without their nulls."""
    return [
        {name: cell for name, cell in zip(frame.columns, row, strict=True) if cell is not None}
        for row in zip(*map(cells_of, frame.iter_columns()), strict=True)
    ]


def columns_of(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def frame_of(columns: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    return pl.DataFrame({plain_name(name): column_of("", cells) for name, cells in columns.items()})


def free_name(name: str, taken: Iterable[str]) -> str:
    """
    >>> free_name("label", ["text"]), free_name("label", ["label", "label_2"])
    ('label', 'label_3')
    """
    taken = set(taken)
    names = (name, *(f"{name}_{at}" for at in range(2, len(taken) + 2)))
    return next(one for one in names if one not in taken)


def essence(answer: Any) -> Hashable:
    """Equal for answers that say the same, in whatever order and type.

    >>> essence("a") == essence(["a"]), essence(4.0) == essence("4"), essence([]) == essence(None)
    (True, True, False)
    """

    def item(one: Any) -> Hashable:
        if isinstance(one, Mapping):
            return one.get("start"), one.get("end"), str(one.get("label"))
        return str(one).removesuffix(".0")

    if answer is None:
        return None
    return frozenset(map(item, answer if isinstance(answer, list) else [answer]))


def agreed(votes: Iterable[Vote], rows: int) -> list[Any]:
    """For each row, the answer that all its votes give, or None."""
    said: list[dict[Hashable, Any]] = [{} for _ in range(rows)]
    for vote in votes:
        if vote.answer is not None:
            said[vote.row][essence(vote.answer)] = vote.answer
    return [next(iter(answers.values())) if len(answers) == 1 else None for answers in said]


def latest(votes: Iterable[Vote]) -> list[Vote]:
    """A person's last word on each row."""
    return list({(vote.row, vote.who, vote.is_carried): vote for vote in votes}.values())


def names_in(answers: Iterable[Any]) -> list[Any]:
    """The classes, in the order in which they first come."""
    items = (
        item for one in answers for item in (one if isinstance(one, list) else [one]) if item != ""
    )
    names = (item["label"] if isinstance(item, Mapping) else item for item in items)
    return [name for name in dict.fromkeys(names) if name is not None]


def choices_field(votes: Sequence[Vote], classes: Sequence[Any] = (), **rest: Any) -> Field:
    """From votes that are lists of names. If none has several, each is its one name."""
    classes = names_in([*classes, *(vote.answer for vote in votes)])
    if any(len(vote.answer or ()) > 1 for vote in votes):
        return Field(Shape.CLASSES, votes, classes, **rest)
    single = [vote._replace(answer=vote.answer[0]) if vote.answer else vote for vote in votes]
    return Field(Shape.CLASS, single, classes, **rest)


def exported_id(frame: pl.DataFrame) -> str | None:
    """In a file that nextlabel wrote, the column that keeps the rows' ids, if they need one."""
    ids = list(map(str, cells_of(frame[ID])))
    if len(set(ids)) < len(ids) or frame[ID].null_count():
        return None
    own = (column for column in frame if not column.name.startswith("nl_"))
    alike = (column.name for column in own if list(map(str, cells_of(column))) == ids)
    return next(alike, None if ids == list(map(str, range(len(ids)))) else ID)
