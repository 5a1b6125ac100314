"""A folder's README: how to run it, and what was measured, on what, and when."""

import json
import re
from collections.abc import Sequence
from typing import Any

from nextlabel.features.columns import DATE
from nextlabel.notes import counted

USE = """# A model made with nextlabel

It needs Python 3.11 or later and the packages in `requirements.txt`. It never uses the network.

```python
from predict import predict

predict([{example}])
```

Each row gets a dict with `label`, `confidence` and `unfamiliar`. The label is `None` where the
model abstains. `unfamiliar` is true for a row that is blank, or unlike those that the model was
made from, as when a cell is blank or cannot be read in a column where theirs never were.
`python predict.py` does the same for JSON Lines.

A nested field is named by its path, as in `data.text`. An image is a path, or its bytes.

| Column | Read as |
|---|---|
{columns}
{dates}{classes}
## What was measured

{measured}

nextlabel {nextlabel} wrote these files on {written}, from a project of {rows:,} rows.
The model learnt from {learnt}, and from what the project's model says of {distilled_on:,} rows.
Any figures above come from running these very files on other rows.
"""
PROMISE = """
The random rows were drawn from the whole file{grouped}.
They, their groups and their near-copies were kept out of training, and out of the test for
unfamiliar rows. This was the project's attempt {attempt} at a promise. The 95% covers all its
attempts together.

The promise is for all the labels together, and not for each class. It ends if the rows change in
kind, or if you edit these files. Some rows of a class that the file never had will still get a
label, which is then wrong.
"""
INTERVALS = """
The label is a number. `deviation` is how far from it a person's answer is expected to lie. With a
promise, `low` and `high` are the ends of its interval, and `confidence` is the promised share.
"""
CONTENTS = """
## What it holds

{encoder}Share the folder only as you would the file that it was made from:

- `model.json` lists the classes, the columns and their categories, even one that a single row has.
  It has some of each column's numbers or dates, such as the largest. It also has the words that
  recur in the texts. Of a passage that many rows share, such as a system prompt, it has only a hash.
- `model.onnx` holds averages of similar rows, and an unusual row may stand there alone. A text or
  an image is there as its embedding, from which its gist can be recovered.
"""
DATES = """
A date beyond the file's is read as the nearest that the file had, and does not make a row unfamiliar.
So if the right labels change with time, the model will not notice.
"""
BAR = r"\|"


def _code(name: Any) -> str:
    """A name from the user's file, which must not be taken for Markdown.

    >>> _code("plan"), _code("a`b\\n# c")
    ('`plan`', '`` a`b # c ``')
    """
    text = " ".join(str(name).splitlines())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def readme(about: dict[str, Any], measured: Sequence[str]) -> str:
    columns, names = about["columns"], about.get("classes")
    example = json.dumps({column["name"]: None for column in columns[:4]}, ensure_ascii=False)
    lines = [f"| {_code(one['name']).replace('|', BAR)} | {one['kind']} |" for one in columns]
    text = USE.format_map(
        about
        | {
            "example": example.replace(": null", ": ...")[:-1] + ", ..." * (len(columns) > 4) + "}",
            "columns": "\n".join(lines),
            "dates": DATES * any(one["kind"] == DATE for one in columns),
            "classes": f"\nIts classes are {', '.join(map(_code, names))}.\n"
            if names
            else INTERVALS,
            "measured": "\n".join(f"- {sentence}" for sentence in measured),
            "learnt": counted(about["labels"], "label"),
        }
    )
    if about["precision"]:
        grouped = f", at most one for each {_code(about['grouped_by'])}" * bool(about["grouped_by"])
        text += PROMISE.format(grouped=grouped, attempt=about["attempt"])
    sources = [about["encoder"]["name"]] if about["encoder"] else []
    sources += [about["image_encoder"]] * bool(about["sides"])
    encoder = "".join(
        f"It has the weights of {name}, under their own licence.\n" for name in sources
    )
    return text + CONTENTS.format(encoder=encoder)
