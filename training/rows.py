"""A training row, and the ways in which one is varied."""

import re
from dataclasses import dataclass, field, replace
from random import Random

from ooc_stream.predictors.builtin import CATEGORIES

Targets = dict[str, float | None]

CLEAN: Targets = {"toxic": 0, "identity_hate": 0, "insult": 0, "threat": 0}
SWEARING_ALONE = 0.25
"""Its `toxic`: above harmless text, as raters rank it, but no finding."""

_MARKER = re.compile(r"\[\w+\]")


@dataclass(frozen=True)
class Row:
    text: str
    source: str
    """Each has intercepts of its own, so that how often its raters flag teaches nothing about its style."""
    targets: Targets
    """By category. One that is missing or None is unknown, and adds nothing to the loss."""
    groups: dict[str, list[str]] | None = field(default=None)
    """Whom raters saw named. The model learns to guess that from what is left, for the fairness step."""

    @property
    def harmless(self) -> bool:
        return all((self.targets.get(name) or 0) < 0.1 for name in CATEGORIES) and self.targets.get("toxic") is not None


def misspelt(row: Row, random: Random) -> Row:
    """With a slip in one word or two, as typists and evaders make them."""
    words = row.text.split(" ")
    long = [at for at, word in enumerate(words) if len(word) > 3 and not _MARKER.search(word)]
    for at in random.sample(long, min(len(long), 1 + len(long) // 6)):
        word, cut = words[at], random.randrange(1, len(words[at]) - 1)
        start, letter, rest = word[:cut], word[cut], word[cut + 1 :]
        slips = [rest[0] + letter + rest[1:], rest, letter * 2 + rest, "*" + rest, f" {letter}{rest}"]
        words[at] = start + random.choice(slips)
    if len(words) > 2 and random.random() < 0.2:
        at = random.randrange(len(words) - 1)
        words[at : at + 2] = [words[at] + words[at + 1]]
    return replace(row, text=" ".join(words))


def padded(row: Row, padding: list[Row], random: Random) -> Row:
    """Among harmless comments, which change none of its targets. Many fill a whole window."""
    texts, room = [], random.choice([160, 260, 340, 380]) - len(row.text)
    while len(other := random.choice(padding).text) < room or not texts:
        texts.append(other)
        room -= len(other) + 2
    texts.insert(random.randint(0, len(texts)), row.text)
    return replace(row, text=_joined(texts), groups=None)


def together(row: Row, other: Row, random: Random) -> Row:
    """Two texts as one, in which neither hides what the other holds."""
    targets: Targets = {}
    for name in CATEGORIES:
        known = [target for each in (row, other) if (target := each.targets.get(name)) is not None]
        targets[name] = max(known) if len(known) == 2 or max(known, default=0) > 0.5 else None
    return Row(_joined(random.sample([row.text, other.text], 2)), row.source, targets)


def _joined(texts: list[str]) -> str:
    return " ".join(text if text[-1:] in ".!?" else f"{text}." for text in texts)
