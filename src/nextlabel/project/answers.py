"""Check answers, record those that say something new, and take them back."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, NamedTuple

from nextlabel.data.labels import is_blank, is_skip
from nextlabel.errors import NextlabelError, listed
from nextlabel.notes import counted, detail, note
from nextlabel.project.class_changes import add_classes
from nextlabel.project.history import answers_on, answers_since, row_answered_as
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import PAGE, SETTLING, Answer, Seen
from nextlabel.project.state import State


class Overtaken(NextlabelError):
    """Someone else answered a row while it was on a person's screen, and not as they did."""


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
        task, consensus = state.task, state.consensus
        if like.source == "person":
            like = like._replace(who=state.people.identify(like.who))
        given = [at for at, answer in enumerate(answers) if not is_blank(answer)]
        if not state.settings.closed_classes:
            names = (task.names_in(answers[at]) for at in given if not is_skip(answers[at]))
            new = state.classes.unknown(chain.from_iterable(names))
            add_classes(ledger, new, by_answer=True)
            if new:
                detail(f"Found {counted(len(new), 'new class')} in the answers: {listed(new)}.")
        said = _parse(ledger, rows, answers, given, place, like.seen)
        before = _told_before(ledger, like, replays) if replays else {}
        spelt = {rows[at]: answers[at] for at in given} if before else {}
        overtaken = _settled_since(ledger, like, replays) if settles and replays else set()
        is_dated = not replays or replays.since is not None
        told, fresh, stood = Counter(blank=len(answers) - len(given)), [], {}
        for answer, seen in _as_answers(state, said, like):
            row, value = answer.row, answer.value
            is_current = state.is_current(row, seen.arrival)
            own = consensus.votes.get(row, {}).get((like.source, like.who), ...)
            is_repeat = is_current and task.same(own, value)
            is_replay = row in before and _repeats(state, row, spelt[row], value, seen, before[row])
            # A file of unknown age is a new look only while its row is out.
            is_new_look = not is_replay if is_dated else row in state.leases
            looks_again = is_new_look and _is_wanted_again(state, answer, seen, settles)
            is_stale = row in overtaken and not task.same(state.labels.get(row, ...), value)
            if is_stale or ((is_repeat or is_replay) and not looks_again):
                is_known = is_repeat or task.same(state.labels.get(row, ...), value)
                told["outdated" if not is_current else "known" if is_known else "superseded"] += 1
                continue
            answer = answer._replace(key=f"{like.key}:{row}") if like.key else answer
            fresh += _settling(state, answer) if settles and is_current else [answer]
            if not is_current:
                told["outdated"] += 1
            elif value is not None and row in state.labels:
                stood[row] = state.labels[row], looks_again
            else:
                told["skipped" if value is None else "labelled"] += 1
        ledger.add_answers(fresh)
        told.update(_outcome(state, row, said[row], like.source, *stood[row]) for row in stood)
    return Told(**told)


def _settled_since(ledger: Ledger, like: Answer, replays: Replays) -> set[int]:
    """Rows that others have agreed on or settled since a sheet of conflicts was written."""
    last = {one["row"]: one["who"] for one in answers_since(ledger, replays.since or 0, None)}
    conflicts = ledger.state.consensus.conflicts
    return {row for row, who in last.items() if who != like.who and row not in conflicts}


def standing(state: State, row: int) -> str:
    """A mark that changes whenever people's labels on a row do, and returns when that is undone."""
    labels = sorted(json.dumps(one, sort_keys=True) for one in state.consensus.peoples_votes(row))
    return hashlib.sha256(repr((row, labels)).encode()).hexdigest()[:16] if labels else ""


def record_value(ledger: Ledger, given: Answer, *, settles: bool, stood: str | None = None) -> bool:
    """One answer from the page, even if it is no news. Gives whether its row has changed since.

    `stood` is the row's `standing` when it was put on the screen.
    """
    with ledger.writing() as state:
        if _is_resend(ledger, given.key, given.row):
            return bool(given.seen and not state.is_current(given.row, given.seen.arrival))
        value = None if given.value is None else state.task.check(given.value)
        ((answer, seen),) = _as_answers(state, {given.row: value}, given._replace(origin=PAGE))
        if any(ours < theirs for ours, theirs in zip(state.on_show[:3], seen, strict=False)):
            raise NextlabelError(
                "It names a version of the row, classes or guidelines that does not exist yet."
            )
        is_current = state.is_current(given.row, seen.arrival)
        if is_current and value is not None:
            ledger.placer([given.row])(given.row, state.task.name_of(value))
        is_stale = is_current and stood not in (None, standing(state, given.row))
        if not (is_stale and _contradicts(state, answer)):
            ledger.add_answers(_settling(state, answer) if settles and is_current else [answer])
            return not is_current
    raise Overtaken("The row has been answered since it was shown. This answer was not saved.")


def _contradicts(state: State, answer: Answer) -> bool:
    """A skip goes only against the person's own label, which it would take away."""
    return any(
        who == answer.who if answer.value is None else not state.task.same(said, answer.value)
        for who, said in state.consensus.peoples_votes(answer.row)
    )


def _as_answers(
    state: State, values: dict[int, Any], like: Answer
) -> Iterator[tuple[Answer, Seen]]:
    """Each with what was on show. Whoever names a class knows of it, even if their sheet is older."""
    knows = state.consensus.list_needed(values.values())
    for row, value in values.items():
        seen = like.seen or state.seen_for(row)
        seen = seen if seen.classes >= knows else seen._replace(classes=knows)
        yield Answer(row, "skip" if value is None else "label", value, *like[3:-1], seen), seen


