"""Make a project from a file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.pairs import items_of, questions_of
from nextlabel.errors import NextlabelError
from nextlabel.features.encoders.choice import check_encoder
from nextlabel.features.plan import ColumnRoles, require_some
from nextlabel.io.folder import root_of
from nextlabel.io.table import ReadOptions, Table
from nextlabel.learner.importing.image_files import image_digests, record_images
from nextlabel.learner.importing.incoming import incoming
from nextlabel.learner.importing.large_files import read_large
from nextlabel.notes import counted, detail
from nextlabel.project.answers import record_answers
from nextlabel.project.classes import seek, with_its_opposite
from nextlabel.project.parts import FILE
from nextlabel.project.records import Answer
from nextlabel.project.store import Store, check_free
from nextlabel.tasks.kinds import CLASSES, PREFERENCE, task_settings
from nextlabel.tasks.preference.answers import Outcomes
from nextlabel.tasks.preference.pairs_from_table import PairTable, melt


@dataclass(frozen=True)
class ProjectConfig:
    """What the user says of a project that is to be made."""

    file: Path
    folder: Path
    classes: Sequence[Any] = ()
    wishes: ColumnRoles = field(default_factory=ColumnRoles)
    reading: ReadOptions = field(default_factory=ReadOptions)
    features: Path | None = None
    encoder: str | None = None
    find: str | None = None
    audit: float = 0.15
    seed: int = 0
    task: str = CLASSES
    scale: str | None = None
    pair: Sequence[str] = ()
    """The two columns that hold the items, if the file's rows are pairs."""

    def read(self) -> Table:
        check_free(self.folder)
        return read_large(self.file, self.reading)

    def wishes_for(self, table: Table) -> ColumnRoles:
        return self.wishes.resolved(table.frame.columns).for_source(self.file)


def create_project(blueprint: ProjectConfig, table: Table, *, fetch: bool = True) -> Store:
    """The project appears whole or not at all; its features are computed afterwards.

    Unless `fetch`, the default encoder too is left until the features are first needed.
    """
    file, folder, classes = blueprint.file, blueprint.folder, blueprint.classes
    wishes, task = blueprint.wishes_for(table), blueprint.task
    answers = task_settings(task, blueprint.scale, has_classes=bool(classes or blueprint.find))
    melted = melt(table, blueprint.pair, wishes) if blueprint.pair else None
    if melted and (task != PREFERENCE or blueprint.features):
        raise NextlabelError("--pair goes with the task preference, and not with --features.")
    if melted:
        table, wishes = melted.table, melted.wishes
    elif task == PREFERENCE and wishes.label:
        raise NextlabelError("Answers that the file has already are about pairs: give --pair too.")
    if blueprint.find and not classes and not wishes.label:
        classes = with_its_opposite(blueprint.find)
    rows = incoming(file, table, wishes.id, wishes.label, blueprint.features, classes, task)
    settings = {
        "container": {"kind": FILE},
        "given_features": blueprint.features is not None,
        "encoder": blueprint.encoder,
        "wishes": asdict(wishes),
        **answers,
    }
    with Store.creating(
        folder, rows.classes, blueprint.audit, blueprint.seed, root_of(file), **settings
    ) as draft:
        positions = np.arange(len(rows.frame))
        draft.add_rows(rows.frame, positions, rows.ids, rows.given, file.name)
        record_images(draft, image_digests(rows.frame, str(root_of(file))))
        like = Answer(0, "label", None, "import", origin=file.name)
        if melted:
            _add_pairs(draft, melted, like)
        if rows.labels is not None:
            record_answers(draft.ledger, range(len(positions)), rows.labels, table.place, like)
            if len(draft.ledger.state.classes.names) > 1:
                draft.ledger.set(closed_classes=True)
        if blueprint.find:
            seek(draft.ledger, blueprint.find)
        if fetch or blueprint.encoder:
            draft.replan()
        elif rows.given is None:
            require_some(draft.corpus.plan())
    return Store.open(folder)


def _add_pairs(store: Store, melted: PairTable, like: Answer) -> None:
    """Where the file answers a pair more than once, each answer is another voice."""
    store.give_pairs(melted.pairs)
    state = store.ledger.state
    detail(f"Found {counted(state.questions, 'distinct pair')} of {counted(state.rows, 'item')}.")
    if melted.labels is None:
        return
    questions, outcomes = questions_of(melted.pairs, store.pairs.seed), store.ledger.state.task
    assert isinstance(outcomes, Outcomes)
    labels = outcomes.as_shown(melted.labels, items_of(questions)[:, 0] != melted.pairs[:, 0])
    times, voices = Counter[int](), defaultdict(list)
    for at, question in enumerate(questions.tolist()):
        voices[times[question]].append(at)
        times[question] += 1
    for turn, some in voices.items():
        record_answers(
            store.ledger,
            questions[some].tolist(),
            [labels[at] for at in some],
            lambda at, some=some: f"Line {melted.lines[some[at]]}",  # type: ignore[misc]
            like._replace(who=f"answer {turn + 1}" if turn else None),
        )


def change_columns(store: Store, encoder: str | None, **changes: Any) -> None:
    """Learn from other columns, or with another encoder. Labels are not touched."""
    check_encoder(encoder)
    with store.ledger.writing() as state:
        if not store.corpus.from_file or store.corpus.given is not None:
            raise NextlabelError(
                "This project's features were given to it, or it was made in Python."
            )
        if state.settings.get("given_pairs") and changes.keys() - {"dates"}:
            raise NextlabelError("A project made with --pair has no other columns to choose from.")
        asked = ColumnRoles(**changes).resolved(store.corpus.rows.columns)
        wishes = state.settings["wishes"] | {name: getattr(asked, name) for name in changes}
        store.ledger.outdate_fits()
        store.ledger.set(wishes=wishes, encoder=encoder or state.settings["encoder"])
        store.replan(keep_encoders=not encoder)
