"""Make a project from a file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nextlabel.data.pairs import items_of, questions_of
from nextlabel.errors import NextlabelError
from nextlabel.features.encoder_choice import check_encoder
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
from nextlabel.tasks.preference.pairs_from_table import PairTable, pairs_from_table


@dataclass(frozen=True)
class ProjectConfig:
    """What the user says of a project that is to be made."""

    file: Path
    folder: Path
    classes: Sequence[Any] = ()
    roles: ColumnRoles = field(default_factory=ColumnRoles)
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

    def roles_for(self, table: Table) -> ColumnRoles:
        return self.roles.resolved(table.frame.columns).for_source(self.file)


def create_project(config: ProjectConfig, table: Table, *, fetch: bool = True) -> Store:
    """The project appears whole or not at all; its features are computed afterwards.

    Unless `fetch`, the default encoder too is left until the features are first needed.
    """
    file, folder, classes = config.file, config.folder, config.classes
    roles, task = config.roles_for(table), config.task
    answers = task_settings(task, config.scale, has_classes=bool(classes or config.find))
    paired = pairs_from_table(table, config.pair, roles) if config.pair else None
    if paired and (task != PREFERENCE or config.features):
        raise NextlabelError("--pair goes with the task preference, and not with --features.")
    if paired:
        table, roles = paired.table, paired.roles
    elif task == PREFERENCE and roles.label:
        raise NextlabelError("Answers that the file has already are about pairs: give --pair too.")
    if config.find and not classes and not roles.label:
        classes = with_its_opposite(config.find)
    rows = incoming(file, table, roles.id, roles.label, config.features, classes, task)
    settings = {
        "container": {"kind": FILE},
        "given_features": config.features is not None,
        "encoder": config.encoder,
        "roles": asdict(roles),
        **answers,
    }
    with Store.creating(
        folder, rows.classes, config.audit, config.seed, root_of(file), **settings
    ) as draft:
        positions = np.arange(len(rows.frame))
        draft.add_rows(rows.frame, positions, rows.ids, rows.given, file.name)
        record_images(draft, image_digests(rows.frame, str(root_of(file))))
        like = Answer(0, "label", None, "import", origin=file.name)
        if paired:
            _add_pairs(draft, paired, like)
        if rows.labels is not None:
            record_answers(draft.ledger, range(len(positions)), rows.labels, table.place, like)
            if len(draft.ledger.state.classes.names) > 1:
                draft.ledger.set(closed_classes=True)
        if config.find:
            seek(draft.ledger, config.find)
        if fetch or config.encoder:
            draft.replan()
        elif rows.given is None:
            require_some(draft.corpus.plan())
    return Store.open(folder)


def _add_pairs(store: Store, paired: PairTable, like: Answer) -> None:
    """Where the file answers a pair more than once, each answer is another voice."""
    store.give_pairs(paired.pairs)
    state = store.ledger.state
    detail(f"Found {counted(state.questions, 'distinct pair')} of {counted(state.rows, 'item')}.")
    if paired.labels is None:
        return
    questions, outcomes = questions_of(paired.pairs, store.pairs.seed), store.ledger.state.task
    assert isinstance(outcomes, Outcomes)
    labels = outcomes.as_shown(paired.labels, items_of(questions)[:, 0] != paired.pairs[:, 0])
    times, voices = Counter[int](), defaultdict(list)
    for at, question in enumerate(questions.tolist()):
        voices[times[question]].append(at)
        times[question] += 1
    for turn, some in voices.items():
        record_answers(
            store.ledger,
            questions[some].tolist(),
            [labels[at] for at in some],
            lambda at, some=some: f"Line {paired.lines[some[at]]}",  # type: ignore[misc]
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
        roles = state.settings["roles"] | {name: getattr(asked, name) for name in changes}
        store.ledger.outdate_fits()
        store.ledger.set(roles=roles, encoder=encoder or state.settings["encoder"])
        store.replan(keep_encoders=not encoder)
