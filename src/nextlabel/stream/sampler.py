"""Spend a label budget on rows as they arrive, and estimate from the answers without bias."""

import json
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from nextlabel.data.ids import as_list, id_text
from nextlabel.data.labels import objects
from nextlabel.errors import NextlabelError, quoted, whole_number
from nextlabel.io.atomic import atomically
from nextlabel.notes import counted, note
from nextlabel.stream.clock import many_seconds, refuse_future, seconds
from nextlabel.stream.figures import WINDOW, Asked, StreamEstimate, estimate
from nextlabel.stream.names import ClassNames
from nextlabel.stream.pace import Pace, Target, default_explore
from nextlabel.stream.scoring import Scorer, checked_scores, from_mapping
from nextlabel.stream.tally import Tally
from nextlabel.stream.validation import check_values

FORMAT = 1
BLOCK = 2**13


class Decision(NamedTuple):
    """What a sampler decided about one row. It is true if the row should be labelled."""

    ask: bool
    probability: float
    """The chance that the row had of being asked about; 0 once the cap is hit."""
    score: float
    id: Any
    """What to pass to `tell`: the id that was given, or else the row's number from 0."""

    def __bool__(self) -> bool:
        return self.ask


class Decisions(NamedTuple):
    """A `Decision` for each row of a block, as arrays."""

    ask: np.ndarray
    probability: np.ndarray
    score: np.ndarray
    id: np.ndarray


