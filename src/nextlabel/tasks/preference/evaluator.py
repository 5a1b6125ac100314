"""How often a model picks the better of two items, neither of which it has seen compared."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from nextlabel.evaluation.audit import FEWEST_ANSWERS, NoEstimate
from nextlabel.evaluation.figures import Figures
from nextlabel.evaluation.markup import fragment, paragraph
from nextlabel.evaluation.statistics.intervals import Interval, pairs_effect, proportion
from nextlabel.notes import counted
from nextlabel.project import Fit, State, Status
from nextlabel.tasks.evaluator import Evaluator, Systems
from nextlabel.tasks.preference.task import FIRST, SECOND, TIE, items_of


@dataclass(frozen=True)
class PreferenceEstimate:
    """The intervals hold for one look. Ties are left out of the accuracies."""

    accuracy: Interval
    first_wins: Interval
    """How often people chose the item shown first. Sides are shuffled, so it should be a half."""
    ties: int
    labels: int
    judge_accuracy: Interval | None = None
    frozen: bool = False
    unmeasured: int = 0
    """How many items were added later. The audit has none of them."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def _repr_html_(self) -> str:
        return fragment(*map(paragraph, self.sentences()))

    def sentences(self) -> list[str]:
        lines = [
            f"The model picks the better item in {self.accuracy.spelt()} of "
            f"{counted(self.accuracy.n, 'random pair')} of items that it never saw compared, after "
            f"{counted(self.labels, 'answer')}."
            + f" That leaves out {counted(self.ties, 'tie')}." * bool(self.ties)
            + " The audit has ended, and later models are not scored." * self.frozen
        ]
        if self.unmeasured:
            lines.append(f"Nothing is known of the {counted(self.unmeasured, 'added item')}.")
        if found := self.judge_accuracy:
            lines.append(f"The judge does in {found.spelt()} of {counted(found.n, 'such pair')}.")
        if not self.first_wins.low <= 0.5 <= self.first_wins.high:
            lines.append(f"People favour a side: the first item won {self.first_wins.spelt()}.")
        return lines


class PairEvaluator(Evaluator):
    def measure(self, state: State, fit: Fit | None) -> PreferenceEstimate:
        if len(order := state.reserve.tolist()) < FEWEST_ANSWERS:
            raise NoEstimate(
                "No items are set aside for an audit. That takes an audit share, and enough items."
            )
        run = list(takewhile(lambda q: q in state.audit.rows and state.audit.is_answered(q), order))
        decided = [question for question in run if state.audit.truth(question) != TIE]
        if (first_wins := _accuracy(state, dict.fromkeys(decided, FIRST), decided)) is None:
            short = FEWEST_ANSWERS - sum(state.audit.truth(q) is not None for q in decided)
            raise NoEstimate(f"Not yet: the audit needs {counted(short, 'more answer')}.", short)
        predicted = fit.predictions if fit else {}
        accuracy = _accuracy(state, predicted, list(takewhile(predicted.__contains__, decided)))
        if fit is None or accuracy is None:
            raise NoEstimate(
                "Not yet: the model must be trained again. The next `ask` or `export` does that."
            )
        judged = state.consensus.judgements()
        by_judge = _accuracy(state, judged, [q for q in decided if judged.get(q) is not None])
        ties, added = len(run) - len(decided), state.rows - state.arrivals[0].total_rows
        return PreferenceEstimate(
            accuracy, first_wins, ties, fit.labels, by_judge, unmeasured=added
        )

    def fill(self, found: Figures, state: State, fit: Fit | None, systems: Systems) -> None:
        super().fill(found, state, fit, systems)
        found.sentences["systems"] = _judges_bias(state)

    def size(self, now: Status) -> str:
        return f"Pairs of {now.rows:,} items"


def _accuracy(state: State, said: Mapping[int, Any], questions: list[int]) -> Interval | None:
    """A skipped pair counts as wrong at the bottom and right at the top."""
    truth = [state.audit.truth(question) for question in questions]
    if (known := len(truth) - truth.count(None)) < FEWEST_ANSWERS:
        return None
    is_right = np.array([said[q] == key for q, key in zip(questions, truth, strict=True)], float)
    right, effect = int(is_right.sum()), pairs_effect(is_right, items_of(questions))
    return proportion(right, known - right, len(truth) - known, effect)


def _judges_bias(state: State) -> list[str]:
    """Sides are shuffled, so this needs no audit."""
    said = Counter(state.consensus.judgements().values())
    if not said[FIRST] + said[SECOND]:
        return []
    found = proportion(said[FIRST], said[SECOND])
    is_even = found.low <= 0.5 <= found.high
    return [] if is_even else [f"The judge favours a side: the first item won {found.spelt()}."]
