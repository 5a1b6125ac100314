"""What a small folder loses by doing without the strong encoder that its teacher reads."""

from typing import Any

import numpy as np

from nextlabel.data.containers import take
from nextlabel.shipping.folder import Files, as_shipped
from nextlabel.tasks.lesson import Lesson, Said
from nextlabel.tasks.trainer import Snapshot

FEWEST_COMPARED = 20
LACKS = (
    "This is the small size. It lacks the strong encoder that the project's model reads, which "
    "`--size large` holds in about 110 MB."
)


def loss(lesson: Lesson, files: Files, rows: list[Any], guesses: list[Any]) -> str:
    """From raw rows that the student did not learn from, and the teacher's values for them."""
    said = as_shipped(files).predict(rows) if rows else []
    given = [at for at, one in enumerate(said) if one["label"] is not None]
    if len(given) < FEWEST_COMPARED:
        return f"{LACKS} Too few rows are unlabelled to compare the two on."
    likeness = lesson.likeness([said[at] for at in given], [guesses[at] for at in given])
    return f"{LACKS} On {len(given):,} rows that this one did not learn from, {likeness}."


def teachers_score(
    lesson: Lesson, teacher: Snapshot, rows: np.ndarray, said: Said, truths: list[Any]
) -> list[str]:
    """On those of the project's `rows` that the folder was scored on."""
    if not (given := [at for at, one in enumerate(said) if one["label"] is not None]):
        return []
    new = teacher.corpus.like(take(lesson.trainer.store.corpus.rows, rows[given]))
    values = lesson.trainer.decisions(teacher, new).tolist()
    theirs = [{"label": lesson.task.name_of(value)} for value in values]
    score = lesson.in_words(lesson.score(theirs, [truths[at] for at in given]))
    return [f"With the project's model, on the same rows, {score}."]
