"""Which lines of a file are a person's, if it may be an export that has come back.

The file is compared with what each export said. It may have been cut, sorted, rounded or respelt,
and have lost every column but the id and the label. Where that leaves a doubt, it is refused.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.labels import has_value, hashable, map_distinct, objects
from nextlabel.errors import NextlabelError, quoted
from nextlabel.learner.sheets.respelling import certainties
from nextlabel.notes import counted
from nextlabel.project import State
from nextlabel.project.export_log import Exported, exports_of
from nextlabel.project.frames import JUDGE, MODEL, NONE, PERSON, SOURCE, sources_in, texts_in
from nextlabel.project.history import answers_on, ever_said
from nextlabel.tasks.project import Project

WHOLE, MOSTLY_UNCHANGED = 0.9, 0.8
"""A file with no marks is an export if it has this share of one's labels, and these are unchanged."""
FEWEST_TO_DECIDE, CLEAR_LEAD = 3, 25
"""One export explains a file better than another if this many lines side with it, and this many
times those that side with the other."""
FEWEST_SLIPPED, MOSTLY_CHANGED, FINE = 20, 0.6, 0.002
SURPRISE, JUDGES_ERRORS = 7, 0.1
"""To agree with every guess is no chance, if this many of them were expected to be wrong."""
ALL_YOURS = "If every label in it is a person's, give --not-an-export."


@dataclass(frozen=True)
class Corrections:
    """For each line."""

    exports: list[Exported | None]
    """The export that it comes from, if that is known."""
    unchanged: np.ndarray
    sources: np.ndarray
    """Whose label the export had there."""


@dataclass(frozen=True)
class ReturnedFile:
    """The lines that have a label, and no sheet's stamp."""

    project: Project
    path: Path
    frame: pl.DataFrame
    rows: np.ndarray
    labels: list[Any]
    is_todays: dict[int, bool]
    """For the changed rows anywhere in the file, whether it has today's cells, where it shows that."""
    place: Callable[[int], str]

    @cached_property
    def state(self) -> State:
        return self.project.ledger.state

    @cached_property
    def exports(self) -> list[Exported]:
        return exports_of(self.project.store, self.rows, self.project.columns.older_export)

    @cached_property
    def told_before(self) -> set[tuple[int, Hashable]]:
        """Each row that a file of this name has answered, with today's value for the answer."""
        return self.said(self.path.name)

    def said(self, origin: str | None) -> set[tuple[int, Hashable]]:
        told, current = ever_said(self.project.ledger, origin), self.state.task.current
        return {(row, hashable(current(value))) for row, value in told if value is not None}

    @cached_property
    def marks(self) -> np.ndarray:
        return sources_in(self.frame)

    @cached_property
    def certainty(self) -> tuple[np.ndarray, float]:
        columns = self.project.columns
        return certainties(texts_in(self.frame, columns.certainty), columns.certainty_is_a_share)

    @cached_property
    def values(self) -> np.ndarray:
        """Each label's value today, or None."""
        return self._read(self.state.task.find)

    def _read(self, find: Callable[[Any], Any]) -> np.ndarray:
        def value_of(label: Any) -> Any:
            with suppress(NextlabelError):
                return find(label)

        return objects(map_distinct(value_of, self.labels))

    def written(self, export: Exported) -> np.ndarray:
        """Each line's value in an export, or None."""
        return np.where(export.sources != NONE, export.values.astype(object), objects([None]))

    def today(self, values: np.ndarray) -> np.ndarray:
        current = self.state.task.current
        return objects(None if value is None else current(value) for value in values)

    @cached_property
    def _compared(self) -> np.ndarray:
        both = np.array([self._compare(export) for export in self.exports], bool)
        return both.reshape(-1, 2, len(self.rows)).swapaxes(0, 1)

    @property
    def same(self) -> np.ndarray:
        """`(exports, lines)`: whether the line has the label that the export wrote."""
        return self._compared[0]

    @property
    def maybe_rounded(self) -> np.ndarray:
        return self._compared[1]

    def _compare(self, export: Exported) -> tuple[np.ndarray, np.ndarray]:
        compare, written = self.project.columns.compare, self.written(export)
        if export.seen.classes >= self.state.classes.version:
            return compare(self.values, written)
        then = self._read(self.state.task.as_of(export.seen.classes).find)
        meant = np.where(has_value(then), self.today(then), self.values)
        same, maybe_rounded = compare(then, written)
        return same | compare(meant, self.today(written))[0], maybe_rounded

    @cached_property
    def fits(self) -> np.ndarray:
        """`(exports, lines)`: whether the line's source and confidence could be the export's."""
        told, unit = self.certainty
        is_guess, found = self.marks == MODEL, []
        for export in self.exports:
            agrees = (is_guess == (export.sources == MODEL)) & (export.sources != NONE)
            is_near = abs(told - export.certainty) <= unit + 1e-6 * (1 + abs(told))
            found.append(((self.marks <= PERSON) | agrees) & (np.isnan(told) | is_near))
        return np.array(found, bool).reshape(-1, len(self.rows))

    @cached_property
    def is_standing(self) -> np.ndarray:
        """Whether people give the row that label already, so that the line can change nothing."""
        truths = objects(map(self.state.consensus.peoples_label, self.rows.tolist()))
        return (truths == self.values) & has_value(truths)


