"""The id of a comment that came by Perspective's route with a `clientToken`.

The token cannot be the id, since some clients give all their comments the same one, and each would then pass for an
edit of the last. So the id begins with the token's digest and ends with the text's.
"""

import re

from ooc_stream.messages.fields import text_hash

_DIGITS = 16
_ID = re.compile(f"(comment-[0-9a-f]{{{_DIGITS}}})[0-9a-f]{{{_DIGITS}}}")


def id_for(token: str, text: str) -> str:
    return stem_for(token) + text_hash(text)[:_DIGITS]


def id_range(token: str) -> tuple[str, str]:
    """The first and the last id that a comment with this token can have."""
    return stem_for(token) + "0" * _DIGITS, stem_for(token) + "f" * _DIGITS


def stem_for(token: str) -> str:
    """What the ids of this token's comments begin with."""
    return f"comment-{text_hash(token)[:_DIGITS]}"


def stem_of(item: str) -> str | None:
    """The `stem_for` of the token that an id was made from. Forgetting notes it, as events may name only the token."""
    return found[1] if (found := _ID.fullmatch(item)) else None
