"""A comment and its parent as one text, so that a group that both name stays one group in every fill."""

from ooc_stream.mentions import plain

_JOINT = "\n\x1e\n"


def joined(text: str, parent: str | None) -> str:
    """Both in their plain form."""
    return plain(parent).replace("\x1e", " ") + _JOINT + plain(text) if parent else plain(text)


def parted(both: str, has_parent: bool) -> tuple[str, str | None]:
    """The comment and its parent."""
    parent, joint, text = both.partition(_JOINT)
    return (text, parent) if has_parent and joint else (both, None)
