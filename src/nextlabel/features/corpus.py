"""Rows together with their features, which are made only when first needed."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nextlabel.errors import NextlabelError
from nextlabel.features.cache import digest, load_arrays, save_arrays
from nextlabel.features.columns import CATEGORY, IMAGE, NUMBER, TEXT, Column
from nextlabel.features.encoder import choose_encoder, choose_image_encoder
from nextlabel.features.features import Features
from nextlabel.features.frames import as_frame
from nextlabel.features.leaks import copies_label
from nextlabel.features.plan import Wishes, describe_plan, plan_columns, require_some
from nextlabel.features.recipes import MatrixRecipe, TableRecipe, joined_texts
from nextlabel.notes import counted
from nextlabel.pools.containers import Rows, as_rows, count, is_frame, is_matrix, is_numeric, take
from nextlabel.pools.finite import check_finite
from nextlabel.pools.ids import Ids
from nextlabel.pools.pool import Pool

Recipe = TableRecipe | MatrixRecipe
CACHE_FORMAT = 1
LANGUAGE_SAMPLE = 500


@dataclass(eq=False)
class Corpus:
    rows: Rows
    """As the user gave them, for showing and for the user's own pipeline."""
    ids: Ids
    given: Rows = None
    """The user's own features, which take the place of the rows for every model."""
    encoder: str | None = None
    classes: Sequence[Any] = ()
    labels: pl.Series | None = None
    """Any labels known from the start, to find columns that copy them."""
    wishes: Wishes = field(default_factory=Wishes)
    recipe_of: Callable[[], Recipe] | None = None
    """Where the recipe comes from, if it is not to be learnt from these rows."""
    cache: Path | None = None
    cache_key: str = ""
    root: str | None = None
    """The folder in which relative image paths start."""
    from_file: bool = False
    """Whether the rows hold ids, labels and unparsed cells, which no model should be handed."""
    derived: dict[Any, Any] = field(default_factory=dict, init=False)
    """What models have worked out from these rows alone, kept between fits."""

    @classmethod
    def of(cls, pool: Any, features: Any = None, **options: Any) -> "Corpus":
        """Check a user's pool."""
        rows = as_rows(pool)
        ids = Ids.of(rows)
        given = None if features is None else checked_features(features, count(rows))
        check_finite(rows if given is None else given, ids.values)
        return cls(rows, ids, given, **options)

    def __len__(self) -> int:
        return self.ids.size

    def choose_columns(self, use: Sequence[Any], ignore: Sequence[Any]) -> None:
        if not use and not ignore:
            return
        if not is_frame(self.rows) or self.given is not None:
            raise NextlabelError("use and ignore name columns of a DataFrame, without features=.")
        wishes = Wishes(use=list(map(str, use)), ignore=list(map(str, ignore)))
        self.wishes = wishes.resolved([str(name) for name in self.rows.columns])

    def learns_from_a_label(self, classes: Sequence[Any]) -> bool:
        """Whether a column in use spells out these classes, which were not known at first."""
        recipe = self.recipe if self.from_file else vars(self).get("recipe")
        if not isinstance(recipe, TableRecipe) or self.wishes.use or len(recipe.columns) < 2:
            return False
        frame = as_frame(self.rows)
        return any(
            copies_label(frame[c.name], None, classes)
            for c in recipe.of_kind(CATEGORY, NUMBER, TEXT)
        )

    def like(self, rows: Any, features: Any = None) -> "Corpus":
        """New rows, to be read as these are."""
        rows = as_rows(rows)
        if features is not None:
            features = checked_features(features, count(rows))
        elif self.given is not None:
            if not is_numeric(rows):
                raise NextlabelError(
                    "The model learnt from features that were given to it, so it needs those of the "
                    "new rows too: pass them in place of the rows, or with --features."
                )
            features = rows
        check_finite(rows if features is None else features)
        return replace(
            self,
            rows=rows,
            ids=Ids(count(rows)),
            given=features,
            recipe_of=lambda: self.recipe,
            cache=None,
        )

    def subset(self, positions: np.ndarray) -> "Corpus":
        """Some of the rows, numbered from 0, with the features that they already have."""
        given = None if self.given is None else take(self.given, positions)
        part = self.like(take(self.rows, positions), given)
        if isinstance(vars(self).get("recipe"), TableRecipe) and "features" in vars(self):
            part.features = Pool(self.features.take(positions))
        return part

    @property
    def identity(self) -> Pool:
        return self.features.through(Features.identity)

    def plan(self) -> list[Column]:
        """What each column would be taken for."""
        return plan_columns(
            as_frame(self.rows),
            self.wishes,
            lambda row: self.ids.at([row])[0],
            self.classes,
            self.labels,
            self.root,
        )

    @cached_property
    def recipe(self) -> Recipe:
        if self.recipe_of is not None:
            return self.recipe_of()
        if self.given is not None:
            return MatrixRecipe.learn(self.given, are_vectors=True)
        if is_matrix(self.rows):
            return MatrixRecipe.learn(self.rows, are_vectors=False)
        frame, plan = as_frame(self.rows), self.plan()
        require_some(plan)
        describe_plan(plan)
        sample = frame.gather_every(len(frame) // LANGUAGE_SAMPLE + 1)
        texts = [sample[column.name] for column in plan if column.kind == TEXT]
        return TableRecipe(
            plan,
            choose_encoder(self.encoder, joined_texts(texts)) if texts else None,
            choose_image_encoder(self.encoder) if any(c.kind == IMAGE for c in plan) else None,
        )

    @cached_property
    def features(self) -> Pool:
        """A pool that reads as `Features`."""
        if isinstance(self.recipe, MatrixRecipe):
            return Pool(self.rows if self.given is None else self.given).through(self.recipe.apply)
        if self.cache is None:
            return Pool(self.recipe.apply(self.rows, None, self.root))
        return Pool(self._cached(self.recipe, self.cache))

    @property
    def space(self) -> Pool:
        return self.features.through(Features.space)

    def _cached(self, recipe: TableRecipe, cache: Path) -> Features:
        key = digest(CACHE_FORMAT, self.cache_key, recipe, recipe.usable_encoders())
        folder = cache / f"features-{key}"
        names = ("table", "vectors", "opening", "data", "indices", "indptr", "shape", "sources")
        if found := load_arrays(folder, names):
            parts = found["data"], found["indices"], found["indptr"]
            words = sparse.csr_array(parts, shape=tuple(found["shape"]))
            return Features(
                found["table"],
                found["vectors"],
                words,
                found["opening"],
                tuple(found["sources"].tolist()),
            )
        made = recipe.apply(self.rows, cache, self.root)
        for outdated in cache.glob("features-*"):
            if outdated != folder:
                shutil.rmtree(outdated, ignore_errors=True)
        words = made.sparse
        arrays = (made.table, made.vectors, made.opening, words.data, words.indices, words.indptr)
        shapes = np.array(words.shape), np.array(made.sources, np.int64)
        save_arrays(folder, dict(zip(names, (*arrays, *shapes), strict=True)))
        return made


def checked_features(features: Any, rows: int) -> Rows:
    features = as_rows(features)
    if not is_numeric(features):
        raise NextlabelError(
            "Features must be numbers: an array, a sparse matrix or a numeric frame."
        )
    if count(features) != rows:
        raise NextlabelError(
            f"There are features for {counted(count(features), 'row')}, but {counted(rows, 'row')}."
        )
    return features
