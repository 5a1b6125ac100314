"""A self-contained HTML page with a table and a plot."""

from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ text-align: left; padding: .3rem .9rem .3rem 0; border-bottom: 1px solid #ccc }}
img {{ width: 100%; margin-top: 1.5rem }}
</style>
<h1>{title}</h1>
<p>{caption}</p>
<table>{rows}</table>
<img alt="Learning curves, as summed up in the table" src="data:image/svg+xml;base64,{plot}">
</html>
"""


def report_page(title: str, caption: str, table: list[list[str]], figure: Any) -> str:
    figure.savefig(drawing := BytesIO(), format="svg")
    rows = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line) + "</tr>"
        for tag, line in zip(["th"] + ["td"] * len(table), table, strict=False)
    )
    plot = b64encode(drawing.getvalue()).decode()
    return PAGE.format(title=escape(title), caption=escape(caption), rows=rows, plot=plot)
