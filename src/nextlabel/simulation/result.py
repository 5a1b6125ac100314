"""What a simulation found."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.evaluation.markup import fragment, page, paragraph, picture, table
from nextlabel.evaluation.statistics.curves import FEWEST_RUNS, mean_band, paired_saving
from nextlabel.evaluation.statistics.intervals import Interval
from nextlabel.io.atomic import atomically
from nextlabel.io.write import check_writable
from nextlabel.notes import counted

BASELINE = "random"
REPORT_FORMATS = (".html", ".png", ".svg", ".pdf", ".json")


@dataclass(frozen=True, eq=False)
class Simulation:
    """What `simulate` found. Print it for a table."""

    labels: np.ndarray
    """How many labels had been spent at each step."""
    scores: dict[str, np.ndarray]
    """Each strategy's test scores, as `(runs, steps)`. Runs of the same number are paired."""
    metric: str
    test_rows: int
    target: float

    def curve(self, strategy: str) -> np.ndarray:
        """The mean score at each of `labels`."""
        return self.scores[strategy].mean(axis=0)

    def labels_to_reach(self, strategy: str, target: float | None = None) -> int | None:
        """The first label count at which the mean score is at least `target`, if there is one."""
        reached = self.curve(strategy) >= (self.target if target is None else target) - 1e-12
        return int(self.labels[reached.argmax()]) if reached.any() else None

    @cached_property
    def saved(self) -> dict[str, Interval]:
        """Labels saved against random by each strategy. A loss is negative."""
        return {
            name: paired_saving(self.labels, runs, self.scores[BASELINE])
            for name, runs in self.scores.items()
            if name != BASELINE
        }

    def verdict(self, strategy: str) -> str:
        """Say in words whether the strategy beat random picks."""
        saved = self.saved[strategy]
        if saved.low > 0 or saved.high < 0:
            return "beats random" if saved.low > 0 else "loses to random"
        side = "ahead" if saved.value > 0 else "behind" if saved.value < 0 else "level"
        doubt = "but too few runs to tell" if saved.n < FEWEST_RUNS else "within noise"
        return f"{side}, {doubt}"

    def to_json(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return [plain(item) for item in value]
            return None if math.isnan(value) else round(float(value), 6)

        strategies: dict[str, dict[str, Any]] = {}
        for name, runs in self.scores.items():
            mean, low, high = map(plain, mean_band(runs))
            strategies[name] = {"mean": mean, "low": low, "high": high, "runs": plain(runs)}
            strategies[name]["labels_to_target"] = self.labels_to_reach(name)
            if name != BASELINE:
                saved = {key: plain(value) for key, value in asdict(self.saved[name]).items()}
                strategies[name]["saved"] = saved | {"n": len(runs)}
                strategies[name]["verdict"] = self.verdict(name)
        return {
            "metric": self.metric,
            "test_rows": self.test_rows,
            "target": self.target,
            "labels": self.labels.tolist(),
            "strategies": strategies,
        }

    def table(self) -> list[list[str]]:
        """A header, then a line for each strategy."""
        last = len(self.labels) - 1
        steps = sorted({0, last // 4, last // 2, last})
        header = [f"at {self.labels[step]:,}" for step in steps]
        lines = [
            ["strategy", *header, f"reaches {self.target:.4g}", "labels saved (95%)", "verdict"]
        ]
        for name in self.scores:
            reach, against = self.labels_to_reach(name), ["", ""]
            if saved := self.saved.get(name):
                ends = f" ({saved.low:+.0f} to {saved.high:+.0f})" * (saved.n >= FEWEST_RUNS)
                against = [f"{saved.value:+.0f}{ends}", self.verdict(name)]
            means = [f"{self.curve(name)[step]:.4f}" for step in steps]
            lines.append([name, *means, "never" if reach is None else f"at {reach:,}", *against])
        return lines

    @property
    def caption(self) -> str:
        runs = len(self.scores[BASELINE])
        return (
            f"Mean {self.metric} by number of labels, on {self.test_rows:,} test rows, "
            f"over {counted(runs, 'paired run')}. Labels saved are read between the steps."
        )

    def __repr__(self) -> str:
        lines = self.table()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.caption, *body])

    def _repr_html_(self) -> str:
        plot = picture(self.plot(), "Learning curves, as summed up in the table")
        return fragment(paragraph(self.caption), table(self.table()), plot)

    def plot(self, axes: Any = None) -> Any:
        """Draw the learning curves with their 95% bands, and return the Matplotlib figure."""
        from nextlabel.evaluation.plots import draw_curves  # Matplotlib is slow to import

        bands = {name: mean_band(runs) for name, runs in self.scores.items()}
        return draw_curves(self.labels, bands, self.metric, BASELINE, axes)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a report (.html), the plot (.png, .svg, .pdf) or the figures (.json)."""
        path = Path(path)
        check_writable(path, REPORT_FORMATS)
        with atomically(path) as draft:
            if path.suffix.lower() == ".json":
                draft.write_text(json.dumps(self.to_json(), indent=1), "utf-8")
            elif path.suffix.lower() == ".html":
                draft.write_text(page("Simulation", [self._repr_html_()]), "utf-8")
            else:
                self.plot().savefig(draft, dpi=150)
