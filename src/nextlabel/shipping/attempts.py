"""An attempt at a promise: a model that is frozen while its sample is answered.

The ledger counts the attempts, since each spends some of the risk. The latest one's files are kept
in the cache. Without them, the next run is a new attempt.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from importlib.metadata import version
from typing import Any

from nextlabel.features.cache import digest
from nextlabel.features.recipes import TableRecipe
from nextlabel.io.atomic import atomically
from nextlabel.project import State
from nextlabel.runner.model import FORMAT
from nextlabel.shipping.folder import Files, about_of, with_about
from nextlabel.shipping.holdout import Holdout, seen_before_picks
from nextlabel.tasks.lesson import Levels
from nextlabel.tasks.project import Project

TERMS, NEWS = "attempt.json", 0.1
"""A model is kept until that share of its labels is new or changed."""


@dataclass(frozen=True, eq=False)
class Frozen:
    number: int
    files: Files
    levels: Levels
    seen: list[int]
    """The sample's rows whose answers may have steered its training."""


def _basis(project: Project, precision: float, size: str) -> str:
    """All that must be as it was for a model to be tested further."""
    state = project.ledger.state
    recipe = project.store.corpus.recipe
    about = (
        len(state.arrivals),
        list(state.classes.names),  # their keys, as a new name changes no answer
        state.settings.roles,
        recipe.without_strong() if isinstance(recipe, TableRecipe) else recipe,
    )
    return digest(version("nextlabel"), FORMAT, precision, size, repr(project.estimator), *about)


def _labels(state: State, holdout: Holdout) -> list[str]:
    unseen = {*holdout.barred.tolist(), *state.withheld.tolist()}
    return [digest(row, value) for row, value in state.labels.items() if row not in unseen]


def _checksum(files: Files) -> str:
    return blake2b(b"".join(files[name] for name in sorted(files)), digest_size=16).hexdigest()


def kept_attempt(project: Project, precision: float, size: str, holdout: Holdout) -> Frozen | None:
    state, basis = project.ledger.state, _basis(project, precision, size)
    attempts = list(enumerate(state.settings.promises, 1))
    if not (same := [entry for entry in attempts if entry[1]["basis"] == basis]):
        return None
    number, record = same[-1]
    files = dict(project.frozen_models.get(basis, {}))
    if project.store.folder:
        with suppress(OSError):
            folder = project.store.folder / "cache" / f"model-{basis}"
            files = {path.name: path.read_bytes() for path in folder.iterdir()}
    if _checksum(files) != record["checksum"]:
        return None
    terms = json.loads(files.pop(TERMS))
    if len({*terms["labels"]} ^ {*_labels(state, holdout)}) > NEWS * len(terms["labels"]):
        return None
    if "classes" in about_of(files):
        files = with_about(files, classes=state.classes.listed)
    return Frozen(number, files, Levels(*terms["levels"]), terms["seen"])


def begin_attempt(
    project: Project, precision: float, size: str, holdout: Holdout, files: Files, levels: Levels
) -> Frozen:
    """It is recorded before any of the sample's answers is looked at."""
    basis, seen = _basis(project, precision, size), seen_before_picks(project.ledger, holdout)
    terms = {"levels": levels, "seen": seen, "labels": _labels(project.ledger.state, holdout)}
    kept = files | {TERMS: json.dumps(terms).encode()}
    if project.store.folder:
        (cache := project.store.folder / "cache").mkdir(exist_ok=True)
        folder, earlier = cache / f"model-{basis}", project.ledger.state.settings.promises
        for outdated in (one["basis"] for one in earlier if one["precision"] == precision):
            shutil.rmtree(cache / f"model-{outdated}", ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)
        with atomically(folder) as draft:
            draft.mkdir()
            for name, content in kept.items():
                (draft / name).write_bytes(content)
    else:
        project.frozen_models[basis] = kept
    with project.ledger.writing() as state:
        record: dict[str, Any] = {
            "precision": precision,
            "basis": basis,
            "checksum": _checksum(kept),
        }
        project.ledger.set(promises=(promises := [*state.settings.promises, record]))
    return Frozen(len(promises), files, levels, seen)
