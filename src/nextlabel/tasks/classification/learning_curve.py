"""Earlier models, and one of random picks, scored on today's audit."""

from collections.abc import Mapping

from nextlabel.evaluation.figures import Baseline, Point
from nextlabel.evaluation.sample import Sample
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.project.history import earlier_fits
from nextlabel.project.ledger import Ledger
from nextlabel.project.records import Fit
from nextlabel.project.state import State
from nextlabel.tasks.classification.metrics import accuracy, classes_at

REFITS = "refits"
STAGES = (0.06, 0.12, 0.25, 0.37, 0.5, 0.62, 0.75, 0.87)
"""The shares of today's labels at which the curve is drawn."""
Predictions = Mapping[int, int]
BASELINE = "baseline"
FEWEST_FOR_BASELINE = 30


def earlier_models(ledger: Ledger, fit: Fit, sample: Sample) -> dict[int, Predictions]:
    """By their number of labels, some that predicted all of the sample: fits, or a review's refits."""
    numbers = earlier_fits(ledger, fit)
    nearest = {
        min(numbers, key=lambda labels: abs(labels - stage * fit.labels))
        for stage in (STAGES if numbers else ())
    }
    models: list[tuple[int, Predictions]] = [
        (refit["labels"], dict(zip(refit["rows"], refit["classes"], strict=True)))
        for refit in ledger.state.findings.get(REFITS, ())
        if refit["labels"] < fit.labels and refit["model"] == fit.settings["model"]
    ]
    models += [(labels, ledger.fit(numbers[labels]).predictions) for labels in nearest]
    rows = set(sample.rows.tolist())
    return {labels: model for labels, model in models if rows <= model.keys()}


def near_share(models: Mapping[int, Predictions], labels: int, share: float) -> int | None:
    """The number of labels of the model that had about that share of today's, if there is one."""
    near = [size for size in models if 0.6 * share <= size / labels <= 1.5 * share]
    return min(near, key=lambda size: abs(size - share * labels), default=None)


def learning_curve(
    ledger: Ledger, fit: Fit, sample: Sample, earlier: Mapping[int, Predictions]
) -> list[Point]:
    state, models = ledger.state, {**earlier, fit.labels: fit.predictions}
    return [
        Point(labels, found)
        for labels in sorted(models)
        if (found := accuracy(sample, classes_at(state, models[labels], sample.rows)))
    ]


def recorded_baseline(state: State) -> Baseline | None:
    """The last one worked out, unless it was of other classes."""
    found = state.findings.get(BASELINE)
    if not found or found["basis"][1] != list(state.classes.names):
        return None
    intervals = (Interval(**found[name]) for name in ("active", "random", "lead"))
    return Baseline(found["labels"], found["imported"], *intervals)
