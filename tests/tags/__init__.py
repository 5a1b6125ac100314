"""A kind of answer that only the tests have: any number of classes for a row.

Its answers are lists and its values are lists of dicts, so it shows that nothing outside a kind's
own package takes them for scalars. It is also the least that a kind must supply.
"""

from nextlabel.tasks.registry import TASKS

TASKS["tags"] = "tags.task:Tags"
