"""Text, tables and plots as HTML, for a page or a notebook, and tables for a terminal."""

import re
from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any

from nextlabel.notes import printable

SHORT_NAME = 30
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ text-align: left; padding: .3rem .5rem; border-bottom: 1px solid #ccc }}
div {{ overflow-x: auto }}
img {{ width: 100%; margin-top: 1.5rem }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def paragraph(text: str, tag: str = "p") -> str:
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    return f"<{tag}>{marked}</{tag}>"


def table(lines: list[list[str]], shades: list[list[float]] | None = None) -> str:
    """The first line is the heading. `shades`, from 0 to 1, tint the cells after each row's first."""

    def cell(row: int, column: int) -> str:
        shade = shades[row - 1][column - 1] if shades and row and column else 0
        tag, tint = "td" if row else "th", f' style="background:rgb(31 119 180/{shade / 2:.0%})"'
        return f"<{tag}{tint * bool(shade)}>{escape(lines[row][column])}</{tag}>"

    rows = ("".join(cell(row, at) for at in range(len(line))) for row, line in enumerate(lines))
    return f"<div><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table></div>"


def picture(figure: Any, description: str) -> str:
    figure.savefig(drawing := BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def page(title: str, parts: list[str]) -> str:
    return PAGE.format(title=escape(title), body="\n".join(parts))


def fragment(*parts: str) -> str:
    """For a notebook, which would otherwise read whatever stands between two dollar signs as LaTeX."""
    return f'<div class="mathjax_ignore tex2jax_ignore">{"".join(parts)}</div>'


def aligned(lines: list[list[str]]) -> str:
    """The first column holds names. If any is long, they go last, so that the figures stay in sight."""
    lines = [list(map(printable, line)) for line in lines]
    if not all(len(name) <= SHORT_NAME and name.isascii() for name, *_ in lines):
        lines = [[*cells, name] for name, *cells in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"  {'   '.join(map(str.ljust, line, widths))}".rstrip() for line in lines)
