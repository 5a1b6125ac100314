"""Whatever is done in whatever order, the labels are those that a person gave to today's content."""

import csv
import io
import random
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import nextlabel as nl
from nextlabel.cli import main

ROWS = 40
NAMES = ["red", "green", "blue", "grey", "pink"]
seeds = st.integers(0, 2**16).map(random.Random)


def dropping(*names):
    return lambda rows, _: [{k: v for k, v in row.items() if k not in names} for row in rows]


def respelling(column, spell):
    return lambda rows, _: [
        row | {column: spell(row[column])} if row.get(column) else row for row in rows
    ]


def rounding(cell):
    return cell if cell.endswith("%") else f"{float(cell):.0%}"


SPREADSHEET = {
    "drop the source": dropping("nl_source"),
    "drop the confidence": dropping("nl_confidence"),
    "drop the stamp": dropping("nl_project"),
    "drop the cells": dropping("id", "text"),
    "sort": lambda rows, _: sorted(rows, key=lambda row: row["nl_label"]),
    "filter": lambda rows, chance: chance.sample(rows, max(len(rows) // 2, 1)),
    "round": respelling("nl_confidence", rounding),
    "clear the confidence": respelling("nl_confidence", lambda cell: ""),
    "capitals": respelling("nl_label", str.upper),
    "strip zeros": respelling("nl_id", lambda cell: str(int(cell))),
}


@dataclass
class Paper:
    """A sheet or an export, with what the project was like when it was written."""

    rows: list[dict]
    texts: dict[int, str]
    meanings: dict[str, int]


class Project(RuleBasedStateMachine):
    """The truth is `given`: for each row and text, the meaning that the person last gave it."""

    @initialize(seed=seeds)
    def begin(self, seed):
        self.folder, self.files = Path(mkdtemp(dir=".")), 0
        self.project = self.folder / "p"
        self.texts = {at: f"{NAMES[at % 3]} w{at} w{seed.randrange(9)}" for at in range(ROWS)}
        self.first_texts = dict(self.texts)
        self.meanings, self.merged, self.last_meaning = (
            dict(zip(NAMES, range(3), strict=False)),
            {},
            2,
        )
        self.papers, self.told = [], []
        self.run(
            "init",
            self.as_file(self.texts),
            "-p",
            self.project,
            "--id",
            "id",
            "--classes",
            "red,green,blue",
        )
        self.learner = nl.open(self.project)
        self.learner.tell([f"{at:02}" for at in range(6)], NAMES[:3] * 2)
        self.given = {(at, self.texts[at]): at % 3 for at in range(6)}

    def run(self, *arguments, may_refuse=False):
        with redirect_stderr(said := io.StringIO()):
            try:
                main(list(map(str, arguments)))
            except SystemExit as stop:
                code = stop.code
        assert may_refuse or not code, said.getvalue()
        return not code

    def new_file(self):
        self.files += 1
        return self.folder / f"{self.files}.csv"

    def write(self, rows):
        with (path := self.new_file()).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def as_file(self, texts):
        return self.write([{"id": f"{at:02}", "text": text} for at, text in texts.items()])

    def today(self, meaning):
        while meaning in self.merged:
            meaning = self.merged[meaning]
        return meaning

    def take_out(self, *command):
        self.run(command[0], self.project, *command[1:], "-o", path := self.new_file())
        with path.open(newline="", encoding="utf-8-sig") as file:
            if rows := list(csv.DictReader(file)):
                self.papers.append(Paper(rows, dict(self.texts), dict(self.meanings)))

    @rule(k=st.integers(1, 6))
    def ask(self, k):
        self.take_out("ask", "-k", k, "--strategy", "random")

    @rule(how=st.sampled_from([(), (), ("--no-guesses",), ("--labels-only",)]))
    def export(self, how):
        self.take_out("export", *how)

    @precondition(lambda self: self.papers)
    @rule(seed=seeds, steps=st.lists(st.sampled_from(list(SPREADSHEET)), max_size=4))
    def fill_in_and_tell(self, seed, steps):
        paper = self.papers.pop(seed.randrange(len(self.papers)))
        is_sheet, answers = "nl_source" not in paper.rows[0], {}
        for row in paper.rows if is_sheet else seed.sample(paper.rows, min(3, len(paper.rows))):
            name = seed.choice(list(paper.meanings))
            if self.today(paper.meanings[name]) != self.today(paper.meanings.get(row["nl_label"])):
                row["nl_label"], answers[int(row["nl_id"])] = name, paper.meanings[name]
        rows = paper.rows
        for step in steps:
            rows = SPREADSHEET[step](rows, seed)
        if self.run("tell", self.project, path := self.write(rows), may_refuse=True):
            self.told.append(path)
            # Without its cells, an answer to a row that has ever changed may be asked again.
            again = () if "text" in rows[0] else self.learner.ledger.state.consensus.changed_rows()
            for at in answers.keys() & {int(row["nl_id"]) for row in rows}:
                if at in again and paper.texts[at] == self.texts[at]:
                    continue
                self.given[at, paper.texts[at]] = answers[at]

    @precondition(lambda self: self.told)
    @rule(seed=seeds)
    def tell_again(self, seed):
        self.run("tell", self.project, seed.choice(self.told), may_refuse=True)

    @rule(seed=seeds)
    def add(self, seed):
        some = seed.sample(list(self.first_texts), 4)
        texts = {at: f"{seed.choice(NAMES)} v{self.files} w{at}" for at in [*some, len(self.texts)]}
        texts[some[0]] = self.first_texts[some[0]]
        self.run("add", self.project, self.as_file(texts))
        self.texts |= texts

    @rule(seed=seeds, action=st.sampled_from(["add", "rename", "merge"]))
    def change_classes(self, seed, action):
        first, second = seed.sample(list(self.meanings), 2)
        unused = [name for name in NAMES if name not in self.meanings]
        if action == "merge" and len(self.meanings) > 2:
            self.learner.merge_classes([first], second)
            self.merged[self.meanings.pop(first)] = self.meanings[second]
        elif action == "rename" and unused:
            self.learner.rename_class(first, unused[0])
            self.meanings[unused[0]] = self.meanings.pop(first)
        elif unused:
            self.learner.add_classes(unused[0])
            self.meanings[unused[0]] = self.last_meaning = self.last_meaning + 1

    @invariant()
    def the_labels_are_those_given(self):
        names = {meaning: name for name, meaning in self.meanings.items()}
        expected = {
            f"{at:02}": names[self.today(meaning)]
            for (at, text), meaning in self.given.items()
            if self.texts[at] == text
        }
        assert self.learner.labels == nl.open(self.project).labels == expected
        assert not self.learner.status().imported


TestProject = Project.TestCase
TestProject.settings = settings(max_examples=30, stateful_step_count=30, phases=[Phase.generate])