def find_corrections(file: ReturnedFile, number: int | None) -> Corrections | None:
    """None if the file is no export. `number`, from 1, is the one that the user says that it is."""
    if number is not None:
        if not 0 < number <= len(file.exports):
            raise NextlabelError(f"There is no export {number}. {_listing(file)}")
        return _against(file, [number - 1], is_certain=True)
    if file.marks.any() or not np.isnan(file.certainty[0]).all():
        _refuse_slipped_marks(file)
        if not (candidates := _by_marks(file)):
            return _from_unknown_export(file)
    elif not (candidates := _by_coverage(file)):
        _refuse_if_partly_exported(file)
        return None
    candidates = _by_labels(file, _by_cells(file, candidates))
    _refuse_slipped(file, candidates[-1])
    candidates += _joined_with(file, candidates[-1])
    return _against(file, candidates, is_certain=False)


def _joined_with(file: ReturnedFile, best: int) -> list[int]:
    """The exports that explain some line's marks, where the best one does not."""
    is_persons = np.array([export.sources == PERSON for export in file.exports])
    had_the_person = (file.marks == PERSON) & is_persons & ~is_persons[best] & file.same
    return np.flatnonzero((had_the_person | (file.fits & ~file.fits[best])).any(axis=1)).tolist()


def _by_marks(file: ReturnedFile) -> list[int]:
    """The exports whose sources and confidences fit best. None, if the file's fit no export."""
    told, unit = file.certainty
    sources = np.array([export.sources for export in file.exports]).reshape(file.fits.shape)
    never_guessed = (file.marks == MODEL) & ~(sources == MODEL).any(axis=0)
    strange: Any = ~file.fits[:, ~np.isnan(told)].any(axis=0)
    are_strange = unit < FINE and 2 * strange.sum() > len(strange)
    if not file.exports or never_guessed.any() or are_strange:
        return []
    claims = ((file.marks == PERSON) & (sources != PERSON)).sum(axis=1)
    misfits = list(zip((~file.fits).sum(axis=1).tolist(), claims.tolist(), strict=True))
    return [at for at, misfit in enumerate(misfits) if misfit == min(misfits)]


def _from_unknown_export(file: ReturnedFile) -> Corrections:
    """Only its marks say whose each label is, so a correction must have been marked as one."""
    has_certainty = ~np.isnan(file.certainty[0])
    sources = np.where((file.marks == NONE) & has_certainty, MODEL, file.marks)
    said, lines = file.said(None), zip(file.rows.tolist(), map(hashable, file.values), strict=True)
    is_new = np.array([line not in said for line in lines], bool) | ~has_value(file.values)
    if (is_new & (sources > PERSON)).any():
        raise NextlabelError(
            f"The project does not remember the export that {file.path} comes from, so it cannot tell "
            f"corrections from guesses. Keep only the lines that you corrected, and set their {SOURCE} "
            "to 'person'. No answer was recorded."
        )
    return Corrections([None] * len(sources), sources > PERSON, sources)


def _by_coverage(file: ReturnedFile) -> list[int]:
    """Every export, if the file is nearly the whole of one, and is not just rows that were asked."""
    if all(row in file.state.leases for row in file.rows.tolist()):
        return []
    is_whole = (
        np.count_nonzero(export.sources) >= WHOLE * export.labels > 0
        and same.sum() >= MOSTLY_UNCHANGED * len(same)
        for export, same in zip(file.exports, file.same, strict=True)
    )
    return list(range(len(file.exports))) if any(is_whole) else []


