"""How far a model's numbers are off, and the rows' mean, from the audit alone."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from nextlabel.evaluation.audit import (
    NoEstimate,
    are_many_skipped,
    described_rows,
    enough_answers,
    resolved_run,
    unlabelled_from,
)
from nextlabel.evaluation.figures import RELATED, scope_of
from nextlabel.evaluation.markup import fragment, paragraph
from nextlabel.evaluation.quantities import Quantities
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.evaluation.statistics.means import guided_mean, mean_interval
from nextlabel.evaluation.statistics.raters import krippendorff_alpha
from nextlabel.notes import counted
from nextlabel.project import Fit, State
from nextlabel.tasks.evaluator import Evaluator

FEWEST_NUMBERS = 20


@dataclass(frozen=True)
class NumberEstimate:
    """The intervals hold for one look. They describe the rows that people can answer."""

    error: Interval
    """The model's mean absolute error."""
    mean: Interval
    """Of the true numbers."""
    plain_error: float
    """What always answering the sample's median would be off by."""
    labels: int
    rows: int
    skipped: int = 0
    judge_error: Interval | None = None
    narrowed_by: str | None = None
    frozen: bool = False
    unmeasured: int = 0
    """How many unlabelled rows were added later, and are not among those described."""
    related: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def _repr_html_(self) -> str:
        return fragment(*map(paragraph, self.sentences()))

    def sentences(self) -> list[str]:
        def spelt(found: Interval) -> str:
            return found.spelt(lambda number: _rounded(number, found))

        helped = f", narrowed by the {self.narrowed_by}'s guesses" * bool(self.narrowed_by)
        frozen = " The audit has ended, and later models are not scored." * self.frozen
        audited, lines, among = self.error.n + self.skipped, [], ""
        if are_many := are_many_skipped(self.skipped, audited):
            among = " on the rows that people answer"
            lines.append(
                f"The error on the whole file is unknown: {self.skipped:,} of {audited:,} audit rows "
                "were skipped. `ask --skipped` gives them again."
            )
        whose = among or f" of {counted(self.rows, 'row')}"
        lines += [
            f"Mean absolute error{among}: {spelt(self.error)}, from "
            f"{counted(self.error.n, 'random audit row')}, for the model of "
            f"{counted(self.labels, 'label')}. Always answering the median would be off by "
            f"{_rounded(self.plain_error, self.error)}.{frozen}",
            f"Mean{whose}: {spelt(self.mean)}{helped}.",
            *scope_of(self.unmeasured, self.related),
        ]
        if found := self.judge_error:
            lines.append(f"The judge is off by {spelt(found)}, on {counted(found.n, 'audit row')}.")
        if self.skipped and not are_many:
            lines.append(f"These leave out rows like the {self.skipped:,} skipped in the audit.")
        return lines


class NumberEvaluator(Evaluator):
    def measure(self, state: State, fit: Fit | None) -> NumberEstimate:
        return _audit_estimate(state, fit)

    def quantities(self, state: State) -> Quantities:
        return Quantities.of_numbers(state.settings.scale)

    def agreement(self, units: list[list[Any]]) -> Interval | None:
        return krippendorff_alpha(units, are_numbers=True)


def _rounded(number: float, within: Interval) -> str:
    """To two digits of the interval's width."""
    digits = 1 - int(np.floor(np.log10(within.high - within.low or 1)))
    return f"{round(number, digits):,.{max(digits, 0)}f}"


def estimate_of_numbers(
    truth: np.ndarray,
    predicted: np.ndarray,
    labels: int,
    scale: Any,
    groups: np.ndarray | None = None,
) -> NumberEstimate:
    return NumberEstimate(
        error_of(truth, predicted, groups),
        mean_interval(truth, groups, scale or (None, None), float(np.ptp(predicted)) / 2),
        float(abs(truth - np.median(truth)).mean()),
        labels,
        len(truth),
    )


def error_of(truth: np.ndarray, said: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    return mean_interval(abs(truth - said), groups, (0, None), float(truth.std()))


def _audit_estimate(state: State, fit: Fit | None) -> NumberEstimate:
    enough_answers(state, FEWEST_NUMBERS)
    run = resolved_run(state, fit.predictions if fit else ())
    sample = run[run.known]
    if fit is None or len(sample) < FEWEST_NUMBERS:
        raise NoEstimate(
            "Not yet: the model must be trained again. The next `ask` or `export` does that."
        )
    rows, groups = sample.rows.tolist(), sample.groups
    truth, predicted = sample.truth.astype(float), _at(fit.predictions, rows)
    found = estimate_of_numbers(truth, predicted, fit.labels, state.settings.scale, groups)
    described = described_rows(state, run.end)
    judged = {row: said for row, said in state.consensus.judgements().items() if said is not None}
    usual = np.mean([*judged.values()] or 0)  # any fixed guess will do where the judge was unsure
    read = dict.fromkeys(state.consensus.judgements(), usual) | judged
    means: dict[str | None, Interval] = {None: found.mean}
    # Guesses at skipped rows would count rows that the answers leave out; groups need more care.
    guessers = {"model": fit.predictions, "judge": read} if len(sample) == len(run) else {}
    for by, guesses in guessers.items():
        more = _guessed(state, guesses, described, by == "judge")
        if len(more) > len(rows) and (groups is None or len(more) == len(described)):
            means[by] = guided_mean(
                truth, _at(guesses, rows), _at(guesses, more), len(described), groups
            )
    best = min(means, key=lambda name: means[name].high - means[name].low)
    is_judged = np.isin(rows, list(judged))
    judge_error = None
    if is_judged.sum() >= FEWEST_NUMBERS:
        both = sample[is_judged]
        judge_error = error_of(truth[is_judged], _at(judged, both.rows.tolist()), both.groups)
    mean, total = _with_imports(state, means[best], len(described), run.end)
    return replace(
        found,
        mean=mean,
        rows=total,
        skipped=len(run) - len(sample),
        judge_error=judge_error,
        narrowed_by=best,
        unmeasured=unlabelled_from(state, run.end),
        related=state.findings.get(RELATED, {}).get("by"),
    )


def _at(values: Mapping[int, Any], rows: list[int]) -> np.ndarray:
    return np.array([values[row] for row in rows], float)


def _guessed(
    state: State, guesses: Mapping[int, Any], described: np.ndarray, is_judge: bool
) -> list[int]:
    """All the rows if a judge has answered them, or else the reserve's head, which is a random part."""
    if is_judge and len(guesses) >= len(described) and np.isin(described, list(guesses)).all():
        return described.tolist()
    order = state.reserve[: len(guesses) + 1]
    return list(takewhile(guesses.__contains__, order[order <= described[-1]].tolist()))


def _with_imports(state: State, mean: Interval, rows: int, end: int) -> tuple[Interval, int]:
    known = [
        state.labels[row] for row in state.consensus.imported if row < end and row in state.labels
    ]
    low, high = state.settings.scale or (-np.inf, np.inf)
    total, held = rows + len(known), np.clip([mean.value, mean.low, mean.high], low, high)
    value, low, high = ((sum(known) + rows * held) / total).tolist()
    return Interval(value, low, high, mean.n), total
