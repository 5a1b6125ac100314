"""Columns of links, authors and the like, which would drown the prose beside them."""

import re
from collections.abc import Mapping, Sequence

from nextlabel.io.cells import name_key

LINKS, CREDITS = "it holds links", "it lists people, places or references"
SCORES = "it holds only scores"
SCORE = re.compile(r"\S+ (True|False|[-+\d.e]+)")
LINK = re.compile(
    r"(?i)\b(?:[a-z+]{2,10}://|www\.|doi:\s?|10\.\d{4,9}/|git@)\S+|\b[\w.+-]{1,64}@\w\S+"
)
NAME_IN_A_LIST = re.compile(
    r"[^\W\d]{2},? (?:[A-Z]\.[ -]?){1,3}(?:[;,(]|$)"  # Lee K.J., or Lee, K. J.
    r"|[^\W\d]{2},? [A-Z]{1,3}(?:[;,]|$)"  # Lee KJ, or Lee, KJ
    r"|(?:^|[;,] | and )(?:[A-Z]\.[ -]?){1,3}[A-Z]\w",  # K. J. Lee
    re.MULTILINE,
)
CREDIT_NAME = re.compile(
    r"(^|[_.])(authors?|editors?|creators?|contributors?|inventors?|investigators?|affiliations?"
    r"|address(es)?|institutions?|references|citations|bibliography|orcids?|sponsors?|publisher)"
    r"($|[_.(])(?!keyword)|^(au|af|ba|be|bf|ca|c1|c3|rp|ri|oi|cr|pa|pu|ad)$"
)
"""With the tags of Web of Science and RIS."""
THANKS_NAME = re.compile(r"^(funding_(details|texts?|orgs|name)|acknowledge?ments?|fu$|fx$|fp$)")
YEAR = re.compile(r"\b(?:19|20)\d\d[a-z]?[);,.]")
WORDS_TO_A_NAME, WORDS_TO_A_CITATION = 12, 45
PROSE_WORDS, SMALL_LETTERS, MOSTLY, READ_CHARACTERS = 8, 0.6, 0.7, 2000


def bylines(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Of some columns of text, those to leave out and why. None is, unless another holds prose.

    >>> bylines({"by": ["Lee K., Berg A.J."], "url": ["https://example.org/1"],
    ...          "abstract": ["We show that the effect is small in all of the trials."]})
    {'by': 'it lists people, places or references', 'url': 'it holds links'}
    """
    texts = {
        name: [cell[:READ_CHARACTERS] for cell in cells if cell] for name, cells in columns.items()
    }
    found = {name: why for name, cells in texts.items() if (why := _why_no_prose(name, cells))}
    return found if any(_is_prose(texts[name]) for name in texts.keys() - found.keys()) else {}


def _why_no_prose(name: str, cells: list[str]) -> str | None:
    text = "\n".join(cells)
    if sum(map(len, LINK.findall(text))) > MOSTLY * len(text):
        return LINKS
    lines = [line for cell in cells for line in cell.splitlines()[:-1]]  # the last may be cut
    if lines and all(map(SCORE.fullmatch, lines)):
        return SCORES  # a list of objects, such as a moderation service's for each turn
    if THANKS_NAME.search(name_key(name)):
        return CREDITS
    words, names = text.split(), len(NAME_IN_A_LIST.findall(text))
    if WORDS_TO_A_CITATION * min(names, len(YEAR.findall(text))) > len(words):
        return CREDITS  # references, whose titles read as prose
    is_a_list = CREDIT_NAME.search(name_key(name)) or WORDS_TO_A_NAME * names > len(words)
    return CREDITS if is_a_list and _small_share(words) < SMALL_LETTERS else None


def _is_prose(cells: list[str]) -> bool:
    """Chinese and Japanese have no spaces, and about a word to six bytes."""
    words = (max(cell.count(" ") + 1, (len(cell.encode()) - len(cell)) / 4) for cell in cells)
    return sum(words) >= PROSE_WORDS * len(cells) > 0


def _small_share(words: list[str]) -> float:
    """Of words, those that start with a letter that is no capital."""
    return sum(word[0].isalpha() and not word[0].isupper() for word in words) / (len(words) or 1)