def _is_resend(ledger: Ledger, key: str | None, row: int) -> bool:
    if (known := key and row_answered_as(ledger, key)) not in (None, row):
        raise NextlabelError("That key was used for another row. Each answer needs its own.")
    return known is not None


def _is_wanted_again(state: State, answer: Answer, seen: Seen, settles: bool) -> bool:
    """Whether a row that has an answer would gain from this one, even if it says the same."""
    row = answer.row
    if answer.source != "person" or row not in state.consensus.votes:
        return False
    would_be_heard = not seen.guess and seen.classes >= state.new_classes.newest
    return state.is_current(row, seen.arrival) and (
        state.leases.awaits_second_look(row)
        or (settles and len(_settling(state, answer)) > 1)
        or (
            (would_be_heard or row in state.leases)
            and state.consensus.has_a_person(row)
            and not state.audit.is_answered(row)
        )
    )


def _outcome(state: State, row: int, value: Any, source: str, was: Any, looked_again: bool) -> str:
    """What an answer did to a row that had a label, as a field of `Told`."""
    if row in state.consensus.conflicts or state.consensus.sources[row] != source:
        return "labelled" if state.task.same(state.labels[row], value) else "outvoted"
    if not state.task.same(was, state.labels[row]):
        return "corrected"
    return "confirmed" if looked_again else "labelled"


def _settling(state: State, answer: Answer) -> list[Answer]:
    """An answer that was given in sight of the others, after the withdrawal of those that differ."""
    if answer.kind != "label":
        return [answer]
    row, key = answer.row, answer.key
    withdrawn = [
        Answer(row, "retract", None, source, who, SETTLING, key=key and f"{key}/{at}")
        for at, ((source, who), said) in enumerate(state.consensus.votes.get(row, {}).items())
        if source == "person" and who != answer.who and said != answer.value
    ]
    return [*withdrawn, answer._replace(origin=SETTLING)]


def _parse(
    ledger: Ledger,
    rows: Sequence[int],
    answers: Sequence[Any],
    given: list[int],
    place: Callable[[int], str],
    seen: Seen | None,
) -> dict[int, Any]:
    """A class's name means what it did when it was on show."""
    state, placed = ledger.state, ledger.placer([rows[at] for at in given])
    parse: Callable[[Any], Any] = state.task.parse
    if seen and seen.classes < state.classes.version:
        parse = partial(state.task.parse_as_of, version=seen.classes)
    parse_text = cache(parse)
    said: dict[int, Any] = {}
    faults = []
    for at in given:
        try:
            row, value = rows[at], None
            if not is_skip(answer := answers[at]):
                if state.is_current(row, (seen or state.seen_for(row)).arrival):
                    answer = placed(row, answer)
                value = parse_text(answer) if isinstance(answer, str) else parse(answer)
            if said.setdefault(row, value) != value:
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
    for answer in answers_since(
        ledger, replays.since or 0, None if replays.whose == "anyone" else like
    ):
        by_row.setdefault(answer["row"], []).append(answer)
    for row, answers in by_row.items():
        if replays.whose == "origin" or answers[-1]["origin"] == like.origin:
            by_row[row] = [answer for answer in answers if answer["origin"] == like.origin][-1:]
    return by_row


def _repeats(
    state: State, row: int, spelt: Any, value: Any, seen: Seen, earlier: list[dict[str, Any]]
) -> bool:
    """Whether an earlier answer said the same of the same content, by the names of its time."""

    def says_it(said: Any, classes: int) -> bool:
        if said is None or value is None:
            return said is value
        is_renamed = classes < state.classes.version and seen.classes > classes
        return state.task.same(state.task.current(said), value) or (
            is_renamed and state.task.as_of(classes).find(spelt) == said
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
        votes, outdated = state.consensus.votes, state.consensus.outdated
        ledger.add_answers(
            Answer(row, "retract", None, *annotator)
            for row in dict.fromkeys(rows)
            for annotator in dict.fromkeys([*votes.get(row, ()), *outdated.get(row, ())])
        )


def given_by(ledger: Ledger, row: int, key: str) -> set[str | None]:
    """Who gave the answer of some key, if anyone has."""
    return {one["who"] for one in answers_on(ledger, row) if one["key"] == key}


def undo(ledger: Ledger, key: str, row: int, undone: str) -> bool:
    """Put back what stood before the answer `undone`. Gives whether the row is open to ask again."""
    with ledger.writing() as state:
        if _is_resend(ledger, key, row):
            return False
        records = [one for one in answers_on(ledger, row) if one["source"] == "person"]
        restored, was_asked = [], False
        for at, record in enumerate(records):
            name, slash, part = (record["key"] or "").partition("/")
            if name != undone:
                continue
            who, origin = record["who"], record["origin"]
            last = next(one for one in reversed(records) if one["who"] == who)
            if (last["kind"], last["value"]) != (record["kind"], record["value"]):
                raise NextlabelError("It has been changed since, so it was not undone.")
            before = [one for one in records[:at] if one["who"] == who][-1:]
            withdrawal = Answer(row, "retract", None, "person", who, origin, key=key + slash + part)
            if not before or not state.is_current(row, before[0]["arrival"]):
                restored.append(withdrawal)
                withdrawal = withdrawal._replace(key=None)
            restored += (
                withdrawal._replace(
                    kind=one["kind"],
                    value=one["value"],
                    note=one["note"],
                    seen=Seen(*(one[name] for name in Seen._fields)),
                )
                for one in before
            )
            is_from_an_ask = record["ask"] is not None and origin == PAGE
            was_asked = is_from_an_ask and state.leases.holders[row] == who
        ledger.add_answers(restored)
        return was_asked
