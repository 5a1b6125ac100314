"""Matplotlib plots that need no pyplot, and still show in a notebook."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nextlabel.evaluation.figures import Baseline, Point
from nextlabel.evaluation.statistics.intervals import Interval


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def _axes(width: float = 8, height: float = 3.8) -> Any:
    return _Figure((width, height), layout="constrained").subplots()


def _bars(axes: Any, places: list[float], found: list[Interval], **style: Any) -> None:
    value, low, high = np.array([(one.value, one.low, one.high) for one in found]).T
    axes.errorbar(places, value, np.abs([value - low, high - value]), capsize=3, **style)


def _finish(axes: Any, **settings: Any) -> Any:
    axes.set(**settings)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    return axes.figure


def draw_learning_curve(curve: list[Point], baseline: Baseline | None) -> Any:
    axes = _axes()
    _bars(axes, [p.labels for p in curve], [p.accuracy for p in curve], fmt="o-", label="the model")
    if baseline:
        size = baseline.labels + baseline.imported
        _bars(axes, [size], [baseline.random], fmt="s", color="0.35", label="random picks")
        axes.plot(size, baseline.active.value, "D", color="C1", label="as many active picks")
    return _finish(axes, xlabel="training labels", ylabel="accuracy", xlim=(0, None))


def draw_calibration(bands: list[tuple[float, Interval]]) -> Any:
    axes = _axes()
    axes.plot([0, 1], [0, 1], "--", color="0.35", label="as confident as it is right")
    _bars(
        axes, [mean for mean, _ in bands], [found for _, found in bands], fmt="o", label="the model"
    )
    for mean, found in bands:
        place = {"xytext": (0, -11), "textcoords": "offset points", "ha": "center"}
        axes.annotate(f"n={found.n}", (mean, found.low), fontsize=8, **place)
    axes.xaxis.set_major_formatter("{x:.0%}")
    return _finish(axes, xlabel="confidence", ylabel="accuracy", ylim=(-0.08, 1.03))


def draw_shares(classes: list[Any], most: int = 20) -> Any:
    """The commonest classes of an estimate. A rough share has its interval and no dot."""
    shown = sorted(classes, key=lambda one: -one.share.value)[:most]
    axes = _axes(height=0.9 + 0.35 * len(shown))
    for at, one in enumerate(shown):
        axes.plot(
            [one.share.low, one.share.high],
            [at, at],
            "C0",
            linewidth=6,
            alpha=0.3,
            solid_capstyle="butt",
        )
        axes.plot(np.nan if one.is_rough else one.share.value, at, "C0o")
    axes.set_yticks(range(len(shown)), [str(one.name)[:40].replace("$", r"\$") for one in shown])
    axes.set(xlabel="share of the file", xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:.1%}")
    axes.grid(alpha=0.25)
    return axes.figure


def draw_finds(finds: list[bool], rows: int) -> Any:
    axes = _axes()
    axes.step(range(len(finds) + 1), np.cumsum([0, *finds]), where="post")
    axes.set(xlabel="rows read", ylabel="found", xlim=(0, rows), ylim=(0, None))
    axes.grid(alpha=0.25)
    return axes.figure


def draw_curves(
    labels: np.ndarray,
    bands: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]],
    metric: str,
    baseline: str,
    axes: Any = None,
) -> Any:
    axes = axes or _axes(7, 4.2)
    for name, (mean, low, high) in bands.items():
        style = {"color": "0.35", "linestyle": "--"} if name == baseline else {}
        (line,) = axes.plot(labels, mean, label=name.replace("$", r"\$"), **style)
        axes.fill_between(labels, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="labels", ylabel=f"test {metric}: mean and 95% band")
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right", frameon=False)
    return axes.figure
