"""The manual's Python runs as written."""

import re
import runpy
from pathlib import Path

import pytest

from nextlabel.strategies.registry import BATCH_RULES
from nextlabel.strategies.strategy import names

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_run(page, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {})
    assert capsys.readouterr().out


def test_the_strategies_page_is_what_the_registry_and_the_figures_give():
    script = runpy.run_path(str(ROOT / "benchmarks" / "strategies.py"))
    assert script["PAGE"].read_text() == script["page"]()


def test_the_command_lists_every_strategy(cli):
    listed = cli("strategies").out
    assert all(f"  {name} " in listed for name in [*names(), *BATCH_RULES])
