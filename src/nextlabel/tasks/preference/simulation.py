"""Replay comparisons, and test on items that the model never saw compared."""

from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from nextlabel.data.ids import as_list
from nextlabel.data.pairs import questions_of
from nextlabel.data.sampling import sample_rows
from nextlabel.errors import NextlabelError, whole_number
from nextlabel.features.corpus import Corpus
from nextlabel.learner.learner import Learner
from nextlabel.notes import hushed
from nextlabel.project.groups import first_rows, grouping
from nextlabel.project.store import Store
from nextlabel.query.strategy import Strategy
from nextlabel.simulation.trial import MOST_TESTED, TEST_SHARE, Schedule, Trial, seed_of_run
from nextlabel.tasks.kinds import PREFERENCE
from nextlabel.tasks.preference.answers import OUTCOMES, TIE, Outcomes, by_columns
from nextlabel.tasks.preference.fitting import winners
from nextlabel.tasks.preference.pairs import item_positions


def _outcome_keys(labels: list[Any]) -> np.ndarray:
    outcomes = Outcomes()
    for key, name in enumerate(OUTCOMES):
        outcomes.apply("add", key, name)
    return np.array([outcomes.parse(by_columns(label)) for label in labels])


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Each run holds out its own units: groups, or else items."""

    corpus: Corpus
    pairs: np.ndarray
    keys: np.ndarray
    units: np.ndarray
    seed: int

    def split(self, run: int) -> tuple[np.ndarray, np.ndarray]:
        """The places of the pairs to choose from, and of those to test on, which have a winner."""
        units = np.unique(self.units)
        held = sample_rows(len(units), round(TEST_SHARE * len(units)), self.seed, run, "test")
        is_held = np.isin(self.units, units[held])[self.pairs]
        test = np.flatnonzero(is_held.all(axis=1) & (self.keys != TIE))
        if not len(test) or is_held.any(axis=1).all():
            raise NextlabelError("There are too few items, or groups, to hold some out for a test.")
        test = test[sample_rows(len(test), MOST_TESTED, self.seed, run, "pairs")]
        return np.flatnonzero(~is_held.any(axis=1)), test

    def replay(self, first: int, steps: list[int], strategy: Strategy, run: int) -> list[float]:
        seed, (pool, test) = seed_of_run(self.seed, run), self.split(run)
        store = Store.in_memory(self.corpus, None, 0.0, seed, task=PREFERENCE)
        store.give_pairs(self.pairs[pool])
        learner, spent, scores = Learner(store), 0, []
        lines = dict(zip(questions_of(self.pairs[pool], seed).tolist(), pool.tolist(), strict=True))
        with hushed():
            for step in steps:
                learner.strategy = "random" if step <= first else strategy
                asked = store.pairs.positions(learner.ask(step - spent))
                some = [lines[question] for question in asked.tolist()]
                ids = self.corpus.ids.at(self.pairs[some].ravel()).reshape(-1, 2)
                learner.tell(ids, [OUTCOMES[key] for key in self.keys[some]])
                chances = learner.trainer.current().preferences.probability(self.pairs[test])
                scores.append(float(np.mean(winners(chances) == self.keys[test])))
                spent = step
        return scores


def trial_of_pairs(corpus: Corpus, pairs: Any, y: Any, group: Any, schedule: Schedule) -> Trial:
    pairs, keys = item_positions(corpus.ids, pairs), _outcome_keys(as_list(y))
    groups = grouping(corpus, group)
    if len(pairs) != len(keys):
        raise NextlabelError("There must be one label for each pair.")
    units = np.arange(len(corpus)) if groups is None else first_rows(groups)
    comparisons = Comparisons(corpus, pairs, keys, units, schedule.seed)
    pools, tests = zip(*map(comparisons.split, range(schedule.runs)), strict=True)
    _ = corpus.features  # once, before the workers start
    first = whole_number("first", schedule.first)
    steps = schedule.steps(first, min(map(len, pools)))
    return Trial(partial(comparisons.replay, first, steps), steps, round(fmean(map(len, tests))))
