"""Learning curves as a Matplotlib figure."""

from typing import Any

import numpy as np


def draw_curves(
    labels: np.ndarray,
    bands: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]],
    metric: str,
    baseline: str,
    axes: Any = None,
) -> Any:
    from nextlabel.evaluation.report.canvas import new_axes  # Matplotlib is slow to import

    axes = axes or new_axes(7, 4.2)
    for name, (mean, low, high) in bands.items():
        style = {"color": "0.35", "linestyle": "--"} if name == baseline else {}
        (line,) = axes.plot(labels, mean, label=name.replace("$", r"\$"), **style)
        axes.fill_between(labels, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="labels", ylabel=f"test {metric}: mean and 95% band")
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right", frameon=False)
    return axes.figure
