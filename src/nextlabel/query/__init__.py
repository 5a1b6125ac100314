"""The registry of scores and batch rules, and one round of selection."""

# Importing a family of parts registers it, and this is the order in which they are listed.
from nextlabel.query import (  # noqa: F401, I001
    uncertainty,
    committees,
    model_change,
    lookahead,
    screening,
    batch_rules,
)
