"""When the strong encoder joins the small one. It goes by counts, so a seed gives the same picks."""

import os
from dataclasses import replace

import numpy as np

from nextlabel.data.containers import take
from nextlabel.data.lazy import LazyRows
from nextlabel.data.sampling import sample_rows
from nextlabel.features.corpus import Corpus
from nextlabel.features.encoders.choice import try_loading
from nextlabel.features.encoders.encoder import MEGABYTES, STRONG
from nextlabel.features.encoders.hub import cached_folder
from nextlabel.features.recipes import TableRecipe
from nextlabel.notes import announce, detail

SWITCH = "NEXTLABEL_STRONG_ENCODER"
TO_DECLINE = "To do without it, run `nextlabel columns PROJECT --encoder small` (encoder=)"
MOST_ROWS, MOST_CHARACTERS, MEASURED_ROWS = 30_000, 5_000_000, 500
FEWEST_ANSWERS, CHARACTERS_FOR_AN_ANSWER = 10, 50_000
"""A core encodes so many in about the time that a person takes to answer."""


def answers_before_strong(corpus: Corpus) -> int | None:
    """None if it is not to come: it is in use, declined or too slow for so much text."""
    is_declined = os.environ.get(SWITCH, "").lower() in ("0", "no", "off", "false")
    if is_declined or corpus.origin or corpus.given is not None or len(corpus) > MOST_ROWS:
        return None
    if isinstance(corpus.rows, LazyRows):
        return None
    if not (isinstance(recipe := corpus.recipe, TableRecipe) and recipe.awaits_strong):
        return None
    if STRONG not in corpus.derived:
        sample = take(corpus.rows, sample_rows(len(corpus), MEASURED_ROWS, "strong"))
        lengths = list(map(len, recipe.texts(recipe.used(sample))))
        corpus.derived[STRONG] = int(len(corpus) * np.mean(lengths))
    if (characters := corpus.derived[STRONG]) > MOST_CHARACTERS:
        return None
    return max(FEWEST_ANSWERS, characters // CHARACTERS_FOR_AN_ANSWER)


def download_to_come() -> str | None:
    """In words, unless it is on this machine already."""
    if cached_folder(STRONG.name, str(STRONG.revision), STRONG.files):
        return None
    return f"a download of {MEGABYTES[STRONG.name]} MB"


def with_strong(corpus: Corpus) -> TableRecipe | None:
    """The corpus's recipe with the strong encoder, which is fetched now. None if that fails."""
    assert isinstance(corpus.recipe, TableRecipe)
    added = "A stronger encoder will now be added, so that fewer labels are needed."
    if download_to_come():
        announce(f"{added} {TO_DECLINE}, or set {SWITCH}=0.")
    else:  # reading the rows again can still take minutes
        detail(f"{added} It must read the rows once. {TO_DECLINE}.")
    if not try_loading(STRONG, "The small encoder stays in use."):
        return None
    return replace(corpus.recipe, strong_encoder=STRONG, awaits_strong=False)
