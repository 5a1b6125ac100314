"""Replay a strategy on known labels, and test its model on rows held out from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import polars as pl

from nextlabel.data.ids import as_list
from nextlabel.data.labels import class_name, declared, is_blank, label_codes, map_distinct
from nextlabel.data.sampling import derive_seed, sample_rows
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.project import Classes, LedgerTask
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.trainer import Trainer

TEST_SHARE, MOST_TESTED = 0.3, 5000


class KnownLabels(NamedTuple):
    corpus: Corpus
    y: list[Any]
    test: tuple[Any, list[Any]] | None = None
    pairs: Any = None
    group: Any = None


class Loop(Protocol):
    """What a replay uses of a `Learner`, on a project in memory."""

    strategy: Any

    @property
    def trainer(self) -> Trainer: ...

    def ask(self, k: int) -> np.ndarray: ...

    def tell(self, ids: Any, labels: Any) -> Any: ...


NewLoop = Callable[[Corpus, Sequence[Any], int], Loop]
"""From a pool, its classes and a seed."""


class Schedule(NamedTuple):
    """As `simulate` was given it."""

    first: Any
    batch: int
    budget: int
    runs: int
    seed: int
    metric: str

    def steps(self, opening: int, available: int) -> list[int]:
        """How many labels are spent at each test, after an `opening` that all strategies share."""
        batch = whole_number("batch", self.batch, 1)
        budget = min(whole_number("budget", self.budget, 1), available)
        if opening >= budget:
            raise NextlabelError(
                f"The start of {opening} rows leaves nothing to choose: the budget or the pool is {budget}."
            )
        return [*range(opening or batch, budget, batch), budget]


def seed_of_run(seed: int, run: int) -> int:
    return derive_seed(seed, "run", run) % 2**32


class Split(NamedTuple):
    """One run's rows."""

    pool: Corpus
    y: np.ndarray
    start: np.ndarray
    test: Corpus
    truth: np.ndarray
    seed: int


class Experiment:
    """What every strategy shares. `y` holds each row's value."""

    metrics: ClassVar[dict[str, Callable[..., float]]] = {
        "accuracy": lambda truth, predicted: float(np.mean(truth == predicted))
    }
    """The first is the default."""

    def __init__(self, task: LedgerTask, known: KnownLabels, schedule: Schedule) -> None:
        corpus, test_labels = known.corpus, known.test[1] if known.test else []
        if blank := sum(map(is_blank, [*known.y, *test_labels])):
            raise NextlabelError(f"A simulation needs every row's label, but {blank:,} are blank.")
        self.names = self.classes_of(task, known.y, test_labels)
        self.task = task = type(task)(task.settings, Classes(self.names))
        self.y, truth = (
            np.fromiter(map_distinct(task.parse, part), task.dtype)
            for part in (known.y, test_labels)
        )
        self.test = None if known.test is None else (corpus.like(known.test[0]), truth)
        if len(corpus) != len(self.y) or (self.test and len(self.test[0]) != len(truth)):
            raise NextlabelError("There must be one label for each row.")
        corpus.classes, corpus.labels = self.names, pl.Series(label_codes(self.y.tolist()))
        self.corpus, self.schedule = corpus, schedule
        self.first = _start(schedule.first, corpus, schedule.runs)
        self.test_rows = len(truth) if self.test else _held_out_rows(len(corpus))
        opening = self.first if isinstance(self.first, int) else self.first.shape[1]
        self.steps = schedule.steps(opening, len(corpus) - (0 if self.test else self.test_rows))

    def prepare(self, needs_features: bool) -> None:
        """Make the features once, before the workers start."""
        for part in filter(
            None, (self.corpus, self.test and self.test[0]) if needs_features else ()
        ):
            part.features.prepare()

    def replay(self, new_loop: NewLoop, strategy: Strategy, run: int) -> Iterator[float]:
        """The test score at each step."""
        pool, y, start, test, truth, seed = self.split(run)
        loop, spent = new_loop(pool, self.names, seed), 0
        loop.strategy = strategy
        for step in self.steps:
            rows = start if len(start) and not spent else loop.ask(step - spent)
            loop.tell(rows, list(map(self.task.name_of, y[rows].tolist())))
            spent, snapshot = step, loop.trainer.fit()
            if snapshot.model is None:
                yield self.score(truth, y[snapshot.rows[:1]].repeat(len(test)))
            else:
                yield self.score(truth, loop.trainer.decisions(snapshot, test))

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return self.metrics[self.schedule.metric](truth, predicted)

    def split(self, run: int) -> Split:
        """Without given test rows each run holds out its own, so intervals span that choice too."""
        given = np.arange(0) if isinstance(self.first, int) else self.first[run % len(self.first)]
        rows, test, seed = np.arange(len(self.y)), self.test, seed_of_run(self.schedule.seed, run)
        if test is None:
            others = np.setdiff1d(rows, given)
            held = others[sample_rows(len(others), _held_out_rows(len(rows)), seed, "test")]
            rows, test = np.setdiff1d(rows, held), (self.corpus.subset(held), self.y[held])
        start = (
            sample_rows(len(rows), self.first, seed, "first")
            if isinstance(self.first, int)
            else np.searchsorted(rows, given)
        )
        return Split(self.corpus.subset(rows), self.y[rows], start, *test, seed)

    def classes_of(self, task: LedgerTask, labels: list[Any], test_labels: list[Any]) -> list[Any]:
        named = (name for label in (*labels, *test_labels) for name in task.names_in(label))
        return declared(
            sorted({*map(class_name, named)}, key=lambda name: (isinstance(name, str), name))
        )


def _start(first: Any, corpus: Corpus, runs: int) -> int | np.ndarray:
    if not isinstance(first, Iterable):
        return whole_number("first", first)
    first = as_list(first)
    lists = first if first and isinstance(first[0], list | np.ndarray) else [first]
    rows = [np.unique(corpus.ids.positions(ids)) for ids in lists]
    if len({len(some) for some in rows}) > 1 or len(rows) not in (1, runs):
        raise NextlabelError("first takes a number, some ids, or equally many ids for each run.")
    return np.array(rows)


def _held_out_rows(rows: int) -> int:
    return min(max(round(TEST_SHARE * rows), 1), MOST_TESTED)
