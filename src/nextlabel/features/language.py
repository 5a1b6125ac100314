"""Whether some texts are English, which decides the default encoder."""

import re
from collections.abc import Sequence

# Common words that are rare in the other group. Keywords and product names have neither, and stay
# with the smaller English encoder.
ENGLISH = re.compile(
    "the|and|of|to|is|was|for|that|with|you|my|it|this|have|not|what|how|can|be|are"
)
OTHER = re.compile(
    "der|das|und|ist|nicht|ich|ein|eine|mit|mein|meine|que|el|los|las|una|por|para|con|del|les|des|"
    "une|est|pas|pour|dans|je|mon|che|non|della|sono|het|een|niet|ik|mijn|och|att|inte|jag|og|ikke|"
    "nie|jest|na|uma|meu|bir|yang|tidak|saya|dan|ja|ei|az|egy|nem|.*[^a-z].*"
)
FOREIGN_SHARE = 0.25


def is_english(texts: Sequence[str]) -> bool:
    """
    >>> is_english(["Where is my bill?", "USB-C cable 2m"]), is_english(["Wo ist meine Rechnung?"])
    (True, False)
    """
    english = foreign = 0
    for text in texts:
        words = re.findall(r"[^\W\d_]+", text[:500].lower())
        lead = sum(bool(OTHER.fullmatch(word)) - bool(ENGLISH.fullmatch(word)) for word in words)
        foreign, english = foreign + (lead > 0), english + (lead < 0)
    return foreign <= max(FOREIGN_SHARE * (english + foreign), 0.1 * len(texts))
