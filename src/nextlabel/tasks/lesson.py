"""What a kind supplies so that its model can be shipped: a student's targets, and how to score it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import logit

from nextlabel.errors import NextlabelError
from nextlabel.evaluation.statistics.intervals import Interval, design_effect, proportion
from nextlabel.evaluation.statistics.thresholds import shares_of_risk
from nextlabel.features.columns import IMAGE, KINDS, NUMBER, Column
from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.encoder import ENGLISH, FORMER_ENGLISH, Encoder
from nextlabel.features.images import THUMBNAIL
from nextlabel.features.recipes import MOST_SPARSE_TABLE_COLUMNS, MatrixRecipe, TableRecipe
from nextlabel.project import LedgerTask
from nextlabel.runner.model import Model
from nextlabel.runner.reader import Read
from nextlabel.tasks.trainer import Snapshot, Trainer

Said = Sequence[dict[str, Any]]
"""What a folder predicts for some rows, before it has a level."""
SMALL, LARGE = SIZES = "small", "large"
"""A large folder reads texts with the strong encoder."""
SUREST = 1e-6
THRESHOLDS, SLIPS = 100, 0.15
"""However sure a model is, that share of the allowed errors is expected: people slip too."""
HOPE = 0.5
"""Picked labels are the hard ones, so a teacher expects more errors on confident rows than it makes.
The test starts where this share of them would be proved soonest. Stricter starts stand behind it."""


class Levels(NamedTuple):
    """The values that a promise chooses among, strictest first. They owe nothing to its sample."""

    values: list[float]
    shares: list[float]
    """Of the risk."""
    errors: list[float]
    """The rate that each is forecast to have."""


class Lesson(ABC):
    """A kind supplies `runner`, `targets`, `link` and `terms`. The rest suits answers that are right
    or wrong, with a threshold on their confidence."""

    runner: ClassVar[type[Model]]
    level: ClassVar[str] = "threshold"
    """The setting of the folder that a promise chooses."""
    claim: ClassVar[str] = "of the labels that it gives are right"
    scored: ClassVar[str] = "{} were right"
    figure: ClassVar[str] = "{:.1%}"
    takes_made_up_rows: ClassVar[bool] = True
    """Whether its teacher reads only a corpus's rows and features, and says one thing of each row."""

    def __init__(self, trainer: Trainer, size: str = SMALL) -> None:
        self.trainer, self.size = trainer, size

    @property
    def task(self) -> LedgerTask:
        return self.trainer.ledger.state.task

    # Teaching

    def recipe(self, corpus: Corpus) -> TableRecipe:
        """The columns in use, and no others. A matrix is a table whose columns are numbered."""
        if corpus.given is not None:
            raise NextlabelError(
                "This model learnt from features that you gave it, which a folder could not make from "
                "raw rows. To ship it, make a project that has those features as a column of vectors."
            )
        if not corpus.has_features:
            raise NextlabelError(
                "This project has only hints to learn from, and a folder is for rows that have none. "
                "Give it a column to learn from, such as the text that the hints were made from."
            )
        if not isinstance(recipe := corpus.recipe, MatrixRecipe):
            columns = recipe.of_kind(*KINDS)
            if recipe.image_encoder is None:
                columns = [replace(c, width=THUMBNAIL) if c.kind == IMAGE else c for c in columns]
            return replace(recipe, columns=columns)
        if recipe.centre is None:
            raise NextlabelError(
                f"A folder cannot read a sparse matrix of over {MOST_SPARSE_TABLE_COLUMNS} columns. "
                "Make the project from the texts or the table that the matrix was made from."
            )
        scales = np.full(recipe.width, recipe.width**-0.5) if recipe.scale is None else recipe.scale
        terms = enumerate(zip(recipe.centre.tolist(), scales.tolist(), strict=True))
        columns = [
            Column(str(at), NUMBER, centre=[centre], scale=[scale]) for at, (centre, scale) in terms
        ]
        return TableRecipe(columns, None, None)

    def text_encoder(self, recipe: TableRecipe) -> Encoder | None:
        if self.size == SMALL:
            return recipe.encoder
        if recipe.strong_encoder is None:
            how = ", or first run `nextlabel columns PROJECT --encoder strong`"
            raise NextlabelError(
                "A large model reads English text with the strong encoder, which this project does "
                f"not use. Leave out the size{how * (recipe.encoder in (ENGLISH, FORMER_ENGLISH))}."
            )
        return recipe.strong_encoder

    def settings(self) -> dict[str, Any]:
        """What its reader needs to know, besides the columns."""
        return {}

    def affordable(self, order: np.ndarray) -> np.ndarray:
        """As many of the project's rows as the student can learn from."""
        return order

    @abstractmethod
    def targets(self, snapshot: Snapshot, corpus: Corpus, read: Read | None = None) -> np.ndarray:
        """What the teacher says, for each line of the student's inputs. Made-up rows have no `read`."""

    @staticmethod
    @abstractmethod
    def link(outputs: np.ndarray) -> np.ndarray:
        """From the student's outputs to the targets' scale. It must be the loss's canonical link."""

    @staticmethod
    def unbounded(targets: np.ndarray) -> np.ndarray:
        """On a scale where effects add up. This suits probabilities."""
        return logit(targets.astype(float).clip(SUREST, 1 - SUREST))

    @abstractmethod
    def terms(self, snapshot: Snapshot, outputs: np.ndarray) -> dict[str, Any]:
        """What `decode` needs to know. The student gave these outputs for the snapshot's corpus."""

    # Measuring. A truth is a value, or None for a row that was skipped or is disputed.

    def levels(self, said: Said, guesses: np.ndarray, allowed: float) -> Levels:
        """From rows outside the sample. The teacher's `guesses` for them forecast the errors."""
        own = np.array([one["confidence"] for one in said])
        theirs = np.where(np.isnan(guesses["certainty"]), own, guesses["certainty"])
        agree = self._are_right(said, guesses["value"].tolist())
        doubts = np.where(agree, 1 - theirs, theirs.clip(0.5))
        is_familiar = np.array([not one["unfamiliar"] for one in said])
        sure, doubts = (one[is_familiar] if is_familiar.any() else one for one in (own, doubts))
        values = np.unique(np.sort(sure)[np.arange(THRESHOLDS) * len(sure) // THRESHOLDS])[::-1]
        values[-1] = 0
        given = sure >= values[:, None]
        errors = given @ doubts / given.sum(axis=1) + SLIPS * allowed
        shares = shares_of_risk(given.mean(axis=1), HOPE * errors, allowed)
        return Levels(values.tolist(), shares.tolist(), errors.tolist())

    def trials(
        self, said: Said, truths: Sequence[Any], levels: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """`(levels, rows)` twice: whether a row gets a label, and whether that is wrong."""
        sure = np.array([-1 if one["unfamiliar"] else one["confidence"] for one in said])
        given = sure >= np.array(levels)[:, None]
        return given, given & ~self._are_right(said, truths)

    def score(
        self, said: Said, truths: Sequence[Any], groups: np.ndarray | None = None
    ) -> Interval:
        """For rows that all have a label and a truth."""
        hits = (right := self._are_right(said, truths).astype(int)).sum()
        return proportion(int(hits), len(right) - int(hits), effect=design_effect(right, groups))

    def in_words(self, score: Interval, with_interval: bool = False) -> str:
        number = self.figure.format
        return self.scored.format(score.spelt(number) if with_interval else number(score.value))

    def remarks(self, said: Said) -> list[str]:
        """What else a user must know of the labels that some rows were given."""
        return []

    def likeness(self, said: Said, guesses: Sequence[Any]) -> str:
        """In words, for rows that all have a label and the teacher's value."""
        share = self.score(said, guesses).spelt("{:.0%}".format)
        return f"the two gave the same label to {share}"

    def _are_right(self, said: Said, truths: Sequence[Any]) -> np.ndarray:
        name_of = self.task.name_of
        pairs = zip(said, truths, strict=True)
        return np.array([t is not None and one["label"] == name_of(t) for one, t in pairs], bool)
