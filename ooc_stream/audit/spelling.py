"""Tells when two names in the data mean the same group, and when a label is a slip of the hand."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

_MARKS = " .,;:!?\"'\u2018\u2019\u201c\u201d"
_JOINER = re.compile(r"(?<=[^\W\d_])[ _-]+(?=[^\W\d_])")
_PEOPLE = re.compile(r"^the |[ _-](?:people|persons?|folks?)$")
_SAME_GROUP = {
    "muslim": "islam islamic moslem",
    "christian": "christianity",
    "catholic": "catholicism",
    "protestant": "protestantism",
    "jewish": "jew judaism",
    "hindu": "hindus hinduism",
    "buddhist": "buddhism",
    "sikh": "sikhism",
    "mormon": "mormonism",
    "atheist": "atheism",
    "female": "woman women",
    "male": "man men",
    "transgender": "trans",
    "gay": "homosexual",
    "straight": "heterosexual",
    "black": "africanamerican",
    "white": "caucasian",
    "latino": "latina latinx hispanic",
    "disabled": "disability",
}
"""Model-written. It holds other words for the same people, and never a part of a group, such as Sunni."""
_GROUP_OF = {word: group for group, words in _SAME_GROUP.items() for word in words.split()}

_KNOWN = {*_SAME_GROUP, "asian", "arab", "middleeastern", "nativeamerican", "lesbian", "bisexual", "nonbinary"}
_BETWEEN = re.compile(r" ?[,/&+] ?(?:and )?| and ")

_OWN_CLASS_SHARE = 0.1


def unmarked(name: str) -> str:
    """Without the quotes and full stops round it. Signs stay, since "<25" and "-1" need theirs."""
    return name.rstrip(_MARKS).lstrip(_MARKS.replace(".", "")) or name


def category_key(name: str) -> str:
    return "_".join(name.lower().split())


def group_key(name: str) -> str:
    """The same for "muslim", "muslims", "islam" and "muslim people."."""
    key = _JOINER.sub("", _PEOPLE.sub("", unmarked(name)))
    if key not in _GROUP_OF and len(key) > 3 and key.endswith("s") and not key.endswith("ss"):
        key = key[:-1]
    return _GROUP_OF.get(key, key)


def groups_listed(name: str, values: Collection[str]) -> list[str]:
    """Parts "muslim, christian", but not "black, non-hispanic": each part must be a known group or one of `values`."""
    if name in values or len(parts := _BETWEEN.split(name)) == 1:
        return [name]
    return parts if _KNOWN.union(map(group_key, values)).issuperset(map(group_key, parts)) else [name]


def classes_among(labels: Counter[str], predictions: Counter[str], positive: str) -> set[str]:
    """The names that are classes of a file with no task: the positive one, the commonest other, and real third ones.

    A third class is common in its column or is in both, and is not a rare near miss of a commoner class.
    """
    counts, classes = labels + predictions, {positive}
    for name, count in counts.most_common():
        common = any(column[name] > max(1, _OWN_CLASS_SHARE * column.total()) for column in (labels, predictions))
        near_miss = any(counts[other] > 2 * count for other in get_close_matches(name, classes, cutoff=0.7))
        if len(classes) < 2 or ((common or (name in labels and name in predictions)) and not near_miss):
            classes.add(name)
    return classes


def are_scores(names: set[str]) -> bool:
    if any(re.fullmatch(r"[\d.,]{1,20} ?%", name) for name in names):
        return True
    names = {name.replace(",", ".") for name in names}
    numbers = {float(name) for name in names if re.fullmatch(r"-?\d*[.]?\d+(?:e-?\d+)?", name[:32]) and len(name) < 32}
    return len(numbers) > 20 or sum(not number.is_integer() for number in numbers) > 1
