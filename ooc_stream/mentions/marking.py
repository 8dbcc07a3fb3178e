"""Puts one marker wherever a text names a group, so that a model knows that one is named, but not which.

A slur is abuse, so it stays, with a marker of its own before it. A model that has learnt the two markers thus reads a
word that is added to the lists later as it reads the others.
"""

import re
from collections.abc import Sequence

from ooc_stream.mentions.finder import Hit
from ooc_stream.mentions.masking import mask, replaceable

GROUP, SLUR = "[group]", "[slur]"

_PEOPLE = {"trait": GROUP, "person": GROUP, "people": f"{GROUP} people"}
_ANY_GROUP = re.compile(rf"{re.escape(GROUP)}(?:[ -]{re.escape(GROUP)})*+( people\b(?:['\u2019]s?(?= \w))?)?", re.I)


def mark(text: str, hits: Sequence[Hit]) -> str:
    """As in "[group] people should stay" and "you [slur] ...". Other words, such as "mosque", get their masks."""
    slurs = {hit.start for hit in hits if hit.kind == "insult"}
    # A hint has no counterparts to be swapped for, but it may have a mask.
    masked = replaceable(hit._replace(kind="word") if hit.kind == "hint" and hit.neutral else hit for hit in hits)
    starts, parts, moved, done = sorted(slurs), [], [], 0
    for start in starts:
        parts += [text[done:start], f"{SLUR} "]
        done = start
    passed = 0
    for hit in masked:
        while passed < len(starts) and starts[passed] < hit.start:
            passed += 1
        shift = passed * (len(SLUR) + 1)
        moved.append(_marked(hit)._replace(start=hit.start + shift, end=hit.end + shift))
    return _ANY_GROUP.sub(_one_marker, mask("".join([*parts, text[done:]]), moved))


def _marked(hit: Hit) -> Hit:
    if not hit.swappable:
        return hit if hit.kind == "agreeing" else hit._replace(neutral=f"{GROUP} {hit.neutral}".rstrip())
    if hit.kind in _PEOPLE or hit.neutral in _PEOPLE:
        return hit._replace(kind="word", neutral=_PEOPLE.get(hit.kind) or _PEOPLE[hit.neutral])
    return hit


def _one_marker(found: re.Match[str]) -> str:
    """ "Black women" are one group, as "Muslims" are, and "Muslims' rights" are spelt as "women's rights" are."""
    people = found[1] or ""
    return GROUP + (" people's" if len(people) > len(" people") else people.lower())
