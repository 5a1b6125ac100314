"""Whether some texts are English, which decides the default encoder."""

from collections.abc import Sequence

FOREIGN_SHARE, CLEAR_LEAD = 0.25, 3.0
"""A text is foreign if another language leads English by so many of py3langid's calibrated logits.
Keywords and product names have no clear lead, and stay with the smaller English encoder."""


def is_english(texts: Sequence[str]) -> bool:
    """
    >>> is_english(["Wrong invoice", "USB-C cable 2m"]), is_english(["Pacco perso"])
    (True, False)
    """
    import py3langid

    def is_foreign(text: str) -> bool:
        (language, score), *_ = ranked = py3langid.rank(text)
        lead = (score - dict(ranked)["en"]) / len(text.encode()) ** 0.5
        return language != "zxx" and lead > CLEAR_LEAD  # zxx is no language, as in a code

    foreign = [is_foreign(text[:500].lower()) for text in texts if any(map(str.isalpha, text))]
    return sum(foreign) <= FOREIGN_SHARE * len(foreign)
