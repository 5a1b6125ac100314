"""The manual's examples work as written."""

import operator
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
import typer

import nextlabel as nl
from nextlabel.cli import app
from nextlabel.query.registry import BATCH_RULES
from nextlabel.query.strategy import names

ROOT = Path(__file__).parent.parent
WALKTHROUGHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
PAGES = [*WALKTHROUGHS, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PRODUCTS = "(team|starter) plan|new seats|extra storage|yearly licence"
SCREENS = "dashboard|calendar view|mobile app|report editor|search page"
EXERCISE_AND_SLEEP = "(walking|yoga|swimming|training) on (sleep|insomnia)"


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL)


def commands(script):
    lines = re.findall(r"(?:^|&& |\| )nextlabel (.*)", script.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def answer(task, row):
    """What a careful person would say of a row of the example files."""
    if "reply" in row:
        return "pass" if re.search("billing|invoice|charge|refund", row["reply"]) else "fail"
    text = row.get("message") or row.get("text") or row["title"]
    if "title" in row:
        return "include" if re.search(EXERCISE_AND_SLEEP, text) else "exclude"
    if task == "spans":
        marks = re.finditer(f"(?P<product>{PRODUCTS})|(?P<screen>{SCREENS})", text)
        return [{"start": one.start(), "end": one.end(), "label": one.lastgroup} for one in marks]
    topics = {"billing": PRODUCTS, "bug": SCREENS, "urgent": "urgent"}
    tags = [name for name, words in topics.items() if re.search(words, text)]
    return tags if task == "multilabel" else next((t for t in tags if t != "urgent"), "other")


def label_in_place_of_the_page(site, project, **_):
    """Until "Done", or without a goal for a while. The page's own tests drive it in a browser."""
    learner = nl.Learner(project)
    task = learner.status().task

    def person(rows):
        return [answer(task, row) for row in rows.to_dicts()]

    learner.run(person, budget=None if learner.goal else 60, batch=20)
    if learner.goal:
        export = learner.export()
        is_right = map(operator.eq, export["nl_label"].to_list(), person(export))
        assert learner.progress().done
        assert sum(is_right) >= learner.goal * len(export)


def fill_in(path):
    book = openpyxl.load_workbook(path)
    header, *lines = book.active.iter_rows()
    for line in lines:
        row = {name.value: cell.value for name, cell in zip(header, line, strict=True)}
        line[1].value = answer("classes", row)
    book.save(path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples(page, cli, monkeypatch):
    """All Python runs, as do a walkthrough's commands. Others name files of the reader's own."""
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr("nextlabel.web.server.serve", label_in_place_of_the_page)
    variables, group = {}, typer.main.get_command(app)
    for language, script in blocks(page):
        if language == "python":
            exec(script, variables)
            continue
        for name, *arguments in commands(script):
            if page not in WALKTHROUGHS:
                group.commands[name].make_context(name, arguments)
                continue
            if name == "tell":
                fill_in(arguments[-1])
            is_short = name == "model" and "# asks for more answers" in script
            cli(name, *arguments, fails="more answers" if is_short else None)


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


def test_the_site_has_every_page_and_public_name_and_loads_nothing_from_elsewhere():
    """A warning fails the build. A broken link is one, and so is a page that the README omits."""
    build = [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", ROOT / "docs", "site"]
    subprocess.run(build, check=True)
    api = Path("site/api.html").read_text("utf-8")
    assert all(f'id="nextlabel.{name}"' in api for name in [*dir(nl), "Learner.ask"])
    assert "--max-cost" in Path("site/commands.html").read_text("utf-8")
    for file in [*Path("site").rglob("*.html"), *Path("site").rglob("*.css")]:
        loads = r"""(src=|<link[^>]*href=|url\(|@import )["']?(https?:)?//"""
        assert not re.search(loads, file.read_text("utf-8")), file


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
