"""Gives a text as a reader sees it, which is what models are shown and what groups are found in.

No word is lost, the result is its own plain form, and the time is linear in the text.
"""

import re

from ooc_stream.mentions.styling import unstyled

_SIGN = re.compile(r"[&<\[*_~|`\x00-\x08\x0e-\x1f\x7f]")
"""An ASCII text without any of these is plain already."""
_UNUSUAL = re.compile(
    r"[^\x00-\x7f\xa1\xa3\xbf-\u0131\u0134-\u017e\u2013\u2014\u2018-\u201e\u2026\U0001f300-\U0001faff]"
)
"""Anything but the accents of European languages, typeset punctuation and emoji."""
_MAX_LAYERS = 8


def plain(text: str) -> str:
    """The text in ordinary letters, with entities decoded and without inline markup.

    `Mus||lim||`, `<b>Muslim</b>` and "Muslim" in full-width letters all become `Muslim`. Accents, other scripts, emoji,
    capitals and the stars of "f*ck" stay. A link's address, and any words in a tag, move to the end of the text.
    A text that would leave nothing, such as `<b></b>`, stays as it is.
    """
    seen = _bare(text)
    return seen if seen.strip() else text


def _bare(text: str) -> str:
    while True:
        for _ in range(_MAX_LAYERS):
            if (peeled := _peeled(text)) == text:
                return text
            text = peeled
        # Nobody nests markup this deep to be read, and peeling it all would take a pass for each layer.
        text = _SIGN.sub(" ", text)


def _peeled(text: str) -> str:
    if not text.isascii() and _UNUSUAL.search(text):
        # Its patterns take a while to compile, and most English needs none of them.
        from ooc_stream.mentions.fonts import ordinary

        text = ordinary(text)
    return unstyled(text) if _SIGN.search(text) else text
