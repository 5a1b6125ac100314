"""Build the manual as a site: `sphinx-build docs site`.

The pages are plain Markdown, with no directive in them. What only a site can have is added here.
"""

import re
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

import nextlabel
from nextlabel.cli import app

project, release = "nextlabel", nextlabel.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"nextlabel {release}"
html_show_copyright = html_copy_source = False
smartquotes = False  # it would turn the two hyphens of an option into a dash
myst_heading_anchors = 4
default_role = "code"  # docstrings put code in single backticks
autodoc_typehints, autodoc_member_order = "none", "bysource"

README = Path(__file__).parent.parent / "README.md"
INTERNAL = "trainer, work_through"
RESULTS = [
    "evaluation.progress.Progress",
    "evaluation.statistics.intervals.Interval",
    "evaluation.certificate.Certificate",
    "simulation.result.Simulation",
    "stream.sampler.Decision",
]


def home_page(_):
    """The README. Each table of pages in it is a part of the menu."""
    text = README.read_text("utf-8")
    text = re.sub(r"\[([^]]*)\]\((?!docs/|https:|#)(.*?)\)", r"\1 (`\2`)", text)  # not in the site
    text = text.replace("](docs/", "](")
    for title, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", text, re.MULTILINE):
        pages = "\n".join(re.findall(r"^\| \[.*?\]\((.*?)\.md\)", table, re.MULTILINE))
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n{pages}\n```\n"
    return text


def with_docstrings(text):
    def entry(kind, name, *options):
        lines = [f".. auto{kind}:: nextlabel.{name}", *(f"   :{option}" for option in options)]
        return "\n```{eval-rst}\n" + "\n".join(lines) + "\n```\n"

    for name in re.findall(r"`nl\.(\w+)`", text):
        is_class = isinstance(getattr(nextlabel, name), type)
        has_methods = is_class and name != "TorchModel"  # its methods are for scikit-learn
        members = ("members:", f"exclude-members: {INTERNAL}") * has_methods
        text += f"\n## {name}\n" + entry("class" if is_class else "function", name, *members)
    results = (entry("class", name, "members:", "undoc-members:") for name in RESULTS)
    return text + "\n## What the calls return\n" + "".join(results)


def with_help(text):
    for name in get_command(app).commands:
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="nextlabel").output
        text += f"\n## {name}\n\n```text\n{shown}```\n"
    return text


def setup(sphinx):
    makers = {"index": home_page, "api": with_docstrings, "commands": with_help}

    def complete(_, page, source):
        if page in makers:
            source[0] = makers[page](source[0])

    sphinx.connect("source-read", complete)
    sphinx.connect("env-get-outdated", lambda *_: list(makers))  # their sources are elsewhere
