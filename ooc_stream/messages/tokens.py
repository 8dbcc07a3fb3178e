"""The id of a comment that came by Perspective's route with a `clientToken`.

The token cannot be the id, since some clients give all their comments the same one, and each would then pass for an
edit of the last. So the id begins with the token's digest and ends with the text's.
"""

from ooc_stream.messages.fields import text_hash

_DIGITS = 16


def id_for(token: str, text: str) -> str:
    return _start(token) + text_hash(text)[:_DIGITS]


def id_range(token: str) -> tuple[str, str]:
    """The first and the last id that a comment with this token can have."""
    return _start(token) + "0" * _DIGITS, _start(token) + "f" * _DIGITS


def _start(token: str) -> str:
    return f"comment-{text_hash(token)[:_DIGITS]}"
