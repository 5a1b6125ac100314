"""Rows together with their features, which are made only when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextlabel.data.containers import Rows, count, is_matrix, is_numeric, take
from nextlabel.data.ids import Ids
from nextlabel.data.lazy import LazyRows
from nextlabel.data.pool import Pool, as_pool
from nextlabel.data.sampling import sample_rows
from nextlabel.data.validation import check_finite
from nextlabel.errors import NextlabelError
from nextlabel.features.cache import digest, drop_outdated
from nextlabel.features.columns import CATEGORY, IMAGE, KINDS, NUMBER, TEXT, Column
from nextlabel.features.encoders.choice import choose_encoder, choose_image_encoder, choose_strong
from nextlabel.features.features import Features
from nextlabel.features.fields import FieldFinder, Fields
from nextlabel.features.frames import are_records, as_frame, has_columns
from nextlabel.features.growth import (
    FEWEST_FIRST,
    MOST_IN_PART,
    Growth,
    first_among,
    first_size,
    stage_at,
)
from nextlabel.features.hints import Hint, read_hints
from nextlabel.features.leaks import copies_label
from nextlabel.features.likely_hints import likely_hints
from nextlabel.features.plan import (
    describe_plan,
    offer_hints,
    plan_fields,
    require_some,
    without_counters,
)
from nextlabel.features.recipes import MatrixRecipe, TableRecipe, joined_texts
from nextlabel.features.roles import ColumnRoles, hint_roles
from nextlabel.features.shelf import Shelf, code_version
from nextlabel.features.stored import StoredFeatures, apply_quietly, features_in_lots, load_or_make
from nextlabel.notes import counted

Recipe = TableRecipe | MatrixRecipe
CACHE_FORMAT = 3
LANGUAGE_SAMPLE, MEASURED_ROWS = 500, 100
PLANNED_ROWS, PLANNED_CELLS = 100_000, 2**24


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
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    recipe_of: Callable[[], Recipe] | None = None
    """Where the recipe comes from, if it is not to be learnt from these rows."""
    defers_recipe: bool = False
    """Whether no model may ever be needed, so that only a model should cause an encoder to load."""
    cache: Path | None = None
    cache_key: str = ""
    root: str | None = None
    """The folder in which relative image paths start."""
    from_file: bool = False
    """Whether the rows hold ids, labels and unparsed cells, which no model should be handed."""
    earlier: TableRecipe | None = None
    """The recipe that a new one is to replace, whose encoders it keeps."""
    origin: "Corpus | None" = None
    """The pool whose hints these rows' are read like."""
    growth: Growth | None = field(default=None, init=False)
    """What the size of the `part` goes by. Without it, the part is every row."""
    derived: dict[Any, Any] = field(default_factory=dict, init=False)
    """What models have worked out from these rows alone, kept between fits."""

    @classmethod
    def of(
        cls, pool: Any, features: Any = None, *, by_index: bool = True, **options: Any
    ) -> "Corpus":
        """Check a user's pool. Unless `by_index`, a pandas index is not taken for its ids."""
        rows = as_pool(pool)
        ids = Ids.of(rows) if by_index else Ids(count(rows))
        given = None if features is None else checked_features(features, count(rows))
        check_finite(rows if given is None else given, ids.values)
        return cls(rows, ids, given, **options)

    def __len__(self) -> int:
        return self.ids.size

    def choose_columns(self, use: Sequence[Any], ignore: Sequence[Any], hints: Any = None) -> None:
        roles = ColumnRoles(
            use=[*map(str, use)], ignore=[*map(str, ignore)], hints=hint_roles(hints)
        )
        if (use or ignore) and (not has_columns(self.rows) or self.given is not None):
            raise NextlabelError("use and ignore name columns of a DataFrame, without features=.")
        if roles.hints and not has_columns(self.rows):
            raise NextlabelError(
                "hints names columns of a DataFrame. Put the texts in one with the hints, or pass "
                "a matrix as features= and the hints as the pool."
            )
        if roles != ColumnRoles():
            self.roles = FieldFinder(self.rows).resolved(roles)

    @property
    def fields(self) -> Fields:
        if (key := (Fields, repr(self.roles))) not in self.derived:
            self.derived[key] = Fields.of(self.rows, self.roles)
        return self.derived[key]

    @cached_property
    def hints(self) -> dict[str, Hint]:
        """Each hint column's cells and confidences."""
        known = None if self.origin is None else self.origin.are_logarithms
        return read_hints(self.rows, self.roles.hints, known)

    @property
    def are_logarithms(self) -> dict[str, bool | None]:
        """Of each hint's confidences."""
        return {name: hint.is_logarithmic for name, hint in self.hints.items()}

    def parsed_hints(self, find: Callable[[Any], Any]) -> dict[str, Hint]:
        """The hints as values of the project's kind, which its task's `find` gives."""
        return {name: hint.parsed(find) for name, hint in self.hints.items()}

    @property
    def has_features(self) -> bool:
        """Whether there is anything to learn from besides hints."""
        if not self.roles.hints or not isinstance(recipe := self.recipe, TableRecipe):
            return True
        return bool(recipe.of_kind(*KINDS))

    def learns_from_a_label(self, classes: Sequence[Any]) -> bool:
        """Whether a column in use spells out these classes, which were not known at first."""
        recipe = self.recipe if self.from_file else vars(self).get("recipe")
        if not isinstance(recipe, TableRecipe) or self.roles.use or len(recipe.columns) < 2:
            return False
        frame = recipe.used(self._planned_frame())
        columns = recipe.of_kind(CATEGORY, NUMBER, TEXT)
        return any(copies_label(frame[column.name], None, classes) for column in columns)

    def like(self, rows: Any, features: Any = None) -> "Corpus":
        """New rows, to be read as these are."""
        rows = as_pool(rows)
        if features is not None:
            features = checked_features(features, count(rows))
        elif self.given is not None:
            if not is_numeric(rows):
                raise NextlabelError(
                    "The model learnt from features that were given to it, so it needs those of the "
                    "new rows too: pass them in place of the rows, or with --features."
                )
            features = rows
        check_finite(rows if features is None else features, unread=self.roles.ignore)
        like = replace(self, recipe_of=lambda: self.recipe, cache=None, origin=self.origin or self)
        return replace(like, rows=rows, ids=Ids(count(rows)), given=features)

    def subset(self, positions: np.ndarray) -> "Corpus":
        """Some of the rows, numbered from 0, with the features that they already have."""
        given = None if self.given is None else take(self.given, positions)
        part = self.like(take(self.rows, positions), given)
        if isinstance(vars(self).get("recipe"), TableRecipe) and "features" in vars(self):
            part.features = Pool(self.features.take(positions))
        return part

    @property
    def identity(self) -> Pool:
        if not self.has_features:  # rows are not copies for having the same hints
            return Pool(np.arange(len(self))[:, None])
        return self.features.through(Features.identity)

    @cached_property
    def _planned_rows(self) -> np.ndarray | None:
        """Rows that are not in memory are judged by a sample, and by those that have labels."""
        if not isinstance(self.rows, LazyRows):
            return None
        known = np.arange(0) if self.labels is None else self.labels.is_not_null().arg_true()
        size = min(PLANNED_ROWS, PLANNED_CELLS // self.rows.cells)
        labelled = np.asarray(known)[sample_rows(len(known), size // 4, "plan")]
        return np.union1d(sample_rows(len(self), size, "plan"), labelled).astype(np.int64)

    def _planned_frame(self) -> pl.DataFrame:
        some = self._planned_rows
        return as_frame(self.rows if some is None else take(self.rows, some))

    def plan(self) -> list[Column]:
        """What each column would be taken for."""
        some, labels = self._planned_rows, self.labels
        plan = plan_fields(
            self._planned_frame(),
            self.roles,
            self.earlier.columns if self.earlier else (),
            lambda row: self.ids.at([row if some is None else some[row]])[0],
            self.classes,
            labels if some is None or labels is None else labels.gather(some),
            self.root,
            are_dicts=are_records(self.rows),
        )
        if some is None or self.roles.use:
            return plan
        return without_counters(plan, as_frame(take(self.rows, slice(LANGUAGE_SAMPLE))))

    @cached_property
    def columns(self) -> list[Column]:
        """How each column is read, if the rows are learnt from as a table."""
        if self.given is not None or is_matrix(self.rows):
            return []
        if self.defers_recipe:
            return self.plan()
        return self.recipe.columns if isinstance(self.recipe, TableRecipe) else []

    @cached_property
    def recipe(self) -> Recipe:
        if self.recipe_of is not None:
            return self.recipe_of()
        if self.given is not None:
            return MatrixRecipe.learn(self.given, are_vectors=True)
        if is_matrix(self.rows):
            return MatrixRecipe.learn(self.rows, are_vectors=False)
        plan = self.plan()
        frame = self.fields.read(self._planned_frame(), (column.name for column in plan))
        require_some(plan, self.roles)
        describe_plan(plan)
        offer_hints(plan, likely_hints(frame, self.roles, self.classes) if self.classes else {})
        sample = frame.gather_every(len(frame) // LANGUAGE_SAMPLE + 1)
        texts = joined_texts(sample, plan)
        has_images = any(column.kind == IMAGE for column in plan)
        earlier = self.earlier or TableRecipe([], None, None)
        name = self.encoder
        small = choose_encoder(name, texts, earlier.encoder) if texts else None
        of_images = choose_image_encoder(name, earlier.image_encoder) if has_images else None
        if small and small == earlier.encoder:
            return replace(earlier, columns=plan, image_encoder=of_images)
        return TableRecipe(plan, small, of_images, *choose_strong(name, small))

    @cached_property
    def features(self) -> Pool:
        """A pool that reads as `Features`."""
        if isinstance(self.recipe, MatrixRecipe):
            return Pool(self.rows if self.given is None else self.given).through(self.recipe.apply)
        recipe, rows = self.recipe, self.rows
        key = digest(CACHE_FORMAT, self.cache_key, recipe)
        folder = self.cache and self.cache / f"features-{key}"
        if folder and not folder.exists():
            drop_outdated(folder)
        in_lots = partial(features_in_lots, rows, recipe, self.root, self._first, folder)
        if not isinstance(rows, LazyRows):
            if self._comes_in_parts:
                return Pool(in_lots())
            make = partial(recipe.apply, rows, self.cache, self.root)
            return Pool(load_or_make(folder, make) if folder else make())
        if not (folder and recipe.of_kind(TEXT, IMAGE)):  # a table's are quicker made than read
            make = partial(apply_quietly, recipe, self.root, None)
            return Pool(rows).through(make, width=make(rows.empty).shape[1])
        return Pool(StoredFeatures(rows, recipe, folder, self.root, in_lots()))

    # The part that is encoded so far: see `growth`

    @cached_property
    def _first(self) -> int:
        """How many rows the first part has."""
        if self.origin or self.given is not None or len(self) <= 2 * FEWEST_FIRST:
            return len(self)
        if not (isinstance(recipe := self.recipe, TableRecipe) and recipe.of_kind(TEXT, IMAGE)):
            return len(self)
        return first_size(recipe, take(self.rows, first_among(np.arange(len(self)), MEASURED_ROWS)))

    @property
    def _comes_in_parts(self) -> bool:
        return 2 * self._first < len(self)

    @cached_property
    def _order(self) -> np.ndarray:
        return first_among(np.arange(len(self)), min(len(self) // 2, MOST_IN_PART))

    def grow(self, growth: Growth | None) -> None:
        """At a new `stage`, what models have worked out from the last is dropped."""
        if growth == self.growth and not (growth and growth.is_live and self.part is not None):
            return
        before = self.stage if "part" in vars(self) else None
        self.growth = growth
        vars(self).pop("part", None)
        if before is not None and before != self.stage:
            self.derived.clear()

    @cached_property
    def part(self) -> np.ndarray | None:
        """The random rows that strategies pick from for now. None is every row."""
        if self.growth is None or not self._comes_in_parts:
            return None
        if not self.growth.is_live:
            size = self.growth.size(len(self), self._first)
            return None if size == len(self) else self._order[:size]
        if not len((lots := self.features.data).next_rows()):
            return None
        is_lacking = np.isin(self._order, lots.lacking(self._order))
        return self._order[: max(int(np.append(is_lacking, True).argmax()), self._first)]

    @property
    def stage(self) -> int:
        """How many rows models learn the pool from. A fit holds for one stage."""
        return len(self) if self.part is None else stage_at(len(self.part), self._first)

    @property
    def shelf(self) -> Shelf:
        """For what depends on the rows' features, at this stage."""
        if Shelf not in self.derived:
            recipe = self.recipe if isinstance(self.recipe, TableRecipe) else None
            basis = self.cache and (code_version(), self.cache_key, recipe, self.stage)
            self.derived[Shelf] = Shelf(self.cache and self.cache / f"models-{digest(basis)}")
        return self.derived[Shelf]

    def affordable(self, rows: int) -> int:
        """How many to read of so many random rows that are wanted, which may all need encoding."""
        return rows if self.part is None else min(rows, len(self.part))

    def sample(self, size: int, *purpose: int | str, among: np.ndarray | None = None) -> np.ndarray:
        """Up to `size` random rows in order, from the part as far as may be. A stage keeps its own.

        Labels are mostly of the part, so a sample of the rows without one is not to be taken here.
        """
        if self.part is None:
            places = sample_rows(len(self) if among is None else len(among), size, *purpose)
            return places if among is None else among[places]
        size = min(size, self.stage)
        return np.sort(self.part[:size] if among is None else first_among(among, size))

    def open_in_part(self, closed: np.ndarray, fewest: int) -> np.ndarray | None:
        """Its rows but those `closed`, in order, and more if they are too few. None is every row."""
        if self.part is None:
            return None
        if len(rows := np.setdiff1d(self.part, closed)) >= fewest:
            return rows
        return np.sort(first_among(np.delete(np.arange(len(self)), closed), fewest))

    def encode_part(self) -> None:
        self.features.prepare(slice(None) if self.part is None else self.part)

    def encode_more(self) -> bool:
        """A second or two of the work that is left, the part's first. Whether there was any."""
        if not self._comes_in_parts:
            return False
        rows = (lots := self.features.data).lacking(self._order)[: self._first]
        lots.prepare(rows := rows if len(rows) else lots.next_rows())
        return len(rows) > 0

    @property
    def space(self) -> Pool:
        if not self.has_features:
            return Pool(np.zeros((len(self), 1), np.float32))
        return self.features.through(Features.space)


def checked_features(features: Any, rows: int) -> Rows:
    features = as_pool(features)
    if not is_numeric(features):
        raise NextlabelError(
            "Features must be numbers: an array, a sparse matrix or a numeric frame."
        )
    if count(features) != rows:
        raise NextlabelError(
            f"There are features for {counted(count(features), 'row')}, but {counted(rows, 'row')}."
        )
    return features
