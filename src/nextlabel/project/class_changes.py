"""Changes to the classes. Answers refer to a class's key, so none is rewritten."""

from collections.abc import Sequence
from typing import Any

from nextlabel.data.labels import class_name, declared
from nextlabel.errors import NextlabelError, quoted
from nextlabel.notes import counted
from nextlabel.project.classes import Classes
from nextlabel.project.ledger import Ledger
from nextlabel.project.state import State
from nextlabel.project.task import Capability


def add_classes(ledger: Ledger, names: Sequence[Any], *, by_answer: bool = False) -> None:
    with ledger.writing() as state:
        old = list(state.classes.names.values())
        new = declared([*old, *names])[len(old) :] if names else []
        changes = [("add", key, name) for key, name in enumerate(new, state.classes.next_key)]
        ledger.change_classes(changes, by_answer=by_answer)


def add_distinct_classes(ledger: Ledger, names: Sequence[Any]) -> None:
    with ledger.writing() as state:
        state.task.require(Capability.CLASS_CHANGES)
        for name in names:
            _refuse_lookalike(state.classes, name)
        check_distinct(names)
        add_classes(ledger, names)


def check_distinct(names: Sequence[Any]) -> None:
    """Names that a person has typed, of which two may be one class by a slip."""
    new = Classes()
    for key, name in enumerate(names):
        if (other := new.find(name)) is not None:
            raise NextlabelError(
                f"{quoted(new.names[other])} and {quoted(name)} look like one class. Keep one, or "
                "give them names that differ more."
            )
        new.apply("add", key, class_name(name))


def _refuse_lookalike(classes: Classes, name: Any, *, but: int | None = None) -> None:
    if (key := classes.find(name, former=False)) not in (None, but):
        raise NextlabelError(
            f"There is a class {quoted(classes.names[key])} already. To join two, merge them."
        )


def rename_class(ledger: Ledger, old: Any, new: Any) -> None:
    with ledger.writing() as state:
        key = _named(ledger, old)
        _refuse_lookalike(state.classes, new, but=key)
        ledger.change_classes([("rename", key, class_name(new))])


def describe_class(ledger: Ledger, name: Any, description: str) -> None:
    with ledger.writing() as state:
        if state.classes.descriptions.get(key := _named(ledger, name), "") != description.strip():
            ledger.change_classes([("describe", key, description.strip())])


def with_its_opposite(name: Any) -> list[Any]:
    """The two classes of a screening project for which only the sought one is named."""
    opposites: dict[str, Any] = {"1": 0, "yes": "no"}
    return [name, not name if isinstance(name, bool) else opposites.get(str(name), f"not {name}")]


def seek(ledger: Ledger, name: Any) -> None:
    """Make a screening project. It has no reserve, which would hide what it looks for."""
    with ledger.writing() as state:
        state.task.require(Capability.SCREENING)
        if not state.settings.closed_classes and state.classes.find(name) is None:
            add_classes(ledger, [name])
        ledger.set(find=state.classes.parse(name), audit=0.0)


def merge_classes(ledger: Ledger, names: Sequence[Any], into: Any) -> None:
    """Give the labels of `names` to the class `into`, which is added if it is new."""
    with ledger.writing() as state:
        keys = dict.fromkeys(_named(ledger, name) for name in names)
        if state.classes.find(into, former=False) is None:
            if len(keys) < 2:
                _named(ledger, into)  # one class into an unknown one is surely a misspelling
            add_classes(ledger, [into])
        target = _named(ledger, into)
        ledger.change_classes(("merge", key, target) for key in keys if key != target)


def remove_classes(ledger: Ledger, names: Sequence[Any], *, unlabel: bool) -> None:
    with ledger.writing() as state:
        for name in names:
            key = _named(ledger, name)
            if key == state.sought_key:
                raise NextlabelError(f"{quoted(name)} is the class that this project looks for.")
            if (answers := _answers_naming(state, key)) and not unlabel:
                labels = state.consensus.class_counts()[key]
                outvoted = f"{counted(answers, 'answer')} that others outvoted"
                raise NextlabelError(
                    f"{quoted(name)} has {counted(labels, 'label') if labels else outvoted}. Merge it "
                    f"into another class, {state.task.without_class} with --unlabel (unlabel=True)."
                )
            ledger.change_classes([("remove", key, answers)])


def _answers_naming(state: State, key: int) -> int:
    """Of those that stand, whether or not they decide their row's label."""
    values = (value for votes in state.consensus.votes.values() for value in votes.values())
    return sum(value is not None and key in state.task.classes_in(value) for value in values)


def restore_class(ledger: Ledger, key: int) -> None:
    """Undo the removal of a class that had no answers."""
    with ledger.writing() as state:
        if not state.classes.can_restore(key):
            raise NextlabelError("That class cannot be put back. Add it as a new one.")
        _refuse_lookalike(state.classes, name := state.classes.name_of(key))
        ledger.change_classes([("add", key, name)])


def _named(ledger: Ledger, name: Any) -> int:
    """By today's name only: an old one could stand for the class that it was merged into."""
    ledger.state.task.require(Capability.CLASS_CHANGES)
    return ledger.state.classes.parse(name, former=False)
