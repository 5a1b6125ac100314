"""Texts with spans, for tests: plain ones to learn from, and awkward ones to carry about."""

import numpy as np
from hypothesis import strategies as st

CITIES = ["Oslo", "Lima", "New York", "Rio de Janeiro", "Cairo", "San Juan", "Perth", "Kyoto"]
DAYS = ["Monday", "Friday", "next week", "tomorrow", "3 May", "12 June"]
FILLERS = ["please", "for two", "if you can", "by train", "cheaply", "again", "with my dog", "now"]
CLASSES = ["city", "day"]


def joined(*parts):
    """From plain texts and `(text, label)`, the whole text and its spans."""
    text, spans = "", []
    for part in parts:
        if not isinstance(part, str):
            part, label = part
            spans.append({"start": len(text), "end": len(text) + len(part), "label": label})
        text += part
    return text, spans


def trips(size, seed=0):
    random, rows = np.random.default_rng(seed), []
    for at in range(size):
        city, day, filler = (str(random.choice(some)) for some in (CITIES, DAYS, FILLERS))
        middle = [["go to ", (city, "city")], [(day, "day"), " from ", (city, "city")], ["stay"]]
        rows.append(joined(*middle[random.integers(3)], f" {filler}, trip {at}."))
    return [text for text, _ in rows], [spans for _, spans in rows]


def characters(text, spans):
    return [(text[span["start"] : span["end"]], span["label"]) for span in spans]


WORDS = [
    "Oslo",
    "e\u0301te\u0301",
    "👩🏽\u200d🚀",
    "🇳🇴",
    "𠮷",
    "北京",
    "שלום",
    "हिन्दी",
    "ﬁn",
    "İ",
    "#",
    "O",
]
WORDS += ["=", "@", "'", '"', "-DOCSTART-", "_x0041_", "%20", "|", "\\", "007", ";", "<b>"]
GAPS = ["", " ", " ", "  ", "\r\n", "\n", "\r", "\t", "\u00a0", "\u2028", "\x1c", "\ufeff"]
_gaps, _words = st.sampled_from(GAPS), st.sampled_from(WORDS)


def _phrases(edges):
    return st.tuples(edges, _words, _gaps, st.just("") | _words, edges).map("".join)


def awkward_rows(classes):
    """Spans may touch, cut a word, and start or end in spaces."""
    marked = st.tuples(_phrases(st.just("") | _gaps), st.sampled_from(classes))
    return st.lists(_phrases(_gaps) | marked, min_size=1, max_size=5).map(
        lambda parts: joined(*parts)
    )
