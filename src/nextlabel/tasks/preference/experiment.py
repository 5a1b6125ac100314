"""Replay comparisons, and test on items that the model never saw compared."""

from collections.abc import Iterator
from statistics import fmean
from typing import cast

import numpy as np

from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.project import Classes, LedgerTask
from nextlabel.project.groups import first_rows, grouping
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.experiment import (
    MOST_TESTED,
    TEST_SHARE,
    Experiment,
    KnownLabels,
    NewLoop,
    Schedule,
    seed_of_run,
)
from nextlabel.tasks.preference.pairs import item_positions
from nextlabel.tasks.preference.questions import PairQuestions
from nextlabel.tasks.preference.task import OUTCOMES, TIE, by_columns, questions_of
from nextlabel.tasks.preference.trainer import winners


class PairExperiment(Experiment):
    """Each run holds out its own units: groups, or else items."""

    def __init__(self, task: LedgerTask, known: KnownLabels, schedule: Schedule) -> None:
        if known.pairs is None or known.test or not isinstance(schedule.first, int):
            raise NextlabelError(
                'The task "preference" needs pairs, and takes neither test= nor ids to start from.'
            )
        self.corpus, self.schedule = known.corpus, schedule
        self.pairs = item_positions(self.corpus.ids, known.pairs)
        task = type(task)(task.settings, Classes(OUTCOMES))
        self.keys = np.array([task.parse(by_columns(label)) for label in known.y])
        groups = grouping(self.corpus, known.group)
        if len(self.pairs) != len(self.keys):
            raise NextlabelError("There must be one label for each pair.")
        self.units = np.arange(len(self.corpus)) if groups is None else first_rows(groups)
        pools, tests = zip(*map(self._split, range(schedule.runs)), strict=True)
        self.steps = schedule.steps(whole_number("first", schedule.first), min(map(len, pools)))
        self.test_rows = round(fmean(map(len, tests)))

    def prepare(self, needs_features: bool) -> None:
        self.corpus.features.prepare()

    def replay(self, new_loop: NewLoop, strategy: Strategy, run: int) -> Iterator[float]:
        seed, (pool, test) = seed_of_run(self.schedule.seed, run), self._split(run)
        loop, spent = new_loop(self.corpus, (), seed), 0
        questions = cast(PairQuestions, loop.trainer.questions)
        questions.give(self.pairs[pool])
        lines = dict(zip(questions_of(self.pairs[pool], seed).tolist(), pool.tolist(), strict=True))
        for step in self.steps:
            loop.strategy = "random" if step <= self.schedule.first else strategy
            asked = questions.numbers(loop.ask(step - spent))
            some = [lines[question] for question in asked.tolist()]
            ids = self.corpus.ids.at(self.pairs[some].ravel()).reshape(-1, 2)
            loop.tell(ids, [OUTCOMES[key] for key in self.keys[some]])
            spent, chances = step, loop.trainer.fit().model.probability(self.pairs[test])
            yield self.score(self.keys[test], winners(chances))

    def _split(self, run: int) -> tuple[np.ndarray, np.ndarray]:
        """The places of the pairs to choose from, and of those to test on, which have a winner."""
        units, seed = np.unique(self.units), self.schedule.seed
        held = sample_rows(len(units), round(TEST_SHARE * len(units)), seed, run, "test")
        is_held = np.isin(self.units, units[held])[self.pairs]
        test = np.flatnonzero(is_held.all(axis=1) & (self.keys != TIE))
        if not len(test) or is_held.any(axis=1).all():
            raise NextlabelError("There are too few items, or groups, to hold some out for a test.")
        test = test[sample_rows(len(test), MOST_TESTED, seed, run, "pairs")]
        return np.flatnonzero(~is_held.any(axis=1)), test
