"""Figures that need no pyplot, and still show in a notebook."""

from io import BytesIO
from typing import Any

from matplotlib.figure import Figure


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def new_axes(width: float, height: float) -> Any:
    return _Figure((width, height), layout="constrained").subplots()