def _refuse_if_partly_exported(file: ReturnedFile) -> None:
    """Labels that an export had too may be copied from it, unless their rows were asked for."""
    alike = file.same | file.maybe_rounded
    lines = np.flatnonzero(alike.any(axis=0) & ~file.is_standing).tolist()
    rows, leases = file.rows.tolist(), file.state.leases
    lines = [at for at in lines if (rows[at], hashable(file.values[at])) not in file.told_before]
    if not any(_agrees_too_well(*pair) for pair in zip(file.exports, alike, strict=True)):
        is_a_sheet = all(row in leases for row in rows)
        lines = [
            at
            for at in lines
            if rows[at] not in leases or not (is_a_sheet or _may_be_fresh(file, at))
        ]
    if lines:
        raise NextlabelError(
            f"{file.path} may hold a model's guesses. It has no {SOURCE} to say, and it repeats an "
            f"export on {counted(len(lines), 'line')}, such as {file.place(lines[0]).lower()}. "
            f"{ALL_YOURS} If it is cut from an export, say which, and only its changes are recorded. "
            + _listing(file, alike[:, lines].any(axis=1))
        )


def _may_be_fresh(file: ReturnedFile, line: int) -> bool:
    """A row that changed is asked for again, which makes an export's older label for it no answer."""
    row, exports = int(file.rows[line]), compress(file.exports, file.same[:, line])
    return file.is_todays.get(row) or all(
        file.state.is_current(row, one.seen.arrival) for one in exports
    )


def _agrees_too_well(export: Exported, same: np.ndarray) -> bool:
    errors = np.where(export.sources == JUDGE, JUDGES_ERRORS, np.nan_to_num(1 - export.certainty))
    return bool(same.all() and (errors.clip(0, 1).sum() >= SURPRISE))


def _by_cells(file: ReturnedFile, candidates: list[int]) -> list[int]:
    """Those that were written when the changed rows read as they do in the file."""

    def misfits(at: int) -> int:
        arrival, shown = file.exports[at].seen.arrival, file.is_todays.items()
        return sum(file.state.is_current(row, arrival) != is_todays for row, is_todays in shown)

    fewest = min(map(misfits, candidates))
    return [at for at in candidates if misfits(at) == fewest]


def _by_labels(file: ReturnedFile, candidates: list[int]) -> list[int]:
    """Without the exports that another explains far better, unless they alone have its name.

    A small part of an export shows nothing: it may be just the lines that were corrected.
    """
    same, exports = file.same, file.exports
    is_named = [Path(export.name).stem == file.path.stem for export in exports]
    # Blanks among the sources are a sign of an export that had no label there.
    blanks = (file.marks == NONE) & file.marks.any()
    unmarked = [int((blanks & (export.sources != NONE)).sum()) for export in exports]
    fewest = min(unmarked[at] for at in candidates)
    candidates = [
        at
        for at in candidates
        if unmarked[at] == fewest or same[at][blanks].mean() > 1 - 1 / CLEAR_LEAD
    ]
    best = max(candidates, key=lambda at: (same[at].sum(), at))

    is_large = 2 * np.count_nonzero(exports[best].sources) >= exports[best].labels

    def is_beaten(at: int) -> bool:
        ahead, behind = (same[best] & ~same[at]).sum(), (same[at] & ~same[best]).sum()
        is_spared = is_named[at] > is_named[best] or unmarked[at] < unmarked[best]
        return bool(
            is_large and not is_spared and ahead >= max(FEWEST_TO_DECIDE, CLEAR_LEAD * behind)
        )

    return [at for at in candidates if at != best and not is_beaten(at)] + [best]


def _refuse_slipped(file: ReturnedFile, at: int) -> None:
    """A column that was sorted or shifted on its own has many edits, and no new label among them."""
    export = file.exports[at]
    edited = np.flatnonzero(~file.same[at] & (export.sources != NONE))
    if len(edited) < FEWEST_SLIPPED:
        return
    written = file.today(file.written(export))
    counts = Counter(map(hashable, file.values))
    chance = 1 - sum((count / len(written)) ** 2 for count in counts.values())
    are_many = len(edited) > 0.7 * chance * len(written)
    is_shuffled = are_many and counts == Counter(map(hashable, written))
    is_shifted = any(
        (file.values[edited] == np.roll(written, step)[edited]).mean() > 0.95
        and (written[edited] != np.roll(written, step)[edited]).any()
        for step in (-2, -1, 1, 2)
    )
    way_out = f"If all {len(edited):,} changes are meant, give --export {at + 1}."
    if is_shuffled or is_shifted:
        raise _slipped(file, way_out)
    if len(edited) > MOSTLY_CHANGED * export.labels:
        raise NextlabelError(
            f"Most labels in {file.path} differ from its export's. Was the whole column converted? "
            f"{way_out} No answer was recorded."
        )


