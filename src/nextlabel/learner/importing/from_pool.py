"""A project for a pool that a program hands over."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.ids import as_list, id_text
from nextlabel.errors import NextlabelError, quoted
from nextlabel.features.corpus import Corpus
from nextlabel.project.groups import first_rows, grouping, record_groups
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.parts import as_stored, container_of, same_rows
from nextlabel.project.settings import Settings
from nextlabel.tasks.project import Project


def project_of_pool(
    folder: Path | None,
    corpus: Corpus,
    settings: Settings,
    classes: Sequence[Any],
    group: Any,
    pairs: Any,
    audit: float | None,
    seed: int | None,
) -> Project:
    """With a folder, running the same program again goes on where it stopped."""
    groups, given = grouping(corpus, group), (audit, seed, settings.task, settings.scale)
    settings = replace(settings, audit=audit or 0.0, seed=seed or 0)
    settings = replace(
        settings,
        encoder=corpus.encoder,
        roles=corpus.roles,
        given_features=corpus.given is not None,
    )

    def relate_rows(project: Project) -> Project:
        if groups is not None and not len(
            project.ledger.state.groups
        ):  # a column's come with the rows
            record_groups(project.ledger, groups)
        if pairs is not None:
            project.questions.restrict_to(pairs)
        return project

    if folder is None:
        return relate_rows(Project.in_memory(corpus, settings, classes))
    if is_new := not (folder / FILE_NAME).exists():
        settings = replace(settings, container=container_of(corpus.rows))
        with Project.creating(folder, settings, classes, Path.cwd()) as draft:
            ids = None if corpus.ids.values is None else as_list(corpus.ids.values)
            draft.add_rows(corpus.rows, np.arange(len(corpus)), ids, corpus.given, None)
            relate_rows(draft)
    project = Project.open(folder)
    if not is_new:
        _check_same(project, corpus, classes, groups, pairs, given)
    project.adopt(corpus.rows, corpus.ids, corpus.given)
    return project


def _check_same(
    project: Project,
    corpus: Corpus,
    classes: Sequence[Any],
    groups: pl.Series | None,
    pairs: Any,
    given: tuple[Any, ...],
) -> None:
    def id_texts(of: Corpus) -> list[str] | None:
        return None if of.ids.values is None else [id_text(value) for value in of.ids.values]

    stored, state = project.corpus, project.ledger.state
    differs = None
    if id_texts(stored) != id_texts(corpus) or not same_rows(stored.rows, corpus.rows):
        differs = "other rows"
    elif (stored.given is None) != (corpus.given is None) or (
        stored.given is not None and not same_rows(stored.given, as_stored(corpus.given))
    ):
        differs = "other features"
    if groups is not None and not np.array_equal(first_rows(groups), state.groups):
        differs = "other groups"
    own = state.settings
    kept = {"audit": own.audit, "seed": own.seed, "task": own.task, "scale": own.scale}
    for (name, ours), theirs in zip(kept.items(), given, strict=True):
        if theirs not in (None, ours):
            differs = f"{name}={ours}"
    for name in classes:
        if state.classes.find(name) is None:
            differs = f"no class {quoted(name)}"
    if not differs and pairs is not None and not project.questions.is_restricted_to(pairs):
        differs = "other pairs"
    if differs:
        raise NextlabelError(
            f"{project.folder} is a project with {differs}. Open it with nl.open, or choose another path."
        )
