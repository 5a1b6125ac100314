"""Check answers against the classes, and record those that say something new."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cache, partial
from math import isclose
from typing import Any, Literal, NamedTuple

from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail, note
from nextlabel.project.classes import add_classes
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import SETTLING, Answer, Seen
from nextlabel.project.state import State
from nextlabel.tasks.classification.classes import SKIP, is_blank, loose


class Replays(NamedTuple):
    """Which recorded answers a file may only be repeating. Those do not undo a later correction."""

    whose: Literal["origin", "teller", "anyone"]
    """Those told from a file of its name; as a sheet, any of its teller's; as an export, anyone's."""
    since: int | None = None
    """The last answer before the file was written, if that is known."""


@dataclass
class Told:
    """What became of some answers."""

    labelled: int = 0
    corrected: int = 0
    skipped: int = 0
    known: int = 0
    blank: int = 0
    superseded: int = 0
    """Told before, and corrected from another file since."""
    confirmed: int = 0
    """Found right at a second look."""
    outvoted: int = 0
    """Kept, though other answers decide the row's label."""
    outdated: int = 0
    """Given to a row that has changed since. They do not count, and the row is asked again."""

    def note_outdated(self) -> "Told":
        if self.outdated:
            note(
                f"Not counting {counted(self.outdated, 'answer')} to content that has changed since. "
                "Such rows are asked again."
            )
        return self

    def __add__(self, other: "Told") -> "Told":
        return Told(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def is_skip(answer: Any) -> bool:
    return isinstance(answer, str) and "(" in answer and loose(answer) == SKIP


def record_answers(
    ledger: Ledger,
    rows: Sequence[int],
    answers: Sequence[Any],
    place: Callable[[int], str],
    like: Answer,
    *,
    replays: Replays | None = None,
    settles: bool = False,
) -> Told:
    """Record all of the answers or none, with the source, who, origin and so on of `like`.

    `place` names the nth answer in a message. To settle a row withdraws the answers that differ.
    """
    with ledger.writing() as state:
        given = [at for at, answer in enumerate(answers) if not is_blank(answer)]
        if not state.settings["closed_classes"]:
            new = state.classes.unknown(answers[at] for at in given if not is_skip(answers[at]))
            add_classes(ledger, new, by_answer=True)
            if new:
                detail(f"Found {counted(len(new), 'new class')} in the answers.")
        said = _parse(state, rows, answers, given, place, like.seen)
        # Whoever names a class knows of it, even if their sheet is older.
        knows = max(map(state.new_classes.version_of, set(said.values())), default=0)
        before = _told_before(ledger, like, replays) if replays else {}
        spelt = {rows[at]: answers[at] for at in given} if before else {}
        is_dated = not replays or replays.since is not None
        told, fresh, stood = Counter(blank=len(answers) - len(given)), [], {}
        for row, key in said.items():
            seen = like.seen or state.seen_for(row)
            seen = seen if seen.classes >= knows else seen._replace(classes=knows)
            name = like.key and f"{like.key}:{row}"
            answer = Answer(row, "skip" if key is None else "label", key, *like[3:-2], name, seen)
            is_current = state.is_current(row, seen.arrival)
            own = state.standing.get(row, {}).get((like.source, like.who), ...)
            is_repeat = is_current and _same(own, key)
            is_replay = row in before and _repeats(state, row, spelt[row], key, seen, before[row])
            # A file of unknown age is a new look only while its row is out.
            is_new_look = not is_replay if is_dated else row in state.leases
            looks_again = is_new_look and _is_wanted_again(state, answer, seen, settles)
            if (is_repeat or is_replay) and not looks_again:
                is_known = is_repeat or _same(state.labels.get(row, ...), key)
                told["outdated" if not is_current else "known" if is_known else "superseded"] += 1
                continue
            fresh += settling(state, answer) if settles and is_current else [answer]
            if is_current and key is not None and row in state.labels:
                stood[row] = state.labels[row], looks_again
            else:
                told[
                    "outdated" if not is_current else "skipped" if key is None else "labelled"
                ] += 1
        ledger.add_answers(fresh)
        told.update(_outcome(state, row, said[row], like.source, *stood[row]) for row in stood)
    return Told(**told)


def _is_wanted_again(state: State, answer: Answer, seen: Seen, settles: bool) -> bool:
    """Whether a row that has an answer would gain from this one, even if it says the same."""
    row = answer.row
    if answer.source != "person" or row not in state.standing:
        return False
    would_be_heard = not seen.guess and seen.classes >= state.new_classes.newest
    return state.is_current(row, seen.arrival) and (
        state.awaits_second_look(row)
        or (settles and row in state.conflicts)
        or (would_be_heard and state.has_a_person(row) and not state.is_heard(row))
    )


def _outcome(state: State, row: int, key: Any, source: str, was: Any, looked_again: bool) -> str:
    """What an answer did to a row that had a label, as a field of `Told`."""
    if row in state.conflicts or state.sources[row] != source:
        return "labelled" if _same(state.labels[row], key) else "outvoted"
    if not _same(was, state.labels[row]):
        return "corrected"
    return "confirmed" if looked_again else "labelled"


def settling(state: State, answer: Answer) -> list[Answer]:
    """An answer that was given in sight of the others, after the withdrawal of those that differ."""
    if answer.kind != "label":
        return [answer]
    withdrawn = [
        Answer(
            answer.row, "retract", None, *voice, SETTLING, key=answer.key and f"{answer.key}/{at}"
        )
        for at, (voice, said) in enumerate(state.standing.get(answer.row, {}).items())
        if voice[0] == "person" and voice[1] != answer.who and said != answer.value
    ]
    return [*withdrawn, answer._replace(origin=SETTLING)]


def _same(known: Any, told: Any) -> bool:
    """A workbook keeps only 15 digits of a number for sure."""
    are_numbers = isinstance(known, float) and isinstance(told, float)
    return isclose(known, told, rel_tol=1e-14) if are_numbers else known == told


def _parse(
    state: State,
    rows: Sequence[int],
    answers: Sequence[Any],
    given: list[int],
    place: Callable[[int], str],
    seen: Seen | None,
) -> dict[int, Any]:
    """A class's name means what it did when it was on show."""
    parse: Callable[[Any], Any] = state.task.parse
    if seen and seen.classes < state.classes.version:
        parse = partial(state.classes.parse_as_of, version=seen.classes)
    parse_text = cache(parse)
    said: dict[int, Any] = {}
    faults = []
    for at in given:
        try:
            reader = parse_text if isinstance(answer := answers[at], str) else parse
            key = None if is_skip(answer) else reader(answer)
            if said.setdefault(rows[at], key) != key:
                raise NextlabelError("this row is given twice, with different answers.")
        except NextlabelError as error:
            faults.append(f"{place(at)}: {error}")
            if len(faults) == 10:
                break
    if faults:
        raise NextlabelError("\n".join([*faults, "No answer was recorded."]))
    return said


def _told_before(ledger: Ledger, like: Answer, replays: Replays) -> dict[int, list[dict[str, Any]]]:
    """Old answers that the file may be repeating. It can always correct its own last word."""
    by_row: dict[int, list[dict[str, Any]]] = {}
    for answer in ledger.answers_of(
        None if replays.whose == "anyone" else like, replays.since or 0
    ):
        by_row.setdefault(answer["row"], []).append(answer)
    for row, answers in by_row.items():
        if replays.whose == "origin" or answers[-1]["origin"] == like.origin:
            by_row[row] = [answer for answer in answers if answer["origin"] == like.origin][-1:]
    return by_row


def _repeats(
    state: State, row: int, spelt: Any, key: Any, seen: Seen, earlier: list[dict[str, Any]]
) -> bool:
    """Whether an earlier answer said the same of the same content, by the names of its time."""

    def says_it(value: Any, classes: int) -> bool:
        if value is None or key is None:
            return value is key
        is_renamed = classes < state.classes.version and seen.classes > classes
        return _same(state.task.current(value), key) or (
            is_renamed and state.classes.as_of(classes).find(spelt) == value
        )

    is_current = state.is_current(row, seen.arrival)
    return any(
        says_it(answer["value"], answer["classes"])
        for answer in earlier
        if state.is_current(row, answer["arrival"]) == is_current
    )


def retract(ledger: Ledger, rows: Sequence[int]) -> None:
    """Withdraw every answer on some rows, whether to today's content or to earlier."""
    with ledger.writing() as state:
        ledger.add_answers(
            Answer(row, "retract", None, *voice)
            for row in dict.fromkeys(rows)
            for voice in dict.fromkeys([*state.standing.get(row, {}), *state.outdated.get(row, ())])
        )
