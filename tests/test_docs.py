"""The manual's examples work as written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest
import typer

from nextlabel.cli import app
from nextlabel.query.registry import BATCH_RULES
from nextlabel.query.strategy import names

ROOT = Path(__file__).parent.parent
WALKTHROUGHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
PAGES = [*WALKTHROUGHS, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
LABELLED_IN_THE_PAGE = 90


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL)


def commands(script):
    lines = re.findall(r"(?:^|&& |\| )nextlabel (.*)", script.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def label_in_the_page(server):
    """By the words of the example tickets."""
    for key in range(LABELLED_IN_THE_PAGE):
        for card in server.post("hand"):
            value = int(not re.search("bill|invoice|charge|refund", str(card["fields"])))
            server.post("answers", key=str(key), row=card["row"], value=value)


def fill_in(path):
    book = openpyxl.load_workbook(path)
    for at, (cell,) in enumerate(book.active.iter_rows(min_row=2, min_col=2, max_col=2)):
        cell.value = ("billing", "bug")[at % 2]
    book.save(path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples(page, cli, serve):
    """All Python runs, as do a walkthrough's commands. Others name files of the reader's own."""
    shutil.copytree(ROOT / "examples", "examples")
    variables, group = {}, typer.main.get_command(app)
    for language, script in blocks(page):
        if language == "python":
            exec(script, variables)
            continue
        for name, *arguments in commands(script):
            if page not in WALKTHROUGHS:
                group.commands[name].make_context(name, arguments)
            elif name == "label":
                server = serve(name, *arguments)
                if server.http.get("project").is_success:
                    label_in_the_page(server)
                assert server.stop() in (0, -15)
            else:
                if name == "tell":
                    fill_in(arguments[-1])
                cli(name, *arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)(.*?)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles
            ], link


def test_the_strategies_page_is_what_the_registry_and_the_figures_give():
    script = runpy.run_path(str(ROOT / "benchmarks" / "strategies.py"))
    assert script["PAGE"].read_text() == script["page"]()


def test_help_begins_with_the_main_path_and_cuts_no_summary(cli):
    shown = cli("--help").out
    assert re.findall(r"^  (\w+)  ", shown, re.M)[:4] == ["label", "status", "export", "model"]
    assert "...\n" not in shown.partition("\n")[2]
    assert re.search(r"Reading the file:\n(.+\n)*  --sep", cli("label", "--help").out)


def test_the_command_lists_every_strategy(cli):
    listed = cli("strategies").out
    assert all(f"  {name} " in listed for name in [*names(), *BATCH_RULES])