def _refuse_slipped_marks(file: ReturnedFile) -> None:
    """As many people's labels are marked as guesses as guesses are marked as people's."""
    for at, export in enumerate(file.exports):
        gained = ((file.marks == PERSON) & (export.sources > PERSON)).sum()
        lost = ((file.marks > PERSON) & (export.sources == PERSON)).sum()
        if min(gained, lost) >= max(FEWEST_TO_DECIDE, 0.7 * max(gained, lost)):
            raise _slipped(file, f"If it is as you meant it, give --export {at + 1}.")


def _slipped(file: ReturnedFile, way_out: str) -> NextlabelError:
    return NextlabelError(
        f"{file.path} has an export's cells, but on other rows. Were some columns sorted or shifted "
        f"without the rest? {way_out} No answer was recorded."
    )


def _against(file: ReturnedFile, candidates: list[int], *, is_certain: bool) -> Corrections:
    chosen = np.isin(np.arange(len(file.exports)), candidates)[:, None]
    eligible = np.broadcast_to(chosen, file.fits.shape)
    if not is_certain:  # a line may have been pasted in from another export
        eligible = np.where((chosen & file.fits).any(axis=0), chosen & file.fits, file.fits)
        eligible = np.where(eligible.any(axis=0), eligible, chosen)
    sources = np.array([export.sources for export in file.exports])
    # To mark a label as a person's is to confirm it.
    same = file.same & ((file.marks != PERSON) | (sources == PERSON))
    unchanged = (same & eligible).any(axis=0)
    is_open = ~file.is_standing & (file.marks != PERSON)
    is_unsure = unchanged & (~same & eligible).any(axis=0) & ~file.is_standing
    for line in np.flatnonzero(~unchanged & (eligible.sum(axis=0) > 1) & ~file.is_standing):
        is_unsure[line] = _depends_on_the_date(file, line, np.flatnonzero(eligible[:, line]))
    if len(lines := np.flatnonzero(is_unsure)):
        raise NextlabelError(
            f"{file.path} could come from more than one export. That decides whether "
            f"{counted(len(lines), 'line')}, such as {file.place(lines[0]).lower()}, had a new "
            f"correction. Say which it is. {_listing(file, eligible[:, lines].any(axis=1))}"
        )
    if len(lines := np.flatnonzero((file.maybe_rounded & eligible).any(axis=0) & is_open)):
        raise NextlabelError(
            f"{file.place(lines[0])}: {quoted(file.labels[lines[0]])} could be a correction, or the "
            f"exported number rounded. Set {SOURCE} to 'person' on each line that you corrected, and "
            "delete the others. No answer was recorded."
        )
    oldest = np.where(unchanged, same & eligible, eligible).argmax(axis=0)
    had_a_guess = ((sources >= JUDGE) & eligible).any(axis=0) & ~unchanged
    own = np.where(had_a_guess, MODEL, sources[oldest, np.arange(len(oldest))])
    return Corrections([file.exports[at] for at in oldest.tolist()], unchanged, own)


def _depends_on_the_date(file: ReturnedFile, line: Any, exports: np.ndarray) -> bool:
    """Whether, between those exports, an edited line's row changed or was given that very label."""
    row, some = int(file.rows[line]), [file.exports[at] for at in exports]
    if len({file.state.is_current(row, export.seen.arrival) for export in some}) > 1:
        return True
    first, last = (end(export.last_answer for export in some) for end in (min, max))
    return first < last and any(
        first < one["id"] <= last
        and one["kind"] == "label"
        and file.state.task.current(one["value"]) == file.values[line]
        for one in answers_on(file.project.ledger, row)
    )


def _listing(file: ReturnedFile, is_listed: Any = None) -> str:
    """The exports to choose from: all, or those in a mask."""
    lines = [
        f"\n  --export {at + 1}   {time.strftime('%Y-%m-%d %H:%M', time.localtime(export.at))}"
        + f"   {quoted(export.name)}" * bool(export.name)
        + f"   {counted(int((~file.same[at]).sum()), 'change')}"
        for at, export in enumerate(file.exports)
        if is_listed is None or is_listed[at]
    ]
    return "No answer was recorded." + "".join(lines[-10:])