class StreamSampler:
    """Decides, as each row of live traffic comes, whether to have it labelled. Threads can share it.

    Parameters
    ----------
    rate
        The share of rows to ask about.
    threshold
        In place of a rate: ask about every row whose score is at least this.
    budget, period
        The most rows to ask about in each period, or without a period, in all. A period is "minute",
        "hour", "day", "week" or seconds. With no rate or threshold, the budget is spread over it.
    strategy
        The score, such as "margin" or "entropy".
    classes
        The names of the columns of the probabilities.
    explore
        The share of the asks that is random, so that every row has a chance. The default is 0.6,
        or 0.2 with a threshold.
    focus
        Limits a row's chance to this many times the rate, which spreads the asks over more rows.
    window
        How many of the latest answers the recent figures come from.
    seed
        The seed of the random choices.

    Examples
    --------
    >>> sampler = StreamSampler(rate=0.05, classes=["ham", "spam"])
    >>> for number, spam in enumerate(np.random.default_rng(0).random(4000)):
    ...     if sampler.offer([1 - spam, spam], id=number).ask:
    ...         sampler.tell(number, "spam" if spam > 0.6 else "ham")
    >>> found = sampler.estimate().accuracy
    >>> abs(sampler.asked - 200) <= 4, found.low < 0.9 < found.high
    (True, True)
    """

    def __init__(
        self,
        rate: float | None = None,
        *,
        threshold: float | None = None,
        budget: int | None = None,
        period: Any = None,
        strategy: Any = "margin",
        classes: Iterable[Any] | None = None,
        explore: float | None = None,
        focus: float | None = None,
        window: int = WINDOW,
        seed: int = 0,
    ) -> None:
        explore = default_explore(threshold) if explore is None else explore
        self.pace = Pace(Target(rate, threshold, budget, period, explore, focus, seed).checked())
        self.scorer, self.names = Scorer(strategy), ClassNames(classes)
        self.tally = Tally(whole_number("window", window, 1))
        self.lock, self._has_noted_old_rows = threading.RLock(), False

    def __repr__(self) -> str:
        return f"<StreamSampler: asked about {self.asked:,} of {counted(self.seen, 'row')}>"

    def offer(
        self,
        proba: Any = None,
        *,
        id: Any = None,
        at: Any = None,
        score: float | None = None,
        guess: Any = None,
    ) -> Decision:
        """Decide on one row, from the model's probabilities or from a `score` of your own.

        `proba` is a list, or a mapping from classes. `guess` is the model's label, if that is not the
        likeliest class. `at` is the row's time, by default now.
        """
        columns, column, width = None, 0, 0
        if proba is not None:
            if not isinstance(proba, list | np.ndarray) and isinstance(proba, Mapping):
                columns, proba = from_mapping(proba)
            own, column, width = self.scorer.one(proba, columns or self.names.columns)
        if score is not None:
            is_plain = type(score) is float and isfinite(score)
            own = score if is_plain else checked_scores([score]).item()
        elif proba is None:
            raise NextlabelError("A row needs its probabilities or a score.")
        with self.lock:
            pace, names = self.pace, self.names
            now = self._advanced(time.time() if at is None else seconds(at)) if pace.traffic else 0
            if columns:
                keys = names.keys_of(columns)
            elif width:
                keys = names.keys_by_place(width)
            key = names.key_of(guess) if guess is not None else keys[column] if width else None
            if pace.traffic:
                pace.now = now
            id = pace.seen if id is None else id
            chance = pace.offer(own, now)
            if ask := bool(pace.chosen):
                self.tally.add(id_text(id), Asked(*pace.chosen.pop(), key))
        return Decision(ask, chance, own, id)

    def _advanced(self, at: float) -> float:
        """A row that is dated before the latest counts as arriving with it."""
        before, period = self.pace.now, self.pace.target.period
        if before is None or period is None:
            return at
        refuse_future(before, at, period)
        if at < before - period and not self._has_noted_old_rows:
            self._has_noted_old_rows = True
            note("Rows come with dates over a period before the latest, and share its budget.")
        return max(at, before)

    def offer_many(
        self,
        proba: Any = None,
        *,
        ids: Any = None,
        at: Any = None,
        scores: Any = None,
        guesses: Any = None,
    ) -> Decisions:
        """Decide on a block of rows, just as `offer` would in turn. `at` is one time, or one each."""
        width = 0
        if proba is not None:
            own, columns, width = self.scorer.many(proba, self.names.columns)
        if scores is not None:
            own = checked_scores(scores, len(own) if width else None)
        elif proba is None:
            raise NextlabelError("Rows need their probabilities or scores.")
        size = len(own)
        ids = None if ids is None else _one_each("id", ids, size)
        with self.lock:
            pace, start = self.pace, self.pace.seen
            times = self._times(at, size)
            keys = np.array(self.names.keys_by_place(width))[columns] if width else None
            if guesses is not None:
                keys = self.names.key_of_each(_one_each("guess", guesses, size).tolist())
            if pace.traffic and size:
                pace.now = float(times[-1])
            ids = np.arange(start, start + size) if ids is None else ids
            ask, chances = np.zeros(size, bool), np.empty(size)
            for first in range(0, size, BLOCK):
                part = slice(first, first + BLOCK)
                chances[part] = pace.offer_many(own[part], times[part])
                rows = [mark.rows - 1 - start for mark, _ in pace.chosen]
                ask[rows] = True
                guessed = [None] * len(rows) if keys is None else keys[rows].tolist()
                names = map(str if ids.dtype.kind in "iu" else id_text, ids[rows].tolist())
                for name, (mark, chance), key in zip(names, pace.chosen, guessed, strict=True):
                    self.tally.add(name, Asked(mark, chance, key))
                pace.chosen.clear()
        return Decisions(ask, chances, own, ids)

    def _times(self, at: Any, size: int) -> np.ndarray:
        if (period := self.pace.target.period) is None or not size:
            return np.zeros(size)
        times = many_seconds(time.time() if at is None else at)
        times = _one_each("time", times, size) if times.ndim else np.full(size, times)
        times = np.maximum.accumulate(np.maximum(times, self._advanced(times[0])))
        for row in np.flatnonzero(np.diff(times) > period):
            refuse_future(times[row], times[row + 1], period)
        return times

    def tell(self, id: Any, label: Any) -> None:
        """Record a row's label, however late. None skips it. A recent answer can be corrected."""
        with self.lock:
            self.tally.answer(self.tally.asks_of(id_text(id)), self.names.key_of(label))

    def estimate(self) -> StreamEstimate:
        """Estimate the model's accuracy and the classes' shares, overall and of late, and any drift."""
        with self.lock:
            tally, names = self.tally, self.names.classes.names
            asks = [ask for _, ask in tally.kept()]
            return estimate(asks, tally.folded, self.pace.mark, names, tally.window)

    @property
    def seen(self) -> int:
        """How many rows were offered."""
        return self.pace.seen

    @property
    def asked(self) -> int:
        """How many rows it asked about."""
        return self.pace.asked

    @property
    def rate(self) -> float:
        """The share of rows that it was aiming to ask about at the last row."""
        return self.pace.rate

    @property
    def pending(self) -> list[str]:
        """The ids that await an answer, as text, oldest first."""
        with self.lock:
            return list(dict.fromkeys(name for name, _ in self.tally.pending.values()))

    def to_json(self) -> dict[str, Any]:
        """The whole state. A sampler made from it decides just as this one would."""
        with self.lock:
            settings = {"strategy": self.scorer.spelling, "window": self.tally.window}
            return {
                "format": FORMAT,
                "settings": asdict(self.pace.target) | settings,
                "classes": self.names.to_json(),
                "pace": self.pace.to_json(),
                "tally": self.tally.to_json(),
            }

    @classmethod
    def from_json(cls, state: Mapping[str, Any], **changes: Any) -> Self:
        """Go on from a state, perhaps with other settings. What was spent stays spent."""
        try:
            if state["format"] != FORMAT:
                raise NextlabelError("This state is from a later nextlabel. Upgrade it.")
            check_values(state)
            settings = dict(state["settings"])
            names = ClassNames.from_json(state["classes"])
            before = Target(**{key: settings[key] for key in asdict(Target())})
            if changes.keys() & {"rate", "threshold"}:
                settings |= {"rate": None, "threshold": None}
                if before.explore == default_explore(before.threshold):
                    settings["explore"] = None
            if (settings := settings | changes)["strategy"] is None:
                raise NextlabelError("A state holds no code: pass your strategy= again.")
            sampler = cls(**settings)
            names.require_same(sampler.names)
            sampler.names = names
            sampler.tally = Tally.from_json(sampler.tally.window, state["tally"])
            sampler.pace = Pace.from_json(sampler.pace.target, state["pace"])
        except NextlabelError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise NextlabelError(f"This is not a sampler's state ({error!r}).") from None
        if sampler.pace.target != before:
            sampler.pace.due, sampler.pace.balance = sampler.seen, 0.0
        return sampler

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to a file. Save before you act on an ask, and no crash can break the budget."""
        with self.lock:
            write_state(Path(path), self.to_json())

    @classmethod
    def load(cls, path: str | PathLike[str], **changes: Any) -> Self:
        """Go on from a saved state, perhaps with other settings. What was spent stays spent."""
        return cls.from_json(read_state(Path(path)), **changes)


def write_state(path: Path, state: Mapping[str, Any]) -> None:
    with atomically(path) as draft:
        draft.write_text(json.dumps(state, separators=(",", ":")), "utf-8")


def read_state(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise NextlabelError(
            f"{path} is not a sampler's state ({error}). It is left as it is."
        ) from None


def _one_each(noun: str, values: Any, rows: int) -> np.ndarray:
    array = np.asarray(values) if hasattr(values, "__array__") else objects(as_list(values))
    if array.shape != (rows,):
        raise NextlabelError(
            f"Each of the {rows:,} rows needs one {noun}: got {quoted(array.shape)}."
        )
    return array
